//! Who may append what.

use deedlog_command::{Caller, Error, Route};
use deedlog_events::identity::{Grant, Role};
use deedlog_testkit::{allowed, caller, caller_with, completed, decided, event};
use serde_json::json;

use crate::{append, open};

#[tokio::test]
async fn a_publisher_finishes_only_its_own_calls() {
    let dir = tempfile::tempdir().unwrap();
    let node = open(dir.path()).await;
    let ana = caller("ana", Role::Publisher);
    append(&node, &ana, vec![allowed("a")]).await.unwrap();
    let refusal =
        append(&node, &caller("bo", Role::Publisher), vec![completed("a", "success")]).await;
    assert!(matches!(refusal, Err(Error::Denied(why)) if why.contains("another publisher's")));
    append(&node, &ana, vec![completed("a", "success")]).await.unwrap();
    node.close().await.unwrap();
}

#[tokio::test]
async fn a_call_has_one_decision() {
    let dir = tempfile::tempdir().unwrap();
    let node = open(dir.path()).await;
    append(&node, &Caller::owner(), vec![allowed("a")]).await.unwrap();
    assert!(matches!(
        append(&node, &Caller::owner(), vec![allowed("a")]).await,
        Err(Error::Stale(_))
    ));
    node.close().await.unwrap();
}

#[tokio::test]
async fn the_nodes_own_kinds_come_by_no_route() {
    let dir = tempfile::tempdir().unwrap();
    let node = open(dir.path()).await;
    for route in [Route::Direct, Route::LocalGateway, Route::GatewayNode] {
        let forged = event("key.revoked", "key/a", &json!({ "name": "a" }));
        let refusal = append(&node, &Caller { route, ..Caller::owner() }, vec![forged]).await;
        assert!(matches!(refusal, Err(Error::Denied(_))), "{route:?}");
    }
    node.close().await.unwrap();
}

#[tokio::test]
async fn an_agents_calls_are_recorded_by_its_gateway_and_not_by_itself() {
    let dir = tempfile::tempdir().unwrap();
    let node = open(dir.path()).await;
    let agent = caller("ana", Role::Agent);
    assert!(matches!(append(&node, &agent, vec![allowed("a")]).await, Err(Error::Denied(_))));
    let relayed = Caller { route: Route::LocalGateway, ..agent };
    append(&node, &relayed, vec![allowed("a")]).await.unwrap();
    node.close().await.unwrap();
}

#[tokio::test]
async fn a_publisher_records_no_call_outside_its_scopes() {
    let dir = tempfile::tempdir().unwrap();
    let node = open(dir.path()).await;
    let scoped =
        caller_with("ana", Grant { servers: vec!["fs".into()], ..Grant::of(Role::Publisher) });
    let call_of =
        |server: &str| vec![decided(server, &json!({ "decision": "allowed", "server": server }))];
    append(&node, &scoped, call_of("fs")).await.unwrap();
    assert!(matches!(append(&node, &scoped, call_of("git")).await, Err(Error::Denied(_))));
    node.close().await.unwrap();
}
