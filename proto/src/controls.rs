//! Rules and suspensions, between their messages and their types. A node and its gateways both read them.

use deedlog_events::controls::{self, Suspendee};
use deedlog_events::rules::ApprovalRules;
use deedlog_events::ruling;

use crate::{Policy, Rule, Suspension};

impl From<ruling::Rule> for Rule {
    fn from(ruling::Rule { name, when, action, message }: ruling::Rule) -> Self {
        Self { name, when, action: action.to_string(), message }
    }
}

impl Rule {
    pub fn parse_all(rules: Vec<Self>) -> Result<Vec<ruling::Rule>, String> {
        let parse = |Self { name, when, action, message }| {
            let action = action.parse().map_err(|error| format!("a rule's action {error}"))?;
            Ok(ruling::Rule { name, when, action, message })
        };
        rules.into_iter().map(parse).collect()
    }
}

impl Policy {
    pub fn parse(self) -> Result<controls::Policy, String> {
        let Self { rules, require_for, wait_ms, ask_user, .. } = self;
        let approval = ApprovalRules { require_for, wait_ms, ask_user };
        Ok(controls::Policy { rules: Rule::parse_all(rules)?, approval })
    }
}

impl Suspension {
    /// A run that cannot be read stands for everyone, which is the safe side.
    pub fn target(&self) -> Suspendee {
        let run = self.run_id.as_ref().and_then(|run| run.parse().ok()).map(Suspendee::Run);
        self.agent.clone().map(Suspendee::Agent).or(run).unwrap_or(Suspendee::All)
    }
}
