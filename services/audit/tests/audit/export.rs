//! Each format keeps a row's meaning, and users' text stays text.

use std::collections::HashMap;

use deedlog_audit::exchange::Format;
use deedlog_proto::{ActivityRow, Intent};
use serde_json::{Value, json};

fn row(reason: &str) -> ActivityRow {
    ActivityRow {
        id: "call-1".into(),
        seq: 7,
        timestamp: "2026-01-31T09:00:00.123456Z".into(),
        r#type: "tool_call".into(),
        class: Some("destructive".into()),
        server_name: Some("fs".into()),
        tool_name: Some("move_file".into()),
        intent: Some(Intent {
            operation_type: Some("read".into()),
            data_sensitivity: None,
            reason: Some(reason.into()),
        }),
        status: "blocked".into(),
        code: Some("annotation_mismatch".into()),
        agent: "editor".into(),
        principal: "agent:editor".into(),
        arguments_json: Some(
            "{\r\n \"n\": 123456789012345678901234567890,\n \"t\": \"a\\nb\", \"z\": null}".into(),
        ),
        ..ActivityRow::default()
    }
}

fn export(format: Format, rows: &[ActivityRow]) -> String {
    let mut out = Vec::new();
    format.write_header(&mut out).unwrap();
    rows.iter().for_each(|row| format.write_row(&mut out, row).unwrap());
    String::from_utf8(out).unwrap()
}

fn csv_cells(row: ActivityRow) -> HashMap<String, String> {
    let text = export(Format::Csv, &[row]);
    let rows: Result<Vec<_>, _> = csv::Reader::from_reader(text.as_bytes()).deserialize().collect();
    let [cells] = rows.unwrap().try_into().unwrap();
    cells
}

#[test]
fn a_json_row_takes_one_line_and_keeps_its_arguments_exactly() {
    for (format, pointer) in [(Format::Json, "/arguments"), (Format::Ocsf, "/unmapped/arguments")] {
        let text = export(format, &[row("one\ntwo"), row("three")]);
        assert_eq!(text.lines().count(), 2);
        let first: Value = serde_json::from_str(text.lines().next().unwrap()).unwrap();
        let arguments = first.pointer(pointer).unwrap().to_string();
        assert_eq!(arguments, r#"{"n":123456789012345678901234567890,"t":"a\nb","z":null}"#);
    }
}

#[test]
fn no_rows_give_only_a_header() {
    assert_eq!(export(Format::Json, &[]), "");
    assert!(
        export(Format::Csv, &[])
            .starts_with("\u{feff}id,seq,timestamp,type,server_name,tool_name,")
    );
}

#[test]
fn ordinary_text_survives_csv() {
    let reason = "move \"a, b\";\nthen 2+2=4 at a@b – 表";
    let cells = csv_cells(row(reason));
    let shown = ["reason", "status", "operation_type", "duration_ms"].map(|name| &cells[name]);
    assert_eq!(shown, [reason, "blocked", "read", ""]);
}

#[test]
fn no_csv_cell_is_a_formula_or_a_terminal_command() {
    for (text, inert) in [
        ("=1+1", "'=1+1"),
        ("+1", "'+1"),
        ("-1", "'-1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("＝1", "'＝1"),
        ("  =1", "'  =1"),
        ("\t=1", "\t'=1"),
        ("\r=1", "'\\u{d}=1"),
        ("a;=1", "a;'=1"),
        ("a\n\"=1", "a\n'\"=1"),
        ("\x1b[2J\u{9b}", "\\u{1b}[2J\\u{9b}"),
    ] {
        let cells = csv_cells(ActivityRow { tool_name: Some(text.into()), ..row(text) });
        assert_eq!([&cells["reason"], &cells["tool_name"]], [inert, inert]);
    }
}

#[test]
fn ocsf_tells_what_was_tried_and_what_was_decided() {
    let event = |row| serde_json::from_str::<Value>(&export(Format::Ocsf, &[row])).unwrap();
    let ids =
        |event: &Value| json!(["type_uid", "status_id", "action_id"].map(|name| &event[name]));
    let refused = event(row("tidy up"));
    assert_eq!(ids(&refused), json!([600304, 2, 2]));
    assert_eq!(refused["time"], 1_769_850_000_123_u64);
    assert_eq!(refused["status_code"], "annotation_mismatch");
    assert_eq!(refused["message"], "tidy up");
    assert_eq!(
        refused["actor"],
        json!({ "app_name": "editor", "user": { "name": "agent:editor" } })
    );
    assert_eq!(refused["api"]["operation"], "move_file");

    let unclassed = ActivityRow { class: None, status: "success".into(), ..row("") };
    assert_eq!(ids(&event(unclassed)), json!([600302, 1, 1]));
    let cut_off = ActivityRow { status: "unknown".into(), ..row("") };
    assert_eq!(ids(&event(cut_off)), json!([600304, 0, 1]));
}
