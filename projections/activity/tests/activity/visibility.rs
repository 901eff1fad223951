//! What each role is shown of activity.

use std::sync::Arc;

use deedlog_activity::Activity;
use deedlog_activity::view::FOLD;
use deedlog_command::{Caller, Error};
use deedlog_events::identity::{Grant, Role};
use deedlog_proto::{ActivityFilter, ActivityRow, GetActivityRequest, ListActivityRequest};
use deedlog_testkit::{Scratch, caller, caller_with, decided, with_content};
use serde_json::json;

/// `ana` has called `fs` and `bo` has called `git`, each with the reason "canary".
async fn two_calls() -> (Scratch, Arc<Activity>) {
    let scratch = Scratch::default();
    for (actor, server) in [("ana", "fs"), ("bo", "git")] {
        let call =
            decided(server, &json!({ "decision": "allowed", "server": server, "tool": "t" }));
        scratch.append(actor, &[with_content(call, &json!({ "reason": "canary" }))]).await;
    }
    let activity = Activity::new(scratch.ledger.clone(), scratch.projection(&FOLD));
    (scratch, activity)
}

/// Each row's id and reason.
async fn listed(activity: &Activity, caller: &Caller, grep: &str) -> Result<Vec<String>, Error> {
    let filter = Some(ActivityFilter { grep: grep.into(), ..ActivityFilter::default() });
    let page = activity.list(caller, ListActivityRequest { filter, ..Default::default() }).await?;
    let describe = |row: ActivityRow| format!("{} {}", row.id, row.intent.unwrap().reason());
    Ok(page.activities.into_iter().map(describe).collect())
}

#[tokio::test]
async fn an_agent_sees_its_own_calls_a_viewer_all_facts_and_an_auditor_all_texts() {
    let (_scratch, activity) = two_calls().await;
    for (reader, expected) in [
        (caller("ana", Role::Agent), &["fs canary"][..]),
        (caller("viewer", Role::Viewer), &["git ", "fs "]),
        (caller("auditor", Role::Auditor), &["git canary", "fs canary"]),
    ] {
        assert_eq!(listed(&activity, &reader, "").await.unwrap(), expected);
    }
}

#[tokio::test]
async fn a_viewer_cannot_learn_content_by_searching_for_it() {
    let (_scratch, activity) = two_calls().await;
    let searched = listed(&activity, &caller("viewer", Role::Viewer), "canary").await;
    assert!(matches!(searched, Err(Error::Denied(_))));
}

#[tokio::test]
async fn a_call_outside_an_auditors_scopes_looks_absent() {
    let (_scratch, activity) = two_calls().await;
    let auditor =
        caller_with("auditor", Grant { servers: vec!["fs".into()], ..Grant::of(Role::Auditor) });
    assert_eq!(listed(&activity, &auditor, "").await.unwrap(), ["fs canary"]);
    let other = activity.get(&auditor, GetActivityRequest { id: "git".into() }).await;
    assert!(matches!(other, Err(Error::NotFound(_))));
}
