//! A list of rules, checked and compiled.

use std::collections::HashSet;

use deedlog_events::MAX_NAME_BYTES;
use deedlog_events::controls::Policy;
use deedlog_events::rules::ApprovalRules;
use deedlog_events::ruling::Rule;

use super::subject::VOCABULARY;
use crate::conditions::{CompileError, Conditions, Outcome, Variables};
use crate::secrets;

const MAX_RULES: usize = 500;
const MAX_REQUIRED: usize = 1000;
const MAX_RULE_NAME_BYTES: usize = 100;
const MAX_MESSAGE_BYTES: usize = 1000;

#[derive(Debug)]
pub struct RuleSet {
    rules: Vec<Rule>,
    conditions: Conditions,
}

#[derive(Debug)]
pub struct RuleError {
    /// Of the rule in its list, and its key that is at fault.
    pub index: usize,
    pub key: &'static str,
    /// For a condition that does not compile: how many of its characters come before the fault.
    pub offset: Option<usize>,
    pub problem: String,
}

impl std::fmt::Display for RuleError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "rule {}: {}", self.index + 1, self.problem)?;
        self.offset.map_or(Ok(()), |offset| write!(f, " (at character {})", offset + 1))
    }
}

impl Default for RuleSet {
    fn default() -> Self {
        Self { rules: Vec::new(), conditions: Conditions::over(&VOCABULARY) }
    }
}

impl RuleSet {
    /// For rules that are about to be used. It refuses those that could not be kept for ever.
    pub fn check(rules: &[Rule]) -> Result<Self, RuleError> {
        let mut names = HashSet::new();
        for (index, rule) in rules.iter().enumerate() {
            let is_new = names.insert(&rule.name);
            if let Some((key, problem)) = fault_of(rule, index, is_new) {
                return Err(RuleError { index, key, offset: None, problem });
            }
        }
        Self::compile(rules)
    }

    /// For rules that are on record.
    pub fn compile(rules: &[Rule]) -> Result<Self, RuleError> {
        let mut set = Self { rules: rules.to_vec(), ..Self::default() };
        for (index, rule) in rules.iter().enumerate() {
            set.conditions.add(&rule.when).map_err(|CompileError { offset, problem }| {
                let problem = format!("the rule {:?} does not compile: {problem}", rule.name);
                RuleError { index, key: "when", offset: Some(offset), problem }
            })?;
        }
        Ok(set)
    }

    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    pub(super) fn evaluate(
        &self,
        call: &dyn Variables,
    ) -> impl Iterator<Item = (&Rule, Outcome)> + use<'_> {
        self.rules.iter().zip(self.conditions.evaluate(call))
    }
}

/// Refuses a policy that no gateway could use, or that could not be kept for ever.
pub fn check_policy(policy: &Policy) -> Result<(), String> {
    RuleSet::check(&policy.rules).map_err(|error| error.to_string())?;
    let ApprovalRules { require_for, wait_ms, .. } = &policy.approval;
    let is_no_name = |entry: &String| !(1..=2 * MAX_NAME_BYTES).contains(&entry.len());
    if require_for.len() > MAX_REQUIRED || require_for.iter().any(is_no_name) {
        Err(format!("require_for takes at most {MAX_REQUIRED} classes, servers and tools"))
    } else if require_for.iter().any(|entry| secrets::contains(entry)) {
        Err("require_for holds a secret, and a policy can never be erased".into())
    } else if !(1000..=ApprovalRules::LONGEST_WAIT_MS).contains(wait_ms) {
        Err("a held call waits from a second to 30 days".into())
    } else {
        Ok(())
    }
}

fn fault_of(rule: &Rule, index: usize, has_new_name: bool) -> Option<(&'static str, String)> {
    let name = &rule.name;
    let message = rule.message.as_deref().unwrap_or_default();
    let texts = [("name", name.as_str()), ("when", &rule.when), ("message", message)];
    if index >= MAX_RULES {
        Some(("name", format!("there are over {MAX_RULES} rules")))
    } else if name.trim().is_empty()
        || name.len() > MAX_RULE_NAME_BYTES
        || name.contains(char::is_control)
    {
        Some(("name", format!("a rule's name is one line of 1 to {MAX_RULE_NAME_BYTES} bytes")))
    } else if message.len() > MAX_MESSAGE_BYTES {
        Some(("message", format!("a rule's message takes at most {MAX_MESSAGE_BYTES} bytes")))
    } else if let Some((key, _)) = texts.into_iter().find(|(_, text)| secrets::contains(text)) {
        Some((key, format!("this rule's {key:?} holds a secret, and rules can never be erased")))
    } else {
        (!has_new_name).then(|| ("name", format!("two rules have the name {name:?}")))
    }
}
