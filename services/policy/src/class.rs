//! A tool's class: whether it reads, writes or destroys.

use deedlog_events::call::{Class, ClassSource, Hints};
use deedlog_events::rules::{Rules, Unannotated};

const DESTROYING: &str = "delete remove destroy drop purge erase wipe truncate reset kill terminate revoke \
    uninstall unlink rm rmdir del clear prune discard overwrite nuke trash evict flush";
const READING: &str = "get list search status diff read find show describe view fetch lookup log logs count \
    inspect retrieve browse info stat history preview ls cat grep whoami";
const CHANGING: &str = "create write update set add edit put post patch insert append modify change move \
    rename copy send run exec execute start stop restart apply commit push merge checkout upload save install \
    deploy publish submit cancel close assign approve reject enable disable toggle mark replace sync import \
    upsert store make new init trigger invoke archive restore revert transfer pay lock unlock record claim pop \
    fix repair notify reply forward grant attach detach rotate refresh reload resolve accept join leave";

/// The class of a tool, and what decided it.
pub fn of(rules: &Rules, server: &str, tool: &str, hints: Hints) -> (Class, ClassSource) {
    if let Some(class) = rules.tool(server, tool).and_then(|tool| tool.class) {
        return (class, ClassSource::Operator);
    }
    match (hints.read_only, hints.destructive) {
        (Some(true), _) => (Class::Read, ClassSource::ReadOnlyHint),
        (_, Some(true)) => (Class::Destructive, ClassSource::DestructiveHint),
        (_, Some(false)) => (Class::Write, ClassSource::DestructiveHint),
        (Some(false), None) => match by_name(tool) {
            Class::Destructive => (Class::Destructive, ClassSource::Name),
            _ => (Class::Write, ClassSource::ReadOnlyHint),
        },
        (None, None) => match rules.intent_declaration.unannotated {
            Unannotated::ByName => (by_name(tool), ClassSource::Name),
            Unannotated::Write => (Class::Write, ClassSource::Unannotated),
            Unannotated::Destructive => (Class::Destructive, ClassSource::Unannotated),
        },
    }
}

/// Until a change is approved, the class that the tool was pinned with holds where it is stricter.
pub fn while_changed(
    rules: &Rules,
    server: &str,
    tool: &str,
    hints: Hints,
    pinned: Option<Hints>,
) -> (Class, ClassSource) {
    let now = of(rules, server, tool, hints);
    let before = pinned.map(|pinned| of(rules, server, tool, pinned));
    before.filter(|before| before.0 > now.0).unwrap_or(now)
}

fn by_name(tool: &str) -> Class {
    let mut words = words(tool);
    words.retain(|word| !word.is_empty());
    // In front of other words it is the verb, as in log_event, and not what git_log reads.
    if words.len() > 1 && words[0] == "log" {
        words.remove(0);
    }
    let has = |list: &str| list.split(' ').any(|listed| words.iter().any(|word| word == listed));
    if has(DESTROYING) {
        Class::Destructive
    } else if has(READING) && !has(CHANGING) {
        Class::Read
    } else {
        Class::Write
    }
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
