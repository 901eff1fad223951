//! What is committed or corrected, and what is not.

use deedlog_command::Error;
use deedlog_testkit::Scratch;
use serde_json::json;

use crate::agent::{Agent, id_of};

#[tokio::test]
async fn ordinary_statements_are_committed_and_a_secret_is_not() {
    let scratch = Scratch::default();
    let agent = Agent::on(&scratch);
    let mut ids = Vec::new();
    for text in
        ["Sam works at Acme", "Sam runs Acme's Git server", "task-list", "risk-based", "Slovakia"]
    {
        let decision = agent.commit_with(text, json!({ "title": "Daily" })).await.unwrap();
        assert_eq!(decision.status, "committed", "{text}");
        ids.push(id_of(&decision));
    }
    assert_eq!(agent.recall("daily").await.len(), 5);
    assert_eq!(id_of(&agent.commit("sam works at  Acme.").await), ids[0]);

    for (text, rationale) in [("my password is hunter2", ""), ("a note", "password: hunter2")] {
        let decision = agent.commit_with(text, json!({ "rationale": rationale })).await.unwrap();
        assert_eq!(decision.status, "rejected");
        assert_eq!(decision.reasons, ["unsafe_secret_storage"]);
    }
    assert!(scratch.stored_text().contains("Slovakia"));
    assert!(!scratch.stored_text().contains("hunter2"));
}

#[tokio::test]
async fn only_an_active_memory_is_corrected_and_never_into_a_secret() {
    let scratch = Scratch::default();
    let agent = Agent::on(&scratch);
    let active = agent.stored("plain words", json!({})).await;
    let forgotten = agent.stored("old words", json!({})).await;
    agent.forget(&forgotten).await.unwrap();
    let proposed = agent.commit_with("web words", json!({ "source_type": "web_page" })).await;
    let proposed = proposed.unwrap().proposal_id.unwrap();

    for id in [&forgotten, &proposed] {
        assert!(matches!(agent.correct(id, "new words").await, Err(Error::Stale(_))));
    }
    assert!(matches!(
        agent.undo(json!({ "memory_id": proposed, "to_revision": 1 })).await,
        Err(Error::Stale(_))
    ));
    assert!(matches!(
        agent.confirm(json!({ "confirmation_id": proposed })).await,
        Err(Error::Denied(_))
    ));
    assert_eq!(agent.correct(&active, "my password is hunter2").await.unwrap().status, "rejected");
    assert_eq!(agent.recall("words").await, ["plain words"]);
}

#[tokio::test]
async fn a_correction_that_needs_confirmation_leaves_the_memory_standing() {
    let scratch = Scratch::default();
    let agent = Agent::on(&scratch);
    let id = agent.stored("I take aspirin", json!({ "domain": "health" })).await;
    let asked = agent.correct(&id, "I take ibuprofen").await.unwrap();
    assert_eq!(agent.recall("take").await, ["I take aspirin"]);

    let done = agent.confirm(json!({ "confirmation_id": asked.confirmation_id })).await.unwrap();
    assert_eq!(id_of(&done), id);
    assert_eq!(agent.recall("take").await, ["I take ibuprofen"]);
    agent.undo(json!({})).await.unwrap();
    assert_eq!(agent.recall("take").await, ["I take aspirin"]);
}

#[tokio::test]
async fn an_invented_label_lists_the_legal_ones_and_stores_nothing() {
    let scratch = Scratch::default();
    let agent = Agent::on(&scratch);
    let error = agent
        .commit_with("a note", json!({ "domain": "astrology" }))
        .await
        .unwrap_err()
        .to_string();
    assert!(error.contains("professional") && error.contains("financial"), "{error}");
    assert!(!scratch.kinds().iter().any(|kind| kind.starts_with("memory.")));

    let near = json!({ "domain": "Work", "memory_type": "Working Style" });
    let near = agent.commit_with("a note", near).await.unwrap();
    assert_eq!(near.warnings, ["domain 'Work' was taken as 'professional'"]);
    let stored = near.memory.unwrap();
    assert_eq!([stored.domain, stored.memory_type], ["professional", "working_style"]);

    let too_long = agent.commit_with(&"x".repeat(20_001), json!({})).await;
    assert!(too_long.unwrap_err().to_string().contains("20000"));
}

#[tokio::test]
async fn an_idempotency_key_never_gives_another_users_answer_or_loses_a_text() {
    let scratch = Scratch::default();
    let agent = Agent::on(&scratch);
    let mut ids = Vec::new();
    for user in ["one", "two"] {
        let agent = agent.named("local", Some(user));
        let id = agent.stored("a note", json!({ "idempotency_key": "k" })).await;
        assert_eq!(agent.recall("note").await, ["a note"]);

        let again = json!({ "idempotency_key": "again", "sensitivity": "private" });
        let again = agent.commit_with("A note.", again).await.unwrap();
        assert_eq!(id_of(&again), id);
        assert!(again.warnings[0].contains("other labels"));
        let other =
            agent.commit_with("something else", json!({ "idempotency_key": "again" })).await;
        assert!(matches!(other, Err(Error::Taken(_))));
        ids.push(id);
    }
    assert_ne!(ids[0], ids[1]);
}
