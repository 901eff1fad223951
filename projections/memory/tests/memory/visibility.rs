//! Who is shown which memory.

use deedlog_command::Error;
use deedlog_testkit::Scratch;
use serde_json::json;

use crate::agent::Agent;

#[tokio::test]
async fn an_unreviewed_text_reaches_no_other_agent() {
    let scratch = Scratch::default();
    let writer = Agent::on(&scratch);
    let other = writer.named("other", None);
    let proposed =
        writer.commit_with("words from the web", json!({ "source_type": "web_page" })).await;
    assert!(matches!(other.audit(proposed.unwrap().proposal_id()).await, Err(Error::NotFound(_))));

    writer.undo(json!({})).await.unwrap();
    assert_eq!(other.list().await, []);
    assert_eq!(writer.list().await.len(), 1);
}

#[tokio::test]
async fn users_neither_see_nor_contradict_each_other() {
    let scratch = Scratch::default();
    let agent = Agent::on(&scratch);
    for (user, text) in [("one", "My name is Ana"), ("two", "My name is Bea")] {
        let agent = agent.named("local", Some(user));
        assert_eq!(agent.commit(text).await.status, "committed");
        assert_eq!(agent.recall("name").await, [text]);
    }
}
