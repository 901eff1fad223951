use std::collections::HashSet;

use deedlog_events::identity::Principal;
use deedlog_events::memory::Outcome;
use deedlog_node::Error;
use deedlog_node::memory::{Correct, Identity};
use futures::future::join_all;

use crate::{commit, id_of, open};

#[tokio::test(flavor = "multi_thread")]
async fn of_writers_racing_on_one_revision_one_wins() {
    let dir = tempfile::tempdir().unwrap();
    let node = open(dir.path()).await;
    let id = id_of(&commit(&node, "first words").await);
    let correct = async |writer| {
        let correct = Correct {
            memory_id: id.clone(),
            canonical_text: format!("words{writer}"),
            expected_revision: Some(1),
            ..Correct::default()
        };
        node.correct_memory(&Principal::owner(), Identity::default(), correct).await
    };
    let answers = join_all((0..8).map(correct)).await;
    assert_eq!(answers.iter().filter(|answer| answer.is_ok()).count(), 1);
    assert_eq!(answers.iter().filter(|answer| matches!(answer, Err(Error::Stale(_)))).count(), 7);
    node.close().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_commits_see_each_other() {
    let dir = tempfile::tempdir().unwrap();
    let node = open(dir.path()).await;
    let same = join_all((0..8).map(|_| commit(&node, "the same words"))).await;
    assert_eq!(same.iter().map(id_of).collect::<HashSet<_>>().len(), 1);

    let rivals = join_all(
        ["My name is Ana", "My name is Bea", "My name is Cleo"].map(|text| commit(&node, text)),
    )
    .await;
    assert_eq!(
        rivals.iter().filter(|answer| answer.event.outcome == Outcome::Committed).count(),
        1
    );
    node.close().await.unwrap();
}
