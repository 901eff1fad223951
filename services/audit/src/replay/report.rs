//! What a replay found.

use deedlog_chain::Seq;
use serde::Serialize;

/// Beyond this many of a kind, findings are only counted.
pub(crate) const MAX_LISTED: usize = 10_000;

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub seq: Seq,
    /// The call or the memory.
    pub id: String,
    pub server: Option<String>,
    pub tool: Option<String>,
    pub recorded: String,
    /// What deciding again gives, where that is the finding.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replayed: Option<String>,
}

impl Finding {
    /// As server:tool.
    pub fn tool_name(&self) -> String {
        [&self.server, &self.tool].into_iter().flatten().cloned().collect::<Vec<_>>().join(":")
    }
}

#[derive(Debug, Default)]
pub struct Findings {
    pub count: u64,
    pub listed: Vec<Finding>,
}

impl Findings {
    pub(super) fn push(&mut self, finding: Finding) {
        self.count += 1;
        if self.listed.len() < MAX_LISTED {
            self.listed.push(finding);
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Projection {
    pub name: &'static str,
    /// `same`, `differs` or `not_served`.
    pub served: &'static str,
    pub detail: Option<String>,
}

#[derive(Debug, Default)]
pub struct Report {
    /// How many decisions were made again.
    pub decisions: u64,
    /// Of how many of those the rules were evaluated afresh, and not taken from the facts.
    pub evaluated: u64,
    /// Other publishers' and imported ones, and those of a later version of the policy.
    pub not_replayable: u64,
    /// Decisions that the rules then in force do not give.
    pub wrong: Findings,
    /// Decisions that the other rules would have made otherwise.
    pub otherwise: Findings,
    /// Outcomes that no decision allowed.
    pub orphans: Findings,
    /// Calls that were allowed, and may or may not have happened.
    pub unknown: Findings,
    pub projections: Vec<Projection>,
}

impl Report {
    pub fn is_ok(&self) -> bool {
        self.wrong.count == 0
            && self.orphans.count == 0
            && self.projections.iter().all(|projection| projection.served != "differs")
    }
}
