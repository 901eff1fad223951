//! The holder of the key can sign another history. A checkpoint kept elsewhere catches that.

use deedlog_chain::{Checkpoint, Seq, Trust};

use crate::history::{History, assert_fails, key, trusting};

fn extending(earlier: Checkpoint) -> Trust {
    Trust { earlier: Some(earlier), ..trusting(1) }
}

#[test]
fn a_history_extends_each_of_its_checkpoints_across_a_rotation() {
    let mut history = History::of(0);
    let mut saved = vec![history.checkpoint()];
    for step in 1..=6 {
        if step == 3 {
            history.rotate(key(2))
        } else {
            history.note("more")
        }
        saved.push(history.checkpoint());
    }
    for earlier in saved {
        assert_eq!(history.verify(extending(earlier)).unwrap().entries, 6);
    }
}

#[test]
fn a_rollback_is_caught() {
    for size in [0, 3, 4] {
        History::of(size).verify(trusting(1)).unwrap();
        let trust = extending(History::of(5).checkpoint());
        assert_fails(History::of(size).verify(trust), Some(size + 1), "rolled back");
    }
}

#[test]
fn a_fork_signed_with_the_right_key_is_caught() {
    let mut fork = History::of(4);
    for _ in 0..2 {
        fork.note("rewritten");
        fork.verify(trusting(1)).unwrap();
        assert_fails(fork.verify(extending(History::of(5).checkpoint())), None, "a fork");
    }
}

#[test]
fn another_ledgers_checkpoint_is_refused() {
    let history = History::of(3);
    let foreign = Checkpoint::sign(&key(2), Seq(2), history.root(2));
    assert_fails(
        history.verify(extending(foreign)),
        None,
        "the saved checkpoint: it is not signed",
    );
}

#[test]
fn a_checkpoint_survives_an_editor() {
    let checkpoint = History::of(3).checkpoint();
    for line_end in ["\r\n", "  \n"] {
        let edited = checkpoint.to_string().replace('\n', line_end);
        assert_eq!(edited.trim_end().parse::<Checkpoint>().unwrap(), checkpoint);
    }
}
