//! Runs and their plans, from the record alone.
#![cfg(test)]

use std::sync::Arc;

use deedlog_activity::Activity;
use deedlog_command::{Caller, Error};
use deedlog_events::identity::Role;
use deedlog_memory::Memory;
use deedlog_proto::{NoteUndoRequest, UndoRequest, UndoStep};
use deedlog_store::NewEvent;
use deedlog_testkit::{Scratch, caller, completed, decided, event, with_content};
use deedlog_undo::Runs;
use serde_json::json;

fn runs_on(scratch: &Scratch) -> Arc<Runs> {
    let ledger = || scratch.ledger.clone();
    let activity = Activity::new(ledger(), scratch.projection(&deedlog_activity::view::FOLD));
    let memory_view = scratch.projection(&deedlog_memory::view::FOLD);
    let memory = Memory::open(ledger(), memory_view, &scratch.projections().join("index"), false);
    Runs::new(ledger(), scratch.projection(&deedlog_undo::view::FOLD), activity, memory.unwrap())
}

/// A call in the run `r`, which has ended with `status`.
fn call(id: &str, class: &str, status: &str) -> Vec<NewEvent> {
    let facts = json!({ "decision": "allowed", "server": "fs", "tool": "t", "class": class, "run_id": "r" });
    let arguments = json!({ "arguments": { "path": "plan.txt" } });
    vec![with_content(decided(id, &facts), &arguments), completed(id, status)]
}

/// The same, with a recipe that removes what it wrote.
fn undoable_call(id: &str) -> Vec<NewEvent> {
    let undo =
        json!([{ "tool": "remove", "arguments": { "path": { "$from": "/arguments/path" } } }]);
    let inverse = event("tool.inverse", &format!("call/{id}"), &json!({ "calls": 1 }));
    let inverse = with_content(inverse, &json!({ "recipe": { "undo": undo } }));
    [call(id, "write", "success"), vec![inverse]].concat()
}

async fn plan(runs: &Arc<Runs>, caller: &Caller) -> Result<Vec<UndoStep>, Error> {
    let request = UndoRequest { run_id: "r".into(), ..UndoRequest::default() };
    Ok(runs.plan(caller, request).await?.steps)
}

#[tokio::test]
async fn a_plan_lists_each_change_newest_first_with_what_can_be_done() {
    let scratch = Scratch::default();
    let calls = [
        call("read", "read", "success"),
        call("failed", "write", "error"),
        call("lost", "write", "timeout"),
        call("plain", "write", "success"),
        undoable_call("recipe"),
    ];
    scratch.append("ana", &calls.concat()).await;

    let steps = plan(&runs_on(&scratch), &Caller::owner()).await.unwrap();
    let verdicts = Vec::from_iter(
        steps.iter().map(|step| (&*step.id, &*step.status, step.reason(), step.undoable)),
    );
    let expected = [
        ("recipe", "ready", "", true),
        ("plain", "blocked", "no_inverse", false),
        ("lost", "blocked", "outcome_unknown", false),
        ("failed", "skipped", "", false),
    ];
    assert_eq!(verdicts, expected);
    assert_eq!(steps[0].calls[0].arguments_json(), r#"{"path":"plan.txt"}"#);
}

#[tokio::test]
async fn a_plan_shows_each_role_only_what_it_may_read() {
    let scratch = Scratch::default();
    scratch.append("ana", &undoable_call("c")).await;
    let runs = runs_on(&scratch);
    for (name, role, sees_subject, sees_arguments) in [
        ("auditor", Role::Auditor, true, true),
        ("ana", Role::Agent, true, false),
        ("viewer", Role::Viewer, false, false),
    ] {
        let step = plan(&runs, &caller(name, role)).await.unwrap().remove(0);
        assert_eq!(step.subject.is_some(), sees_subject, "{name}");
        assert_eq!(step.calls[0].arguments_json.is_some(), sees_arguments, "{name}");
    }
    assert!(matches!(plan(&runs, &caller("bo", Role::Agent)).await, Err(Error::NotFound(_))));
}

#[tokio::test]
async fn an_agent_cannot_have_its_own_step_noted_as_undone() {
    let scratch = Scratch::default();
    scratch.append("ana", &undoable_call("c")).await;
    let note = NoteUndoRequest { call_id: "c".into(), finding: "undone".into() };
    let noted = runs_on(&scratch).note_undo(&caller("ana", Role::Agent), note).await;
    assert!(matches!(noted, Err(Error::Denied(_))));
}
