//! A text that contradicts a memory waits, and then takes its place.

use deedlog_testkit::Scratch;
use serde_json::json;

use crate::agent::Agent;

#[tokio::test]
async fn a_contradiction_waits_then_supersedes_and_undo_brings_the_old_back() {
    let scratch = Scratch::default();
    let agent = Agent::on(&scratch);
    agent.stored("My name is Ana", json!({})).await;
    let second = agent.commit("My name is Bea").await;
    assert_eq!(second.reasons, ["contradiction_requires_confirmation"]);
    assert_eq!(agent.recall("name").await, ["My name is Ana"]);

    agent.confirm(json!({ "confirmation_id": second.confirmation_id })).await.unwrap();
    assert_eq!(agent.recall("name").await, ["My name is Bea"]);
    agent.undo(json!({})).await.unwrap();
    assert_eq!(agent.recall("name").await, ["My name is Ana"]);

    let third = agent.commit("My name is Cleo").await;
    agent
        .confirm(json!({ "confirmation_id": third.confirmation_id, "keep_both": true }))
        .await
        .unwrap();
    assert_eq!(agent.recall("name").await.len(), 2);
}

#[tokio::test]
async fn an_edit_supersedes_only_what_was_confirmed_for_its_own_text() {
    let scratch = Scratch::default();
    let agent = Agent::on(&scratch);
    agent.stored("My name is Ana", json!({})).await;
    agent.stored("I live in Paris", json!({})).await;
    let id = agent.commit("My name is Bea").await.confirmation_id.unwrap();
    let edit =
        json!({ "confirmation_id": id, "action": "edit", "canonical_text": "I live in Rome" });
    assert_eq!(agent.confirm(edit).await.unwrap().confirmation_id(), id);
    assert_eq!(agent.recall("live").await, ["I live in Paris"]);

    agent.confirm(json!({ "confirmation_id": id })).await.unwrap();
    assert_eq!(agent.recall("live name").await, ["I live in Rome", "My name is Ana"]);
}
