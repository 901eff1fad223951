use std::collections::HashSet;

use deedlog_command::Error;
use deedlog_testkit::Scratch;
use futures::future::join_all;
use serde_json::json;

use crate::agent::{Agent, id_of, request};

#[tokio::test(flavor = "multi_thread")]
async fn of_writers_racing_on_one_revision_one_wins() {
    let scratch = Scratch::default();
    let agent = Agent::on(&scratch);
    let id = id_of(&agent.commit("first words").await);
    let correct = async |writer| {
        let fields = json!({ "memory_id": id, "canonical_text": format!("words{writer}"), "expected_revision": 1 });
        agent.memory.correct(&agent.caller, request(fields)).await
    };
    let answers = join_all((0..8).map(correct)).await;
    assert_eq!(answers.iter().filter(|answer| answer.is_ok()).count(), 1);
    assert_eq!(answers.iter().filter(|answer| matches!(answer, Err(Error::Stale(_)))).count(), 7);
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_commits_see_each_other() {
    let scratch = Scratch::default();
    let agent = Agent::on(&scratch);
    let same = join_all((0..8).map(|_| agent.commit("the same words"))).await;
    assert_eq!(same.iter().map(id_of).collect::<HashSet<_>>().len(), 1);

    let rivals = ["My name is Ana", "My name is Bea", "My name is Cleo"];
    let rivals = join_all(rivals.map(|text| agent.commit(text))).await;
    assert_eq!(rivals.iter().filter(|decision| decision.status == "committed").count(), 1);
}
