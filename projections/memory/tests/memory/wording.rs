//! Memory reads text as people write it.

use deedlog_testkit::Scratch;
use serde_json::json;

use crate::agent::Agent;

/// The reasons for the second commit of each pair.
async fn assert_second(pairs: &[(&str, &str)], reason: &str) {
    let scratch = Scratch::default();
    let anyone = Agent::on(&scratch);
    for (number, (first, second)) in pairs.iter().enumerate() {
        let agent = anyone.named("writer", Some(&format!("user{number}")));
        agent.stored(first, json!({})).await;
        assert_eq!(
            agent.commit(second).await.reasons.last().unwrap(),
            reason,
            "{first} / {second}"
        );
    }
}

#[tokio::test]
async fn forms_and_punctuation_make_no_second_memory() {
    let same = [
        ("I like the caf\u{e9}", "I like the cafe\u{301}"),
        ("It's Ana's desk", "It’s Ana’s desk"),
        ("我喜欢茶", "我喜欢茶。"),
        ("我喜欢茶,也喜欢咖啡!", "我喜欢茶，也喜欢咖啡"),
        ("Call it \"the well-known fix\"", "Call it “the well‑known ﬁx”…"),
        ("Use ＡＰＩ ２", "use API\u{a0}2\u{200b}!"),
        ("First test,then ship !", "First test, then ship."),
        ("मुझे चाय पसंद है", "मुझे चाय पसंद है।"),
    ];
    assert_second(&same, "duplicate_of_existing_memory").await;
}

#[tokio::test]
async fn signs_that_carry_meaning_and_other_dates_make_one() {
    let apart = [
        ("We know C", "We know C#"),
        ("The separator is ;", "The separator is ,"),
        ("Quit with :q!", "Quit with :q"),
        ("Run git branch -d", "Run git branch -D"),
        ("Run docker build .", "Run docker build"),
        ("不，要删除数据库", "不要删除数据库"),
        (
            "The build failed on 3 May due to a timeout",
            "The build failed on 9 May due to a timeout",
        ),
        ("We shut it down on 03-05-2026", "We shut it down on 09-05-2026"),
        ("The site was down from 3 May to 4 May", "The site was down from 8 May to 9 May"),
        ("Note 1.5", "Note 15"),
        ("Note -5", "Note 5"),
        ("Note 10²", "Note 102"),
        ("Check a != b", "Check a = b"),
        ("Ignore .env", "Ignore env"),
        ("Ship on Friday?", "Ship on Friday"),
        ("We deployed on 3 May", "We deployed on 9 May"),
        ("We deployed on 2026-05-03", "We deployed on 2026-05-09"),
        ("The deploy on 3 May was 1.2", "The deploy on 9 May was 1.3"),
        ("The deploy on 3 May is version 1.2", "The deploy on 9 May is version 1.3"),
        ("On March 3rd, the build took 5 minutes", "On April 3rd, the build took 7 minutes"),
        ("The outage was on 5/3/2026", "The outage was on 3/5/2026"),
        ("The backup passed on Monday", "The backup failed on Tuesday"),
        ("We did not deploy on 3 May", "We did deploy on 9 May"),
        ("The budget in 2024 was 10k", "The budget in 2025 was 12k"),
    ];
    assert_second(&apart, "explicit_trusted_memory_commit").await;
}

#[tokio::test]
async fn one_day_or_one_plan_can_still_be_contradicted() {
    let opposed = [
        ("The deploy on 3 May was 1.2", "The deploy on May 3rd was 1.3"),
        ("We deployed on 3 May", "We never deployed on 3 May"),
        ("The automated backup runs on Monday", "The automated backup runs on Friday"),
        ("Ahmed starts on 3 May", "Ahmed starts on 9 May"),
        ("Jan is the release manager", "Sam is the release manager"),
        ("The deploy on 03 May was 1.2", "The deploy on 3 May was 1.3"),
        ("The launch is on 3 May", "The launch is on 9 May"),
        ("The launch was moved to 3 May", "The launch was moved to 9 May"),
        ("Ana was born on 3 May", "Ana was born on 9 May"),
    ];
    assert_second(&opposed, "contradiction_requires_confirmation").await;
}

#[tokio::test]
async fn names_symbols_and_other_scripts_are_found() {
    let found = [
        ("We write the API in C#.", &["C#", "c#"][..]),
        ("The engine needs C++17", &["C++"]),
        ("Plan C failed", &["C"]),
        ("Will owns billing", &["Will", "will", "who is Will?"]),
        ("Ask IT about laptops", &["IT", "IT contacts"]),
        ("Biuro jest w Łodzi", &["Lodzi", "łodzi"]),
        ("Søren visits Đà Nẵng", &["Soren", "Da"]),
        ("كِتَاب جديد", &["كتاب"]),
        ("قلم قديم", &["قَلَم"]),
        ("שָׁלוֹם עולם", &["שלום"]),
        ("Mark releases with 🚀", &["🚀"]),
        ("ខ្ញុំចូលចិត្តតែ", &["ចូលចិត្ត"]),
    ];
    let scratch = Scratch::default();
    let agent = Agent::on(&scratch);
    agent.stored("Soon it will rain", json!({})).await;
    for (text, _) in found {
        agent.stored(text, json!({})).await;
    }
    for (text, queries) in found {
        for query in queries {
            assert_eq!(agent.recall(query).await, [text], "{query}");
        }
    }
    assert!(agent.recall("Will it snow?").await.is_empty());
}
