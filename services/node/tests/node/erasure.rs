//! What stops an erasure, and what it leaves.

use deedlog_command::{Caller, Error};
use deedlog_node::Node;
use deedlog_proto::target::Of;
use deedlog_proto::{
    ActivityRow, AddHoldRequest, EraseRequest, EraseResponse, GetActivityRequest,
    ReleaseHoldRequest, Target,
};
use deedlog_testkit::{allowed, completed, with_content};
use serde_json::json;

use crate::{append, open};

fn call_a() -> Option<Target> {
    Some(Target { of: Some(Of::CallId("a".into())) })
}

async fn begin_call_a(node: &Node) {
    let call = with_content(allowed("a"), &json!({ "reason": "canary" }));
    append(node, &Caller::owner(), vec![call]).await.unwrap();
}

async fn erase_call_a(node: &Node) -> Result<EraseResponse, Error> {
    let request =
        EraseRequest { target: call_a(), reason: "asked".into(), ..EraseRequest::default() };
    node.erasure.erase(&Caller::owner(), request).await
}

async fn row_of_a(node: &Node) -> ActivityRow {
    node.activity.get(&Caller::owner(), GetActivityRequest { id: "a".into() }).await.unwrap()
}

#[tokio::test]
async fn a_call_is_erased_once_it_has_ended_and_keeps_its_facts() {
    let dir = tempfile::tempdir().unwrap();
    let node = open(dir.path()).await;
    begin_call_a(&node).await;
    assert!(
        matches!(erase_call_a(&node).await, Err(Error::Stale(why)) if why.contains("still running"))
    );

    append(&node, &Caller::owner(), vec![completed("a", "success")]).await.unwrap();
    assert_eq!(erase_call_a(&node).await.unwrap().erased, 1);
    let row = row_of_a(&node).await;
    assert_eq!((&*row.status, row.erased), ("success", true));
    assert_eq!(row.intent.unwrap().reason, None);
    node.close().await.unwrap();
}

#[tokio::test]
async fn a_hold_stops_an_erasure_until_it_is_released() {
    let dir = tempfile::tempdir().unwrap();
    let node = open(dir.path()).await;
    let owner = Caller::owner();
    begin_call_a(&node).await;
    append(&node, &owner, vec![completed("a", "success")]).await.unwrap();
    let hold = AddHoldRequest { target: call_a(), reason: "a dispute".into() };
    let id = node.erasure.add_hold(&owner, hold).await.unwrap().id;
    assert!(matches!(erase_call_a(&node).await, Err(Error::Stale(why)) if why.contains("hold")));
    assert_eq!(row_of_a(&node).await.intent.unwrap().reason(), "canary");

    node.erasure
        .release_hold(&owner, ReleaseHoldRequest { id, reason: String::new() })
        .await
        .unwrap();
    assert_eq!(erase_call_a(&node).await.unwrap().erased, 1);
    node.close().await.unwrap();
}
