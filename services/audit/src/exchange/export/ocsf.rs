//! A row as an OCSF API Activity event, with the Security Control profile for the decision.

use std::io;

use deedlog_proto::ActivityRow;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

const VERSION: &str = "1.5.0";
const CLASS_UID: u32 = 6003;

#[derive(Serialize)]
pub(super) struct Event<'a> {
    #[serde(flatten)]
    mapped: Value,
    unmapped: Unmapped<'a>,
}

#[derive(Serialize)]
struct Unmapped<'a> {
    #[serde(flatten)]
    facts: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    response: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    details: Option<&'a RawValue>,
}

pub(super) fn event(row: &ActivityRow) -> io::Result<Event<'_>> {
    let time: jiff::Timestamp = row.timestamp.parse().map_err(io::Error::other)?;
    let declared = row.intent.as_ref().and_then(|intent| intent.operation_type.as_deref());
    let (activity_id, activity) = match row.class.as_deref().or(declared) {
        Some("read") => (2, "Read"),
        Some("write") => (3, "Update"),
        Some("destructive") => (4, "Delete"),
        _ => (0, "Unknown"),
    };
    let (status_id, status) = match row.status.as_str() {
        "success" => (1, "Success"),
        "error" | "blocked" => (2, "Failure"),
        "unknown" => (0, "Unknown"),
        other => (99, other),
    };
    let ((action_id, action), (disposition_id, disposition)) = match row.status.as_str() {
        "blocked" => ((2, "Denied"), (2, "Blocked")),
        "changed" | "alarm" => ((3, "Observed"), (19, "Alert")),
        "held" => ((99, "Held"), (14, "Delayed")),
        _ => ((1, "Allowed"), (1, "Allowed")),
    };
    let notable = ["blocked", "changed", "alarm"].contains(&&*row.status)
        || row.warning.is_some()
        || row.has_secret;
    let (severity_id, severity) = if notable { (2, "Low") } else { (1, "Informational") };
    let mapped = json!({
        "category_uid": CLASS_UID / 1000,
        "category_name": "Application Activity",
        "class_uid": CLASS_UID,
        "class_name": "API Activity",
        "activity_id": activity_id,
        "activity_name": activity,
        "type_uid": CLASS_UID * 100 + activity_id,
        "type_name": format!("API Activity: {activity}"),
        "time": time.as_millisecond(),
        "duration": row.duration_ms,
        "severity_id": severity_id,
        "severity": severity,
        "status_id": status_id,
        "status": status,
        "status_code": row.code.as_ref().unwrap_or(&row.status),
        "status_detail": row.message,
        "action_id": action_id,
        "action": action,
        "disposition_id": disposition_id,
        "disposition": disposition,
        "message": row.intent.as_ref().and_then(|intent| intent.reason.as_ref()),
        "actor": {
            "app_name": row.agent,
            "user": { "name": row.principal },
            "session": row.run_id.as_ref().map(|uid| json!({ "uid": uid })),
        },
        "src_endpoint": { "name": row.agent },
        "api": {
            "operation": row.tool_name.as_ref().unwrap_or(&row.r#type),
            "service": row.server_name.as_ref().map(|name| json!({ "name": name })),
            "request": { "uid": row.id },
        },
        "metadata": {
            "version": VERSION,
            "profiles": ["security_control"],
            "product": { "name": "deedlog", "vendor_name": "deedlog", "version": env!("CARGO_PKG_VERSION") },
            "uid": row.id,
            "sequence": row.seq,
            "event_code": row.r#type,
            "correlation_uid": row.run_id,
            "original_time": row.timestamp,
            "log_provider": row.recorded_by,
        },
    });
    let facts = json!({
        "class": row.class,
        "operation_type": declared,
        "data_sensitivity": row.intent.as_ref().and_then(|intent| intent.data_sensitivity.as_ref()),
        "approved_by": row.approved_by,
        "recorded_by": row.recorded_by,
        "warning": row.warning,
        "has_secret": row.has_secret,
        "erased": row.erased,
        "imported": row.imported,
        "source": row.source,
        "client": row.client,
        "subagent": row.subagent,
        "subagent_id": row.subagent_id,
        "summary": row.summary,
        "folder": row.folder,
        "paths": Some(&row.paths).filter(|paths| !paths.is_empty()),
        "rules": Some(&row.rules).filter(|rules| !rules.is_empty()),
        "policy": row.policy,
        "undoes": row.undoes,
        "traceparent": row.traceparent,
    });
    let unmapped = Unmapped {
        facts: without_nulls(facts),
        arguments: row.arguments_json.as_deref().map(serde_json::from_str).transpose()?,
        details: row.details_json.as_deref().map(serde_json::from_str).transpose()?,
        response: row.response_json.as_deref().map(serde_json::from_str).transpose()?,
    };
    Ok(Event { mapped: without_nulls(mapped), unmapped })
}

/// OCSF leaves out what is not known.
fn without_nulls(value: Value) -> Value {
    let Value::Object(members) = value else { return value };
    let known = members.into_iter().filter(|(_, value)| !value.is_null());
    known.map(|(name, value)| (name, without_nulls(value))).collect()
}
