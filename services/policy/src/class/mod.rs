//! A tool's class: whether it reads, writes or destroys.

mod name;
mod v1;

use deedlog_events::call::{Class, ClassSource, Hints};
use deedlog_events::rules::{Rules, Unannotated};

use crate::Version;

#[derive(Debug, Clone, Copy)]
pub struct Classes {
    /// As the gateway's own config has it, and so as its agents are told.
    pub local: Class,
    /// Under a published policy, no config lowers it.
    pub in_force: (Class, ClassSource),
}

/// The class of a tool, and what decided it.
pub fn of(
    version: Version,
    rules: &Rules,
    server: &str,
    tool: &str,
    hints: Hints,
) -> (Class, ClassSource) {
    if let Some(class) = rules.tool(server, tool).and_then(|tool| tool.class) {
        return (class, ClassSource::Operator);
    }
    match (hints.read_only, hints.destructive) {
        (Some(true), _) => (Class::Read, ClassSource::ReadOnlyHint),
        (_, Some(true)) => (Class::Destructive, ClassSource::DestructiveHint),
        (_, Some(false)) => (Class::Write, ClassSource::DestructiveHint),
        (Some(false), None) if version == Version::V1 => v1::when_not_read_only(tool),
        // In MCP, destructiveHint is true unless it is given.
        (Some(false), None) => (Class::Destructive, ClassSource::ReadOnlyHint),
        (None, None) => match rules.intent_declaration.unannotated {
            Unannotated::ByName if version == Version::V1 => (v1::by_name(tool), ClassSource::Name),
            Unannotated::ByName => (name::class(tool), ClassSource::Name),
            Unannotated::Write => (Class::Write, ClassSource::Unannotated),
            Unannotated::Destructive => (Class::Destructive, ClassSource::Unannotated),
        },
    }
}

/// Until a change is approved, the class that the tool was pinned with holds where it is stricter.
pub fn while_changed(
    version: Version,
    rules: &Rules,
    server: &str,
    tool: &str,
    hints: Hints,
    pinned: Option<Hints>,
) -> (Class, ClassSource) {
    let now = of(version, rules, server, tool, hints);
    let before = pinned.map(|pinned| of(version, rules, server, tool, pinned));
    before.filter(|before| before.0 > now.0).unwrap_or(now)
}

/// The lower-case words of a name in snake, kebab, dotted or camel case.
fn words(name: &str) -> Vec<String> {
    let chars: Vec<char> = name.chars().collect();
    let mut spaced = String::new();
    for (at, char) in chars.iter().enumerate() {
        let after_lower = at > 0 && chars[at - 1].is_lowercase();
        let before_lower = chars.get(at + 1).is_some_and(|next| next.is_lowercase());
        if char.is_uppercase() && (after_lower || before_lower) {
            spaced.push(' ');
        }
        spaced.extend(char.to_lowercase());
    }
    spaced.split(|char: char| !char.is_alphabetic()).map(str::to_owned).collect()
}
