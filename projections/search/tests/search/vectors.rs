//! The file of vectors: kept, mended and cleared.

use std::fs;

use deedlog_search::TextIndex;
use tempfile::tempdir;

use crate::{add, embed, embedded_index, found, reopened};

const TEXTS: [&str; 3] = ["I ride a bicycle", "The soup needs salt", "Taxes are due in April"];

#[tokio::test]
async fn damage_costs_only_the_vectors_from_there_on() {
    let dir = tempdir().unwrap();
    drop(embedded_index(dir.path(), &TEXTS).await);
    assert_eq!(reopened(dir.path()).await.backlog(), 0);
    let file = dir.path().join("vectors");
    let mut bytes = fs::read(&file).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(&file, bytes).unwrap();
    let index = reopened(dir.path()).await;
    assert_eq!((index.unembedded(9), found(&index, "cycling")[0]), (vec![3, 2], 1));
    embed(&index, 2, &TEXTS[1..]).await;
    drop(index);
    assert_eq!(reopened(dir.path()).await.backlog(), 0);
}

#[tokio::test]
async fn a_text_that_is_dropped_while_it_is_embedded_leaves_no_vector() {
    let dir = tempdir().unwrap();
    let index = embedded_index(dir.path(), &TEXTS[..2]).await;
    let before = fs::read(dir.path().join("vectors")).unwrap();
    add(&index, 3, &TEXTS[2..]);
    index.drop_texts(|seq| seq == 3).unwrap();
    embed(&index, 3, &TEXTS[2..]).await;
    assert_eq!((index.backlog(), fs::read(dir.path().join("vectors")).unwrap()), (0, before));
}

#[tokio::test]
async fn a_vector_whose_words_were_lost_in_a_crash_does_not_pass_to_another_text() {
    let dir = tempdir().unwrap();
    let index = embedded_index(dir.path(), &TEXTS[..2]).await;
    add(&index, 3, &TEXTS[2..]);
    embed(&index, 3, &TEXTS[2..]).await;
    drop(index);
    let index = TextIndex::open(dir.path()).unwrap();
    add(&index, 3, &["Another history"]);
    index.use_model(crate::encoder().await).unwrap();
    assert_eq!(index.unembedded(9), [3]);
}
