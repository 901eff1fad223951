//! A rule that looks at what a call does, and what a decision records of such rules.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Id;
use crate::call::Class;

words! {
    /// From the mildest to the strictest.
    pub enum Action { Allow, Hold, Deny }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// It is told to the agent, and recorded with each call that matches.
    pub name: String,
    /// A CEL expression, such as `tool == "refund" && args.amount > 500`.
    pub when: String,
    pub action: Action,
    /// What the agent is told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

words! {
    /// Where a rule stands. `machine` is the config of a hook on another machine than its node.
    pub enum RuleSource { Guard, Config, Machine, Published }
}

/// A rule that was true of a call, or that could not be evaluated on it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Matched {
    pub name: String,
    pub source: RuleSource,
    /// `hold` where it failed, whatever the rule says.
    pub action: Action,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
}

/// The calls that a run has been allowed so far.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct RunCounts {
    pub read: u64,
    pub write: u64,
    pub destructive: u64,
}

impl RunCounts {
    pub fn total(self) -> u64 {
        self.read + self.changing()
    }

    pub fn changing(self) -> u64 {
        self.write + self.destructive
    }

    pub fn of_class(&mut self, class: Class) -> &mut u64 {
        match class {
            Class::Read => &mut self.read,
            Class::Write => &mut self.write,
            Class::Destructive => &mut self.destructive,
        }
    }
}

/// Where a call is made. An empty text is not known.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Surroundings {
    /// What a relative path starts from.
    pub folder: String,
    /// Its real path and, where the agent came to it through a link, that path too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub workspace: Vec<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub home: String,
    /// The folder in `TMPDIR`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub temp: String,
    /// deedlog's config, data and hooks, where they are not in their usual places.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub own: Vec<String>,
    /// That of the workspace, for a call that names none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<Id>,
}

/// In a decision's content: what its rules saw besides its facts and its arguments.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RuleInputs {
    #[serde(flatten)]
    pub surroundings: Surroundings,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
}

impl RuleInputs {
    pub fn masked(mut self, mut mask: impl FnMut(&String) -> String) -> Self {
        let Surroundings { folder, workspace, home, temp, own, project: _ } =
            &mut self.surroundings;
        for path in
            [folder, home, temp].into_iter().chain(workspace).chain(own).chain(&mut self.paths)
        {
            *path = mask(path);
        }
        self
    }
}
