//! `activity.imported`: one whole row that is told after the fact, on the stream `call/<its id>`.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::call::{Class, DataSensitivity, Outcome};
use crate::origin::{Client, Origin, Source};
use crate::run::Team;
use crate::{Facts, Id};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ActivityImported {
    /// The source's own type of row.
    #[serde(rename = "type")]
    pub source_type: Id,
    /// One of the activity index's statuses.
    pub status: String,
    pub occurred_at: i64,
    pub server: Option<String>,
    pub tool: Option<String>,
    pub agent: Option<String>,
    pub run_id: Option<Id>,
    pub operation: Option<Class>,
    pub sensitivity: Option<DataSensitivity>,
    pub duration_ms: Option<u64>,
    pub has_secret: bool,
    /// Absent on a row of an export.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<Class>,
    #[serde(default, skip_serializing_if = "Team::is_none")]
    pub team: Team,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project_id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub organization_id: Option<Id>,
    /// The user that the caller acts for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
    /// Whether the tool is known never to have run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub never_sent: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exported: Option<Exported>,
}

/// What another ledger's export says of a row. Whoever imports it has only the file's word for this.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Exported {
    pub principal: Option<String>,
    pub approved_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub denied_by: Option<String>,
    pub code: Option<String>,
    pub warning: Option<String>,
    pub undoes: Option<String>,
    pub source: Option<Source>,
    pub client: Option<Client>,
    pub subagent: Option<String>,
    pub subagent_id: Option<String>,
    pub rules: Vec<String>,
    pub policy: Option<u32>,
}

impl ActivityImported {
    /// Whether a transcript had no end of it yet, so that a later import may bring one.
    pub fn awaits_outcome(&self) -> bool {
        self.origin.is_some() && self.status == Outcome::Unknown.as_str()
    }
}

impl Facts for ActivityImported {
    const KIND: &'static str = "activity.imported";
}

/// It reads as both a decision's content and an outcome's.
#[derive(Debug, Default, Serialize)]
pub struct ImportedContent {
    pub arguments: Option<Value>,
    pub reason: Option<String>,
    pub response: Option<Value>,
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_erased: bool,
}
