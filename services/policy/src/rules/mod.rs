//! Rules that look at what a call does. What they find becomes a fact, from which [`crate::intent`] decides.

mod arguments;
mod guards;
mod set;
mod subject;

use std::collections::{HashMap, HashSet};

use deedlog_events::call::Decision;
use deedlog_events::rules::BUILT_IN_SERVER;
use deedlog_events::ruling::{Action, Matched, RuleSource};

use crate::conditions::Outcome;
use crate::cut;
use crate::shell::MAX_LINE_BYTES;

pub use self::arguments::paths;
pub use self::guards::{guard_rules, guards};
pub use self::set::{RuleError, RuleSet, check_policy};
pub use self::subject::{Arguments, Call, RUN, Subject};

/// Of one source and one action. More would not change the decision, and might not fit in its facts.
const MOST_RECORDED: usize = 8;
/// The one tool of deedlog's own that acts by itself.
const OWN_ACTING_TOOL: &str = "apply_undo";

/// A rule that matched or failed, with what its agent is told.
#[derive(Debug, Clone)]
pub struct Finding {
    pub matched: Matched,
    /// The rule's message, or why it failed.
    pub message: Option<String>,
    /// The variable that was not there, where that is why it failed.
    pub lacks: Option<&'static str>,
}

/// What each set finds of a call.
pub fn find(sets: &[(RuleSource, &RuleSet)], subject: &Subject<'_>) -> Vec<Finding> {
    let call = &subject.call;
    // They only read the record, or have their own review.
    let is_only_denied = call.server == BUILT_IN_SERVER && call.tool != OWN_ACTING_TOOL;
    let mut findings = Vec::new();
    for &(source, set) in sets.iter().filter(|(_, set)| !set.rules().is_empty()) {
        for (rule, outcome) in set.evaluate(&subject.seen_from(source)) {
            let (failed, message, lacks) = match outcome {
                _ if is_only_denied && rule.action != Action::Deny => continue,
                Outcome::Is(false) => continue,
                Outcome::Is(true) => (false, rule.message.clone(), None),
                Outcome::Failed(_) if is_only_denied => continue,
                Outcome::Failed(why) => (true, Some(why), None),
                Outcome::Lacks(name) => (true, Some(why_lacking(name)), Some(name)),
            };
            let action = if failed { Action::Hold } else { rule.action };
            let matched = Matched { name: rule.name.clone(), source, action, failed };
            findings.push(Finding { matched, message, lacks });
        }
    }
    findings
}

/// The findings as a decision records them.
pub fn facts(findings: &[Finding]) -> Vec<Matched> {
    let mut counts: HashMap<(RuleSource, Action), usize> = HashMap::new();
    let has_room = |matched: &&Matched| {
        let count = counts.entry((matched.source, matched.action)).or_default();
        *count += 1;
        *count <= MOST_RECORDED
    };
    findings.iter().map(|finding| &finding.matched).filter(has_room).cloned().collect()
}

/// The rules that hold or deny a call. An `allow` of the hook's own lifts a guard's hold.
pub fn stopping(matched: &[Matched]) -> impl Iterator<Item = &Matched> {
    matched.iter().filter(|one| stops_call(one, matched))
}

/// The strictest thing that they do to it.
pub fn stops(matched: &[Matched]) -> Option<Action> {
    stopping(matched).map(|one| one.action).max()
}

/// Names the rules that stop a call, with their messages. None where none does.
pub fn explain(findings: &[Finding]) -> Option<String> {
    let matched = facts(findings);
    let strictest = stops(&matched)?;
    let stopping = findings.iter().filter(|finding| {
        finding.matched.action == strictest && stops_call(&finding.matched, &matched)
    });
    // Rules that lack the same thing would all say the same.
    let mut lacking = HashSet::new();
    let told = stopping.filter(|finding| finding.lacks.is_none_or(|name| lacking.insert(name)));
    Some(told.take(MOST_RECORDED).map(Finding::sentence).collect::<Vec<_>>().join(" "))
}

/// Whether one source stops a call: by a rule, or since its `require_for` lists it and it has no `allow` for it.
pub(crate) fn is_stopped_by(source: RuleSource, is_listed: bool, matched: &[Matched]) -> bool {
    stopping(matched).any(|one| one.source == source)
        || is_listed && !is_allowed_by(source, matched)
}

/// What rules and approvals alone make of a call. `listing` are the sources whose `require_for` lists it.
pub fn decision(matched: &[Matched], listing: &[RuleSource]) -> Decision {
    let is_held = |source: &RuleSource| is_stopped_by(*source, listing.contains(source), matched);
    match stops(matched) {
        Some(Action::Deny) => Decision::Denied,
        _ if RuleSource::ALL.iter().any(is_held) => Decision::Held,
        _ => Decision::Allowed,
    }
}

fn is_allowed_by(source: RuleSource, matched: &[Matched]) -> bool {
    matched.iter().any(|one| one.source == source && one.action == Action::Allow)
}

fn stops_call(one: &Matched, all: &[Matched]) -> bool {
    match (one.action, one.source) {
        (Action::Allow, _) => false,
        (Action::Hold, RuleSource::Guard) => {
            !is_allowed_by(RuleSource::Config, all) && !is_allowed_by(RuleSource::Machine, all)
        }
        (Action::Hold | Action::Deny, _) => true,
    }
}

impl Finding {
    pub fn sentence(&self) -> String {
        let Matched { name, action, failed, .. } = &self.matched;
        let does = match action {
            _ if *failed => "cannot be evaluated, and so holds it",
            Action::Deny => "denies it",
            Action::Hold => "holds it",
            Action::Allow => "allows it",
        };
        match self.message.as_deref().map(str::trim).filter(|message| !message.is_empty()) {
            Some(message) => {
                format!("The rule '{name}' {does}: {}.", message.trim_end_matches('.'))
            }
            None => format!("The rule '{name}' {does}."),
        }
    }
}

fn why_lacking(variable: &str) -> String {
    match variable {
        "args" => format!("the arguments are over {} MiB, and were cut", cut::MAX_BYTES >> 20),
        _ => format!(
            "the line is too large to be read: over {} KiB, too deeply nested, or expanding to too much",
            MAX_LINE_BYTES >> 10
        ),
    }
}
