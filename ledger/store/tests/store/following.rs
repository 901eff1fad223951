use deedlog_chain::{Checkpoint, Content, Hash, Seq, SigningKey};
use deedlog_store::{AppendError, CopyError, Detail, Ledger, Options, Stored};

use crate::support::*;

/// A follower of `leader`, with the signing key that is kept in `home`.
fn follower(scratch: &Scratch, leader: &Ledger, home: &Scratch) -> Ledger {
    let signing_key = Some(home.path("signing.key"));
    let options = Options { signing_key, ..Options::default() };
    Ledger::open_member(&scratch.dir, options, Some(leader.first_key())).unwrap()
}

fn entries(ledger: &Ledger) -> Vec<Stored> {
    ledger.reader().scan(Seq(1), Detail::Content).map(Result::unwrap).collect()
}

#[tokio::test]
async fn a_copy_has_the_same_root_and_ids_and_signs_only_once_it_leads() {
    let home = Scratch::holding(70).await;
    let scratch = Scratch::new();
    let leader = home.open();
    let copy = follower(&scratch, &leader, &home);
    copy.copy(&entries(&leader)[..40]).await.unwrap();
    copy.copy(&entries(&leader)).await.unwrap();
    assert!(!copy.checkpoint().unwrap().is_signed());
    assert!(matches!(copy.append(ACTOR, notes(71..=71)).await, Err(AppendError::Follower(None))));
    drop(copy);

    let copy = follower(&scratch, &leader, &home);
    assert_eq!(entries(&copy), entries(&leader));
    copy.lead().unwrap();
    assert_eq!(copy.checkpoint().unwrap(), leader.checkpoint().unwrap());
    assert_eq!(seqs(&append(&copy, notes(7..=7)).await), [7]);
}

#[tokio::test]
async fn nothing_is_copied_of_entries_among_which_one_is_wrong() {
    let home = Scratch::holding(3).await;
    let scratch = Scratch::new();
    let leader = home.open();
    let copy = follower(&scratch, &leader, &home);
    let spoil: [fn(&mut Vec<Stored>); 5] = [
        |entries| entries[2].entry.hash = Hash::default(),
        |entries| entries[2].entry.content = entries[1].content.clone(),
        |entries| entries[2].entry.content = Content::Absent,
        |entries| entries[2].ends_batch = false,
        |entries| drop(entries.remove(1)),
    ];
    for spoil in spoil {
        let mut spoiled = entries(&leader);
        spoil(&mut spoiled);
        assert!(matches!(copy.copy(&spoiled).await, Err(CopyError::Fork(_))));
        assert_eq!(copy.marks().synced, Seq(0));
    }
}

#[tokio::test]
async fn a_checkpoint_is_adopted_only_with_the_right_root_and_key() {
    let home = Scratch::holding(3).await;
    let scratch = Scratch::new();
    let leader = home.open();
    let copy = follower(&scratch, &leader, &home);
    copy.copy(&entries(&leader)).await.unwrap();
    let good = leader.checkpoint().unwrap();
    let stranger = SigningKey::generate();
    let key = std::fs::read_to_string(home.path("signing.key")).unwrap().parse().unwrap();
    for (checkpoint, trusted) in [
        (Checkpoint::sign(&key, good.size, Hash::default()), leader.first_key()),
        (Checkpoint::sign(&stranger, good.size, good.root), leader.first_key()),
        (good.clone(), stranger.verifier_key()),
    ] {
        assert!(matches!(copy.adopt(checkpoint, Some(trusted)), Err(CopyError::Fork(_))));
    }
    copy.adopt(good, Some(leader.first_key())).unwrap();
    assert_eq!(scratch.verified_entries(), 3);
}

#[tokio::test]
async fn a_deposed_leaders_waiting_append_fails_and_its_entry_gives_way() {
    let home = Scratch::holding(2).await;
    let scratch = Scratch::new();
    let next = home.open();
    let deposed = follower(&scratch, &next, &home);
    deposed.copy(&entries(&next)).await.unwrap();
    deposed.lead().unwrap();
    let waiting = deposed.submit(ACTOR, vec![term(true), note("unacknowledged")]).await.unwrap();
    deposed.synced_reader().wait_for(Seq(4)).await;
    deposed.follow();
    assert!(matches!(waiting.committed().await, Err(AppendError::Follower(None))));

    append(&next, notes(3..=4)).await;
    assert!(matches!(deposed.copy(&entries(&next)).await, Err(CopyError::Diverged)));
    deposed.cut_back().await.unwrap();
    deposed.copy(&entries(&next)).await.unwrap();
    assert_eq!(entries(&deposed), entries(&next));
    assert!(!deposed.is_replicating());
}

#[tokio::test]
async fn a_copy_knows_of_an_erasure_that_it_has_not_reached() {
    let home = Scratch::holding(2).await;
    let scratch = Scratch::new();
    let leader = home.open();
    let copy = follower(&scratch, &leader, &home);
    let mut entries = entries(&leader);
    entries[0].entry.content = Content::Erased { by: Seq(2) };
    copy.copy(&entries[..1]).await.unwrap();
    assert_eq!(copy.awaited_erasure().unwrap(), Some(Seq(2)));
    copy.copy(&entries).await.unwrap();
    assert_eq!(copy.awaited_erasure().unwrap(), None);
}
