//! How words and meaning combine.

use tempfile::tempdir;

use crate::{add, embedded_index, found};

const TEXTS: [&str; 4] = [
    "I am allergic to peanuts",
    "The deploy runs every Friday",
    "My sister lives in Lisbon",
    "Builds fail when the disk is full",
];

#[tokio::test]
async fn a_query_finds_what_it_means_and_nothing_unrelated() {
    let dir = tempdir().unwrap();
    let index = embedded_index(dir.path(), &TEXTS).await;
    assert_eq!(found(&index, "which foods must be avoided")[0], 1);
    assert_eq!(found(&index, "relatives in Portugal")[0], 3);
    assert_eq!(found(&index, "medieval trombone repertoire"), [0; 0]);
}

#[tokio::test]
async fn a_text_that_waits_for_its_vector_is_not_buried_by_those_that_have_one() {
    let dir = tempdir().unwrap();
    let index = embedded_index(dir.path(), &TEXTS).await;
    add(&index, 5, &["Cashews are fine"]);
    assert_eq!((index.backlog(), found(&index, "cashews")), (1, vec![5, 1]));
}

#[tokio::test]
async fn the_end_of_a_long_text_is_found_by_its_meaning_and_by_a_rare_word() {
    let filler = "The committee met and the minutes were approved without changes. ".repeat(25);
    let end = "Our dog was sick all night, so we took him to the vet. She said that he has a fever \
        and an upset stomach, and gave him pills. He may not go for walks until he is well.";
    let long = format!("{filler} See ZX4412. {end}");
    let dir = tempdir().unwrap();
    let index =
        embedded_index(dir.path(), &[&TEXTS[..], &[&filler, &long, "See ZX4413."]].concat()).await;
    assert_eq!(found(&index, "ill puppy")[0], 6);
    assert!(found(&index, "zx4412")[..2].contains(&6));
}

#[tokio::test]
async fn odd_queries_and_texts_have_finite_scores() {
    let odd = [
        "",
        " ",
        "???",
        "the of and",
        "我喜欢喝绿茶",
        "🍵\u{200d}\0",
        "[CLS] [SEP]",
        &"é".repeat(4000),
    ];
    let dir = tempdir().unwrap();
    let index = embedded_index(dir.path(), &odd).await;
    for query in odd {
        assert!(index.search(query, u64::MAX).unwrap().all(|hit| hit.score.is_finite()), "{query}");
    }
    assert_eq!(found(&index, "绿茶")[0], 5);
}
