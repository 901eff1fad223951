//! An event of our OCSF export, as the row that it was made of.

use serde_json::Value;

use super::source::Fields;

const PLACES: [(&str, &str); 12] = [
    ("id", "/metadata/uid"),
    ("type", "/metadata/event_code"),
    ("timestamp", "/metadata/original_time"),
    ("run_id", "/metadata/correlation_uid"),
    ("server_name", "/api/service/name"),
    ("tool_name", "/api/operation"),
    ("agent", "/actor/app_name"),
    ("principal", "/actor/user/name"),
    ("duration_ms", "/duration"),
    ("reason", "/message"),
    ("message", "/status_detail"),
    ("code", "/status_code"),
];

/// Any other row stays as it is.
pub(super) fn as_row(fields: Fields) -> Fields {
    if !fields.contains_key("class_uid") {
        return fields;
    }
    let event = Value::Object(fields);
    let mut row = event["unmapped"].as_object().cloned().unwrap_or_default();
    row.extend(
        PLACES
            .iter()
            .filter_map(|(name, place)| Some((name.to_string(), event.pointer(place)?.clone()))),
    );
    let status = match event["status"].as_str().unwrap_or_default() {
        "Failure" if event["action"] == "Denied" => "blocked".to_owned(),
        "Failure" => "error".to_owned(),
        other => other.to_lowercase(),
    };
    // The export has these where a row has no code, or no tool.
    row.retain(|name, value| match name.as_str() {
        "code" => *value != status,
        "tool_name" => *value != event["metadata"]["event_code"],
        _ => true,
    });
    row.insert("status".into(), status.into());
    row
}
