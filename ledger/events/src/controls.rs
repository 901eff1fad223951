//! What an admin sets for every gateway of a ledger: the published policy, and suspensions.

use std::fmt;

use deedlog_chain::Seq;
use serde::{Deserialize, Serialize};

use crate::identity::Principal;
use crate::rules::ApprovalRules;
use crate::ruling::Rule;
use crate::run::{RunName, Team};
use crate::{Facts, Id};

/// Every policy, suspension and resumption. A suspension is known by its entry's seq.
pub const STREAM: &str = "ledger/controls";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PolicyPublished {
    /// From 1. It takes the place of the version before.
    pub version: u32,
}

impl Facts for PolicyPublished {
    const KIND: &'static str = "rules.published";
}

/// The content of `rules.published`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    pub rules: Vec<Rule>,
    pub approval: ApprovalRules,
}

/// Whose calls a suspension refuses.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Suspendee {
    All,
    /// An agent's name, or a principal's.
    Agent(String),
    Run(RunName),
}

impl Suspendee {
    pub fn covers(&self, principal: &str, run: Option<(&Id, &Team)>) -> bool {
        match self {
            Self::All => true,
            Self::Agent(name) => name == principal || name == Principal::agent_of(principal),
            Self::Run(name) => run.is_some_and(|(id, team)| {
                name.id == *id && name.team.as_ref().is_none_or(|named| named == team)
            }),
        }
    }
}

impl fmt::Display for Suspendee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("every agent"),
            Self::Agent(name) => write!(f, "the agent {name}"),
            Self::Run(name) => write!(f, "the run {name}"),
        }
    }
}

/// Its content, where it has a reason, is that of a [hold](crate::hold::ReasonContent).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Suspended {
    pub target: Suspendee,
}

impl Facts for Suspended {
    const KIND: &'static str = "ledger.suspended";
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Resumed {
    pub suspension: Seq,
}

impl Facts for Resumed {
    const KIND: &'static str = "ledger.resumed";
}

/// How far a webhook's receiver has been served.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WebhookDelivered {
    /// It has taken all that it wants of the entries up to this one.
    pub through: Seq,
}

impl WebhookDelivered {
    /// In front of a webhook's name.
    pub const STREAMS: &str = "ledger/webhooks/";

    pub fn stream(webhook: &Id) -> String {
        format!("{}{webhook}", Self::STREAMS)
    }
}

impl Facts for WebhookDelivered {
    const KIND: &'static str = "ledger.webhook_delivered";
}
