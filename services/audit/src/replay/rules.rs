//! Checks the rules that a decision says matched, and evaluates them afresh where its content is whole.

use deedlog_chain::Entry;
use deedlog_events::call::{IntentDecided, Variant};
use deedlog_events::controls::Policy;
use deedlog_events::rules::Rules;
use deedlog_events::ruling::{Action, Matched, Rule, RuleSource};
use deedlog_policy::Version;
use deedlog_policy::intent::{self, Call};
use deedlog_policy::rules::{self, RuleSet};

use crate::past_call::{PastCall, is_bound_for_gateway};

/// A config's rules. Its sets are empty where they do not compile, as those of a later version may not.
pub(super) struct Local {
    pub(super) rules: Rules,
    config: RuleSet,
    guards: RuleSet,
}

pub(super) struct Published {
    pub(super) policy: Policy,
    set: RuleSet,
}

impl Local {
    /// Whether a recorded match may stand for these rules too, where they cannot be evaluated.
    pub(super) fn keeps(&self, matched: &Matched) -> bool {
        let has = |rules: &[Rule]| rules.iter().any(|rule| rule.name == matched.name);
        match matched.source {
            RuleSource::Guard => has(&self.rules.guards),
            RuleSource::Config => has(&self.rules.rules),
            RuleSource::Machine | RuleSource::Published => true,
        }
    }
}

impl From<Rules> for Local {
    fn from(rules: Rules) -> Self {
        Self { config: compile(&rules.rules), guards: compile(&rules.guards), rules }
    }
}

impl From<Policy> for Published {
    fn from(policy: Policy) -> Self {
        Self { set: compile(&policy.rules), policy }
    }
}

fn compile(rules: &[Rule]) -> RuleSet {
    RuleSet::compile(rules).unwrap_or_default()
}

/// One recorded decision.
pub(super) struct Case<'a> {
    pub(super) decided: &'a IntentDecided,
    pub(super) entry: &'a Entry,
    pub(super) call: Call<'a>,
    pub(super) published: Option<&'a Published>,
}

impl Case<'_> {
    /// Whether each rule that it names is in force, with that action. Another machine's are not on record.
    pub(super) fn names_known_rules(&self, local: &Local) -> bool {
        self.call.inputs.matched.iter().all(|matched| {
            let rules = match matched.source {
                RuleSource::Machine => return true,
                RuleSource::Guard => &local.rules.guards[..],
                RuleSource::Config => &local.rules.rules,
                RuleSource::Published => self.published.map_or(&[][..], |it| &it.policy.rules),
            };
            let action = |rule: &Rule| if matched.failed { Action::Hold } else { rule.action };
            rules.iter().any(|rule| rule.name == matched.name && action(rule) == matched.action)
        })
    }

    /// The rules that match when it is judged under `local` today. None where no rule applies, or
    /// where its arguments are not whole.
    pub(super) fn matched_afresh(&self, local: &Local) -> Option<Vec<Matched>> {
        let inputs = self.call.inputs;
        let sets = [
            (
                RuleSource::Guard,
                (inputs.variant == Variant::Hook && !inputs.without_guards)
                    .then_some(&local.guards),
            ),
            (RuleSource::Config, Some(&local.config)),
            (RuleSource::Published, self.published.map(|published| &published.set)),
        ];
        let sets: Vec<_> =
            sets.into_iter().filter_map(|(source, set)| Some((source, set?))).collect();
        if sets.iter().all(|(_, set)| set.rules().is_empty()) || is_bound_for_gateway(self.decided)
        {
            return None;
        }
        let classes = intent::classes(Version::CURRENT, &local.rules, self.call)?;
        let past =
            Some(PastCall::new(self.decided, self.entry)).filter(|past| past.loss.is_none())?;
        let mut matched = rules::facts(&rules::find(&sets, &past.subject(classes, inputs.run)));
        matched
            .extend(inputs.matched.iter().filter(|it| it.source == RuleSource::Machine).cloned());
        matched.sort_by_key(|it| it.source);
        Some(matched)
    }
}
