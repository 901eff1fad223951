//! Approvals that were forged past the node's checks.

use deedlog_events::rules::{ApprovalRules, Rules};
use deedlog_store::NewEvent;
use deedlog_testkit::event;
use serde_json::{Value, json};

use crate::replay::replay_under;

/// A decision about a read that needs approval, with `more` laid over its facts.
fn decision(approval: Option<&str>, more: &Value) -> NewEvent {
    let inputs = json!({
        "variant": "direct", "intent": "absent", "hints": { "read_only": true }, "confirm_write": false,
        "project": "absent", "organization": "absent", "mode": "absent", "args_valid": true, "approval": approval,
    });
    let mut facts = json!({
        "server": "fs", "tool": "cat", "class": "read", "class_source": "read_only_hint",
        "principal": "agent", "rules": 1, "inputs": inputs,
    });
    facts.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    event("intent.decided", "call/a", &facts)
}

/// Entry 2.
fn held(principal: &str) -> NewEvent {
    let held = json!({ "digest": "d", "wait_ms": 60_000, "ask_user": false });
    let facts = json!({ "decision": "held", "code": "approval_required", "held": held, "principal": principal });
    decision(None, &facts)
}

/// Entry 3. Its actor is `gateway`, as is that of every entry here.
fn answer(approved: bool, by: &str, via: &str) -> NewEvent {
    event("approval.answered", "call/a", &json!({ "approved": approved, "by": by, "via": via }))
}

fn used(digest: &str) -> NewEvent {
    let answer = json!({ "seq": 3, "digest": digest });
    decision(
        Some("approved"),
        &json!({ "decision": "allowed", "mode": "two-way", "answer": answer }),
    )
}

async fn faults(events: Vec<NewEvent>) -> Vec<(u64, String)> {
    let approval = ApprovalRules { require_for: vec!["fs".into()], ..ApprovalRules::default() };
    let report = replay_under(&Rules { approval, ..Rules::default() }, events).await;
    report.wrong.listed.into_iter().map(|it| (it.seq.0, it.replayed.unwrap())).collect()
}

#[tokio::test]
async fn an_approved_call_needs_an_unused_answer_for_itself() {
    let yes = || answer(true, "gateway", "reviewer");
    assert_eq!(faults(vec![held("agent"), yes(), used("d")]).await, []);

    let expired = event("approval.expired", "call/a", &json!({}));
    let forgeries = [
        vec![used("d")],
        vec![held("agent"), used("d")],
        vec![held("agent"), answer(false, "gateway", "reviewer"), used("d")],
        vec![held("agent"), yes(), used("other arguments")],
        vec![held("another agent"), yes(), used("d")],
        vec![held("agent"), yes(), expired, used("d")],
        vec![held("agent"), yes(), used("d"), used("d")],
    ];
    for events in forgeries {
        let last = events.len() as u64 + 1;
        assert_eq!(
            faults(events).await,
            [(last, "it had no unused answer for this very call".into())]
        );
    }
}

#[tokio::test]
async fn an_answer_must_come_from_someone_who_may_give_it() {
    let forgeries = [
        ("gateway", answer(true, "gateway", "reviewer"), "the caller approved its own call"),
        ("agent", answer(true, "someone", "reviewer"), "it names another as the reviewer"),
        (
            "agent",
            answer(true, "user:a", "elicitation"),
            "it comes through another caller's client",
        ),
        ("gateway", answer(true, "user:a", "elicitation"), "the rules did not let the user answer"),
    ];
    for (principal, answer, fault) in forgeries {
        assert_eq!(faults(vec![held(principal), answer]).await, [(3, fault.into())]);
    }
}

#[tokio::test]
async fn a_call_that_skipped_its_approval_fails_it() {
    let skipped = decision(None, &json!({ "decision": "allowed", "mode": "two-way" }));
    assert_eq!(faults(vec![skipped]).await, [(2, "held (approval_required)".into())]);
}
