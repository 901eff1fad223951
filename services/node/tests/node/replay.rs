//! Histories that are well chained and truly signed, but written past the node's checks.

use std::path::Path;

use deedlog_audit::history::History;
use deedlog_audit::replay::{Report, Served};
use deedlog_chain::{Seq, Trust, facts};
use deedlog_command::Caller;
use deedlog_events::rules::Rules;
use deedlog_node::FOLDS;
use deedlog_proto::CommitMemoryRequest;
use deedlog_store::{DataDir, Detail, Ledger, NewEvent, Options};
use deedlog_testkit::event;
use serde_json::json;

use crate::open;

/// A call of a tool with this hint through `call_tool_read`, recorded as allowed.
fn allowed_read(call: &str, read_only: bool) -> NewEvent {
    let inputs = json!({
        "variant": "call_tool_read", "intent": "valid", "hints": { "read_only": read_only }, "confirm_write": false,
        "project": "absent", "organization": "absent", "mode": "absent", "args_valid": true,
    });
    let facts = json!({
        "decision": "allowed", "server": "fs", "tool": "touch", "operation": "read", "class": "read",
        "class_source": "read_only_hint", "mode": "two-way", "rules": 1, "inputs": inputs,
    });
    event("intent.decided", call, &facts)
}

fn completed(call: &str) -> NewEvent {
    event("tool.completed", call, &json!({ "status": "success" }))
}

fn replay(dir: &Path) -> Report {
    let served = Served::read(&dir.join("projections"), FOLDS);
    History::in_directory(&DataDir::new(dir))
        .unwrap()
        .replay(Trust::default(), served, None, None, |_| Ok(()))
        .unwrap()
        .1
}

async fn replay_of(events: Vec<NewEvent>) -> Report {
    replay_under(&Rules::default(), events).await
}

pub(crate) async fn replay_under(rules: &Rules, events: Vec<NewEvent>) -> Report {
    let dir = tempfile::tempdir().unwrap();
    let ledger = Ledger::open(&DataDir::new(dir.path()), Options::default()).unwrap();
    let rules = NewEvent {
        content: Some(deedlog_events::encode_content(rules)),
        ..event("rules.declared", "", &json!({ "policy_version": 1 }))
    };
    ledger.append("gateway", [vec![rules], events].concat()).await.unwrap();
    drop(ledger);
    replay(dir.path())
}

#[tokio::test]
async fn unknown_outcomes_and_other_publishers_do_not_fail_it() {
    let theirs = event("intent.decided", "call/c", &json!({ "decision": "allowed" }));
    let report = replay_of(vec![
        allowed_read("call/a", true),
        completed("call/a"),
        allowed_read("call/b", true),
        theirs,
        completed("call/c"),
    ])
    .await;
    assert!(report.is_ok(), "{report:?}");
    assert_eq!((report.decisions, report.not_replayable), (2, 1));
    assert_eq!(
        report.unknown.listed.iter().map(|call| call.id.as_str()).collect::<Vec<_>>(),
        ["b"]
    );
}

#[tokio::test]
async fn a_wrong_decision_fails_it() {
    let report = replay_of(vec![allowed_read("call/a", false), completed("call/a")]).await;
    assert!(!report.is_ok());
    assert_eq!(
        (report.wrong.listed[0].seq, report.wrong.listed[0].replayed.as_deref()),
        (Seq(2), Some("denied (annotation_mismatch)"))
    );
}

#[tokio::test]
async fn an_outcome_that_nothing_allowed_fails_it() {
    let denied = event("intent.decided", "call/a", &json!({ "decision": "denied" }));
    let report = replay_of(vec![denied, completed("call/a"), completed("call/b")]).await;
    assert_eq!((report.is_ok(), report.orphans.count), (false, 2));
}

/// A directory in which a node committed one memory, and stopped.
fn with_a_memory() -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let node = open(dir.path()).await;
        let note = CommitMemoryRequest { canonical_text: "a note".into(), ..Default::default() };
        node.memory.commit(&Caller::owner(), note).await.unwrap();
        node.close().await.unwrap();
    });
    dir
}

#[test]
fn a_wrong_memory_commit_fails_it() {
    let dir = with_a_memory();
    let ledger = Ledger::open(&DataDir::new(dir.path()), Options::default()).unwrap();
    let record = ledger.reader().get(ledger.reader().head(), Detail::Facts).unwrap().record;
    let mut forged = facts::to_json(&record.facts).unwrap();
    forged["decision"]["inputs"]["has_secret"] = true.into();
    let append = ledger.append("owner", vec![event(&record.kind, &record.stream, &forged)]);
    tokio::runtime::Runtime::new().unwrap().block_on(append).unwrap();
    drop(ledger);
    let report = replay(dir.path());
    assert_eq!((report.decisions, report.wrong.count), (2, 1));
    assert_eq!(
        report.wrong.listed[0].replayed.as_deref(),
        Some("rejected (unsafe_secret_storage)")
    );
}

#[test]
fn an_altered_projection_fails_it() {
    let dir = with_a_memory();
    let not_same = |report: &Report| {
        assert!(report.projections.len() >= 4);
        let others = report.projections.iter().filter(|view| view.served != "same");
        others.map(|view| (view.name, view.served)).collect::<Vec<_>>()
    };
    assert_eq!(not_same(&replay(dir.path())), []);

    rocksdb::DB::open_default(dir.path().join("projections/activity"))
        .unwrap()
        .delete(b"r\0\0\0\0")
        .unwrap();
    let report = replay(dir.path());
    assert_eq!((report.is_ok(), not_same(&report)), (false, vec![("activity", "differs")]));
}
