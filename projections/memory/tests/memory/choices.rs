//! A change does what a person was shown, and passes the checks of a commit.

use deedlog_command::Error;
use deedlog_proto::{MemoryChoices, MemoryItem};
use deedlog_testkit::Scratch;
use serde_json::json;

use crate::agent::{Agent, id_of};

const ANA: &str = "My name is Ana";
const BEA: &str = "My name is Bea";
const CLEO: &str = "My name is Cleo";
const DUPLICATE: &str = "duplicate_of_existing_memory";

impl Agent {
    async fn item(&self, id: &str) -> MemoryItem {
        self.audit(id).await.unwrap().memory.unwrap()
    }

    async fn choices(&self, id: &str) -> MemoryChoices {
        self.owner().item(id).await.choices.unwrap()
    }

    async fn proposed(&self, text: &str) -> String {
        id_of(&self.commit_with(text, json!({ "confidence": 0.1 })).await.unwrap())
    }
}

#[tokio::test]
async fn accepting_supersedes_nothing_that_was_not_shown() {
    let scratch = Scratch::default();
    let agent = Agent::on(&scratch);
    let owner = agent.owner();
    let waiting = agent.proposed(BEA).await;
    let before = agent.choices(&waiting).await;
    let ana = agent.stored(ANA, json!({})).await;

    let stale = owner.confirm(json!({ "confirmation_id": waiting, "digest": before.digest })).await;
    assert!(matches!(stale, Err(Error::Stale(_))));
    assert_eq!(agent.choices(&waiting).await.supersedes[0].id, ana);
    let blind = owner.confirm(json!({ "confirmation_id": waiting })).await.unwrap();
    assert_eq!(
        (blind.status.as_str(), blind.memory.unwrap().contradicts),
        ("review_required", vec![ana])
    );
    assert_eq!(agent.recall("name").await, [ANA]);
    owner.confirm(json!({ "confirmation_id": waiting })).await.unwrap();
    assert_eq!(agent.recall("name").await, [BEA]);
}

#[tokio::test]
async fn with_the_digest_of_what_was_shown_one_answer_is_enough() {
    let scratch = Scratch::default();
    let agent = Agent::on(&scratch);
    let waiting = agent.proposed(BEA).await;
    agent.stored(ANA, json!({})).await;
    let digest = agent.choices(&waiting).await.digest;
    agent.owner().confirm(json!({ "confirmation_id": waiting, "digest": digest })).await.unwrap();
    assert_eq!(agent.recall("name").await, [BEA]);
}

#[tokio::test]
async fn a_restore_that_contradicts_waits_for_a_confirmation() {
    let scratch = Scratch::default();
    let agent = Agent::on(&scratch);
    let ana = agent.stored(ANA, json!({})).await;
    agent.forget(&ana).await.unwrap();
    let bea = agent.stored(BEA, json!({})).await;
    assert_eq!(agent.choices(&ana).await.undos[0].contradicts[0].id, bea);

    let waiting =
        agent.owner().undo(json!({ "memory_id": ana })).await.unwrap().confirmation_id.unwrap();
    assert_eq!(agent.recall("name").await, [BEA]);
    assert_eq!(agent.item(&waiting).await.canonical_text, None);
    let answer = json!({ "confirmation_id": waiting });
    assert!(matches!(agent.confirm(answer.clone()).await, Err(Error::Denied(_))));
    agent.owner().confirm(answer).await.unwrap();
    assert_eq!(agent.recall("name").await, [ANA]);
}

#[tokio::test]
async fn a_memory_that_newer_ones_have_overtaken_does_not_come_back_unasked() {
    let scratch = Scratch::default();
    let agent = Agent::on(&scratch);
    let ana = agent.stored(ANA, json!({})).await;
    let bea = agent.stored(BEA, json!({})).await;
    let cleo = id_of(&agent.commit(CLEO).await);
    agent.confirm(json!({ "confirmation_id": cleo, "keep_both": true })).await.unwrap();
    agent.undo(json!({ "memory_id": bea })).await.unwrap();
    assert_eq!(agent.recall("name").await, [CLEO]);
    assert_eq!(agent.item(&ana).await.status, "undone");
}

#[tokio::test]
async fn memories_that_stood_side_by_side_may_do_so_again() {
    let scratch = Scratch::default();
    let agent = Agent::on(&scratch);
    let ana = agent.stored(ANA, json!({})).await;
    let bea = id_of(&agent.commit(BEA).await);
    agent.confirm(json!({ "confirmation_id": bea, "keep_both": true })).await.unwrap();
    agent.forget(&ana).await.unwrap();
    agent.owner().undo(json!({ "memory_id": ana })).await.unwrap();
    assert_eq!(agent.recall("name").await, [ANA, BEA]);
}

#[tokio::test]
async fn no_change_makes_a_duplicate() {
    let scratch = Scratch::default();
    let agent = Agent::on(&scratch);
    let owner = agent.owner();
    let forgotten = agent.stored("Use tabs", json!({})).await;
    agent.forget(&forgotten).await.unwrap();
    let overtaken = agent.proposed("use tabs.").await;
    let tabs = agent.stored("Use tabs", json!({})).await;
    let other = agent.stored("Deploy with care", json!({})).await;
    let edited = agent.proposed("Perhaps").await;

    let corrected = agent.correct(&other, "USE TABS").await;
    for refused in [corrected, owner.undo(json!({ "memory_id": forgotten })).await] {
        let refused = refused.unwrap();
        assert_eq!(
            (refused.status.as_str(), refused.reasons),
            ("rejected", vec![DUPLICATE.into()])
        );
    }
    assert!(agent.choices(&forgotten).await.undos.is_empty());
    for answer in [
        json!({ "confirmation_id": overtaken }),
        json!({ "confirmation_id": edited, "canonical_text": "Use tabs" }),
    ] {
        let merged = owner.confirm(answer).await.unwrap();
        assert_eq!((id_of(&merged), merged.reasons), (tabs.clone(), vec![DUPLICATE.into()]));
    }
    assert_eq!(agent.recall("").await, ["Deploy with care", "Use tabs"]);
}

#[tokio::test]
async fn an_undo_that_names_what_was_shown_is_done_once() {
    let scratch = Scratch::default();
    let agent = Agent::on(&scratch);
    let id = agent.stored(ANA, json!({})).await;
    for guard in ["digest", "expected_revision"] {
        let revision = agent.correct(&id, BEA).await.unwrap().memory.unwrap().revision;
        let shown = json!({ "digest": agent.choices(&id).await.undos[0].digest, "expected_revision": revision });
        let undo = json!({ "memory_id": id, guard: shown[guard] });
        agent.undo(undo.clone()).await.unwrap();
        assert!(matches!(agent.undo(undo).await, Err(Error::Stale(_))));
        assert_eq!(agent.recall("name").await, [ANA]);
    }
}

#[tokio::test]
async fn a_title_of_its_own_stays_and_one_made_from_the_text_follows_it() {
    let scratch = Scratch::default();
    let agent = Agent::on(&scratch);
    for (title, old, new, kept) in [
        ("Friday launch", "Launch on Friday", "Launch on Monday", "Friday launch"),
        ("", "Use tabs", "Use tabs everywhere", "Use tabs everywhere"),
    ] {
        let id = agent.stored(old, json!({ "title": title })).await;
        assert_eq!(agent.correct(&id, new).await.unwrap().memory.unwrap().title(), kept);
    }
}

#[tokio::test]
async fn each_text_has_its_own_author() {
    let scratch = Scratch::default();
    let first = Agent::on(&scratch);
    let second = first.named("second", None);
    let id = first.stored(ANA, json!({})).await;
    assert_eq!(second.correct(&id, BEA).await.unwrap().memory.unwrap().author, "agent:second");
    first.owner().undo(json!({ "memory_id": id })).await.unwrap();
    let audit = first.audit(&id).await.unwrap();
    let authors: Vec<&str> =
        audit.revisions.iter().map(|revision| revision.author.as_str()).collect();
    assert_eq!(authors, ["agent:local", "agent:second", "agent:local"]);
}
