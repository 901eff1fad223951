//! An export reads alike however it was saved, or its first bad line is named.

use deedlog_activity::view::Status;
use deedlog_audit::exchange::{Activity, MAX_ROW_BYTES, read_export};
use deedlog_events::call::{Class, DataSensitivity};
use serde_json::{Value, json};

const CSV: &str = "\
id,type,server_name,tool_name,status,error_message,duration_ms,timestamp,session_id
a1,tool_call,fs,read_file,success,,1200,2026-01-31T09:00:00Z,s-1
a2,tool_call,fs,écrire,error,\"no \"\"path\"\"\ngiven\",0,2026-01-31T09:00:01Z,s-1
";

fn read(bytes: impl AsRef<[u8]>) -> Vec<Activity> {
    read_export(bytes.as_ref()).collect::<Result<_, _>>().unwrap()
}

/// All but where the rows stood.
fn meaning(bytes: impl AsRef<[u8]>) -> Vec<String> {
    read(bytes).into_iter().map(|row| format!("{:?}", Activity { line: 0, ..row })).collect()
}

fn line(changes: Value) -> String {
    let mut row = json!({
        "id": "a1", "type": "tool_call", "status": "success", "timestamp": "2026-01-31T09:00:00Z",
    });
    row.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    format!("{row}\n")
}

#[track_caller]
fn assert_bad(bytes: impl AsRef<[u8]>, line: u64, words: &str) {
    let bad = read_export(bytes.as_ref()).last().unwrap().unwrap_err();
    assert!(bad.line == line && bad.problem.contains(words), "{bad}");
}

#[test]
fn every_field_of_a_json_row_is_kept() {
    let text = line(json!({
        "timestamp": "2026-01-31T14:30:00.123456789+05:30",
        "status": "error", "error_message": "denied", "server_name": "fs", "tool_name": "move_file",
        "session_id": "s-1", "work_session_id": "w-1", "duration_ms": 12, "has_sensitive_data": true,
        "arguments": { "n": 7 }, "response": "{\"cut",
        "metadata": {
            "client_name": "editor",
            "intent": { "operation_type": "destructive", "data_sensitivity": "private", "reason": " tidy " },
        },
    }));
    let row = read(text.replace(":7", ":123456789012345678901234567890")).remove(0);
    assert_eq!((row.id.as_str(), row.occurred_us), ("a1", 1_769_850_000_123_456));
    assert_eq!((row.source_type.as_str(), row.status), ("tool_call", Status::Error));
    let texts =
        [row.server, row.tool, row.agent, row.run_id.map(String::from), row.reason, row.error];
    assert_eq!(texts.map(Option::unwrap), ["fs", "move_file", "editor", "w-1", " tidy ", "denied"]);
    assert_eq!(row.operation, Some(Class::Destructive));
    assert_eq!(row.sensitivity, Some(DataSensitivity::Private));
    assert_eq!((row.duration_ms, row.has_secret), (Some(12), true));
    assert_eq!(row.arguments.unwrap().get(), r#"{"n":123456789012345678901234567890}"#);
    assert_eq!(row.response.unwrap().get(), r#""{\"cut""#);
}

#[test]
fn the_variant_declares_the_operation_where_no_intent_does() {
    let row = read(line(json!({ "metadata": { "tool_variant": "call_tool_write" } }))).remove(0);
    assert_eq!(row.operation, Some(Class::Write));
}

#[test]
fn a_refusal_keeps_its_own_type_and_its_cause() {
    let changes =
        json!({ "type": "policy_decision", "status": "blocked", "metadata": { "reason": "no" } });
    let row = read(line(changes)).remove(0);
    assert_eq!((row.source_type.as_str(), row.status), ("policy_decision", Status::Blocked));
    assert_eq!((row.error.as_deref(), row.reason), (Some("no"), None));
}

#[test]
fn a_status_that_we_lack_is_mapped_and_its_word_kept() {
    for (row_type, own, status) in [
        ("tool_call", "rejected", Status::Blocked),
        ("tool_call", "running", Status::Unknown),
        ("quarantine_change", "quarantined", Status::Unknown),
    ] {
        let row = read(line(json!({ "type": row_type, "status": own }))).remove(0);
        assert_eq!(row.status, status);
        assert!(row.error.unwrap().ends_with(own));
    }
}

#[test]
fn csv_and_json_give_the_same_rows() {
    let first = json!({ "server_name": "fs", "tool_name": "read_file", "duration_ms": 1200, "session_id": "s-1" });
    let second = json!({
        "id": "a2", "server_name": "fs", "tool_name": "écrire", "status": "error", "session_id": "s-1",
        "error_message": "no \"path\"\ngiven", "timestamp": "2026-01-31T09:00:01Z",
    });
    assert_eq!(meaning(CSV), meaning(line(first) + &line(second)));
    assert_eq!(read(CSV).len(), 2);
}

#[test]
fn intent_in_csv_is_read_from_a_json_cell_or_a_flattened_column() {
    for (column, cell) in [
        ("metadata", r#""{""intent"":{""operation_type"":""write""}}""#),
        ("metadata.intent.operation_type", "write"),
    ] {
        let text =
            format!("id,type,status,timestamp,{column}\na,t,success,2026-01-31T09:00:00Z,{cell}");
        assert_eq!(read(text)[0].operation, Some(Class::Write));
    }
}

#[test]
fn an_export_saved_again_reads_the_same() {
    let utf_16 =
        format!("\u{feff}{CSV}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    assert_eq!(meaning(utf_16), meaning(CSV));
    for text in [
        format!("\u{feff}{CSV}"),
        format!("\n{CSV} \n,,,,,,,,\n\n"),
        CSV.trim_end().into(),
        CSV.replace('\n', "\r\n"),
        CSV.replace('\n', "\r"),
        CSV.replace(',', ";"),
        CSV.replace(',', "\t"),
        CSV.replace("server_name", "Server Name "),
        CSV.replace("success", " SUCCESS"),
        CSV.replace("1200", "1.2E+03"),
        CSV.replace("T09", " 09"),
    ] {
        assert_eq!(meaning(&text), meaning(CSV), "{text}");
    }
}

#[test]
fn an_export_of_nothing_has_no_rows() {
    for text in ["", "\n\n", "id,type,status,timestamp\n"] {
        assert!(read(text).is_empty());
    }
}

#[test]
fn a_bad_json_line_is_named_and_ends_the_rows() {
    let good = line(json!({}));
    for (bad, words) in [
        ("{\"id\":\n".to_owned(), "not a JSON object"),
        ("7\n".to_owned(), "not a JSON object"),
        (line(json!({ "id": null })), "has no id"),
        (line(json!({ "id": "a b" })), "id is \"a b\""),
        (line(json!({ "type": "<b>" })), "type is"),
        (line(json!({ "status": "sucess" })), "status is \"sucess\""),
        (line(json!({ "timestamp": "2026-01-31T09:00:00" })), "with its offset"),
        (line(json!({ "duration_ms": -1 })), "whole number"),
        (line(json!({ "tool_name": ["a"] })), "one value"),
        (line(json!({ "tool_name": "x".repeat(257) })), "at most 256 bytes"),
        (line(json!({ "intent": { "operation_type": "erase" } })), "one of read, write"),
    ] {
        for end in ["\n", "\r\n", "\r"] {
            assert_bad(format!("{good}\n{bad}{good}").replace('\n', end), 3, words);
        }
    }
    assert_bad(format!("\n[{good},{good}"), 2, "never closed");
}

#[test]
fn a_bad_csv_row_is_named_by_the_line_that_it_starts_on() {
    let row =
        |duration: &str, rest: &str| format!("a3,tool_call,fs,t,success,,{duration},{rest}\n");
    for (bad, words) in [
        ("Total,,\n".to_owned(), "3 cells, and the header 9"),
        (row("1.000", "2026-01-31T09:00:00Z,"), "whole number"),
        (row("NaN", "2026-01-31T09:00:00Z,"), "whole number"),
        (row("1", "01/02/2026 09:00,"), "RFC 3339"),
        (row("1", "2026-01-31T09:00:00Z,\"s-1\nmore"), "never closed"),
    ] {
        for end in ["\n", "\r\n", "\r"] {
            assert_bad(format!("{CSV}\n{bad}").replace('\n', end), 6, words);
        }
    }
    assert_bad([CSV.as_bytes(), b"a3,\xe9\n"].concat(), 5, "not UTF-8");
    assert_bad(format!("Activity\n{}", CSV.replacen("id,", "key,", 1)), 2, "no column named id");
    assert_bad("Activity\nname,age\n", 1, "no line is a CSV header");
    assert_bad(CSV.replace("session_id", "status"), 1, "twice");
}

#[test]
fn a_row_over_the_limit_is_refused_before_it_is_all_read() {
    let endless = std::io::Read::chain(CSV.as_bytes(), std::io::repeat(b'x'));
    let bad = read_export(endless).last().unwrap().unwrap_err();
    assert_eq!(
        bad.to_string(),
        format!("line 5: the row is over the limit of {MAX_ROW_BYTES} bytes")
    );
}

#[test]
fn what_stands_above_the_header_is_passed_over() {
    for above in [
        "Activity\n",
        "sep=,\n",
        "Columns: id, type, status, timestamp\n",
        "[Draft] \"Q1, by type\n\nNote;;status\n,,,\n",
    ] {
        assert_eq!(meaning(format!("{above}{CSV}")), meaning(CSV), "{above}");
    }
    assert_eq!(meaning(format!("sep=;\n{}", CSV.replace(',', ";"))), meaning(CSV));
}

#[test]
fn json_reads_alike_in_an_array_or_an_answer_and_on_any_lines() {
    let lines = line(json!({ "arguments": { "a": "}]" } })) + &line(json!({ "id": "a2" }));
    let rows: Vec<Value> = lines.lines().map(|row| row.parse().unwrap()).collect();
    let array = json!(rows);
    let answer = json!({ "success": true, "data": { "activities": rows } });
    for text in [
        format!("{array}"),
        format!("# Activity\n{lines}"),
        format!("{array:#}"),
        format!("{:#}{:#}", rows[0], rows[1]),
        answer.to_string(),
    ] {
        assert_eq!(meaning(&text), meaning(&lines), "{text}");
    }
    assert!(read(" [ ]").is_empty());
}

#[test]
fn the_agent_that_mcpproxy_authenticated_wins_over_its_clients_name() {
    let row = json!({ "arguments": { "_auth_agent_name": "bot" }, "metadata": { "client_name": "editor" } });
    assert_eq!(read(line(row))[0].agent.as_deref(), Some("bot"));
}
