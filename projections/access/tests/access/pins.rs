use deedlog_access::oversight::FOLD;
use deedlog_access::pins::Pins;
use deedlog_command::{Caller, Error};
use deedlog_proto::{ApproveToolsRequest, ObserveToolsRequest, ObservedTool};
use deedlog_testkit::Scratch;

/// Has the server `fs` list tools, each as its name and digest. Gives those that are not as pinned.
async fn observe(pins: &Pins, server_id: &str, tools: &[(&str, &str)]) -> Vec<String> {
    let tool = |(name, digest): &(&str, &str)| ObservedTool {
        name: name.to_string(),
        digest: digest.to_string(),
        definition: "{}".into(),
        ..ObservedTool::default()
    };
    let request = ObserveToolsRequest {
        server_name: "fs".into(),
        server_id: server_id.into(),
        tools: tools.iter().map(tool).collect(),
        ..ObserveToolsRequest::default()
    };
    let unpinned = pins.observe(&Caller::owner(), request).await.unwrap().unpinned;
    unpinned.into_iter().map(|tool| tool.name).collect()
}

#[tokio::test]
async fn a_change_is_recorded_once_and_pinned_only_as_the_person_saw_it() {
    let scratch = Scratch::default();
    let pins = Pins::new(scratch.ledger.clone(), scratch.projection(&FOLD));
    assert!(observe(&pins, "s", &[("read", "1")]).await.is_empty());
    for _ in 0..2 {
        assert_eq!(observe(&pins, "s", &[("read", "2"), ("new", "1")]).await, ["read", "new"]);
    }
    assert_eq!(scratch.kinds(), ["catalog.pinned", "catalog.changed"]);

    let approve = async |digest: &str| {
        pins.approve(
            &Caller::owner(),
            ApproveToolsRequest { name: "fs:read".into(), digest: digest.into() },
        )
        .await
    };
    assert!(matches!(approve("1").await, Err(Error::Stale(_))));
    approve("2").await.unwrap();
    assert_eq!(observe(&pins, "s", &[("read", "2"), ("new", "1")]).await, ["new"]);
}

#[tokio::test]
async fn a_server_that_is_started_another_way_keeps_the_pins_of_its_name() {
    let scratch = Scratch::default();
    let pins = Pins::new(scratch.ledger.clone(), scratch.projection(&FOLD));
    observe(&pins, "old", &[("read", "1"), ("write", "1")]).await;
    assert_eq!(observe(&pins, "upgraded", &[("read", "1"), ("write", "2")]).await, ["write"]);
}
