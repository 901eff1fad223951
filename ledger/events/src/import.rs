//! `activity.imported`: one whole row of another gateway's export, on the stream `call/<its id>`.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::call::{Class, DataSensitivity};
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
}
