use std::sync::Arc;

use deedlog_access::approvals::Approvals;
use deedlog_access::oversight::FOLD;
use deedlog_command::{Caller, Error, Route};
use deedlog_events::identity::{Grant, Role};
use deedlog_proto::AnswerApprovalRequest;
use deedlog_testkit::{Scratch, caller, caller_with, decided};
use serde_json::json;

/// `ana`'s call `c` is held for so long.
async fn held(wait_ms: u64) -> (Scratch, Arc<Approvals>) {
    let scratch = Scratch::default();
    let held = json!({ "digest": "d", "wait_ms": wait_ms, "ask_user": true });
    let facts = json!({ "decision": "held", "server": "fs", "tool": "shred", "held": held });
    scratch.append("ana", &[decided("c", &facts)]).await;
    let approvals = Approvals::new(scratch.ledger.clone(), scratch.projection(&FOLD));
    (scratch, approvals)
}

fn answer(approve: bool) -> AnswerApprovalRequest {
    AnswerApprovalRequest { id: "c".into(), approve, ..Default::default() }
}

#[tokio::test]
async fn nobody_approves_their_own_call() {
    let (_scratch, approvals) = held(3_600_000).await;
    let own = approvals.answer(&caller("ana", Role::Admin), answer(true)).await;
    assert!(matches!(own, Err(Error::Denied(_))));
}

#[tokio::test]
async fn the_first_answer_stands_and_may_be_repeated() {
    let (scratch, approvals) = held(3_600_000).await;
    let reviewer = caller("bo", Role::Reviewer);
    for _ in 0..2 {
        assert_eq!(approvals.answer(&reviewer, answer(false)).await.unwrap().state, "denied");
    }
    assert!(matches!(approvals.answer(&reviewer, answer(true)).await, Err(Error::Stale(_))));
    assert_eq!(scratch.kinds(), ["intent.decided", "approval.answered"]);
}

#[tokio::test]
async fn a_users_answer_counts_only_from_a_gateway_and_for_a_key_that_speaks_for_a_person() {
    let (_scratch, approvals) = held(3_600_000).await;
    let elicit = async |ask_user, route| {
        let ana = caller_with("ana", Grant { ask_user, ..Grant::of(Role::Agent) });
        let request = AnswerApprovalRequest { elicited: true, ..answer(true) };
        approvals.answer(&Caller { route, ..ana }, request).await
    };
    assert!(matches!(elicit(true, Route::Direct).await, Err(Error::Denied(_))));
    assert!(matches!(elicit(false, Route::GatewayNode).await, Err(Error::NotFound(_))));
    assert_eq!(elicit(true, Route::GatewayNode).await.unwrap().answered_by(), "user:ana");
}

#[tokio::test]
async fn a_call_whose_time_has_passed_expires_once_and_takes_no_answer() {
    let (scratch, approvals) = held(0).await;
    let late = approvals.answer(&caller("bo", Role::Reviewer), answer(true)).await;
    assert!(matches!(late, Err(Error::NotFound(_))));
    for _ in 0..2 {
        approvals.expire().await.unwrap();
    }
    assert_eq!(scratch.kinds(), ["intent.decided", "approval.expired"]);
}
