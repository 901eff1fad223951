//! MCPProxy's own published export, where it is at hand.

use std::path::Path;

use deedlog_activity::view::Status;
use deedlog_audit::exchange::{Activity, read_export};
use deedlog_events::call::Class;
use serde_json::Value;

/// The header of MCPProxy's CSV, which has no intent.
const COLUMNS: &str = "id,type,source,server_name,tool_name,status,error_message,duration_ms,timestamp,session_id,request_id,response_truncated";

/// All rows, tool calls, failed tool calls, refusals, and rows with destructive intent.
fn counts(bytes: &[u8]) -> [usize; 5] {
    let rows: Vec<Activity> = read_export(bytes).collect::<Result<_, _>>().unwrap();
    let tests: [fn(&&Activity) -> bool; 5] = [
        |_| true,
        |row| row.source_type == "tool_call",
        |row| row.source_type == "tool_call" && row.status == Status::Error,
        |row| row.status == Status::Blocked,
        |row| row.operation == Some(Class::Destructive),
    ];
    tests.map(|test| rows.iter().filter(test).count())
}

fn as_csv(json_lines: &str, columns: &str) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(columns.split(',')).unwrap();
    for line in json_lines.lines() {
        let row: Value = serde_json::from_str(line).unwrap();
        let cells = columns.split(',').map(|name| match &row[name] {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        });
        writer.write_record(cells).unwrap();
    }
    writer.into_inner().unwrap()
}

#[test]
#[ignore = "skipped without the public data sets: `make test DATA=FOLDER` runs it"]
fn the_real_export_gives_its_published_counts() {
    let data = std::env::var_os("DEEDLOG_PUBLIC_DATA").expect("it names the public data sets");
    let path = Path::new(&data).join("activity/mcpproxy-export.jsonl");
    let text = std::fs::read_to_string(path).unwrap();
    assert_eq!(counts(text.as_bytes()), [800, 675, 28, 24, 198]);
    assert_eq!(counts(&as_csv(&text, COLUMNS)), [800, 675, 28, 24, 0]);
    assert_eq!(counts(&as_csv(&text, &format!("{COLUMNS},metadata"))), [800, 675, 28, 24, 198]);
}
