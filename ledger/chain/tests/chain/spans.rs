//! However a history is cut into spans, the verdict is that of a verifier which is given each entry.

use deedlog_chain::{Content, ContentRef, Entry, Failure, Hash, Seq, Span, Trust, Verifier, facts};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::history::{History, key, trusting};

/// How many entries passed, and how many of them were erased.
type Verdict = Result<(u64, u64), Failure>;

const FAULTS: u32 = 9;

fn by_entries(history: &History, trust: Trust) -> Verdict {
    let mut verifier = Verifier::new(history.claim(), trust)?;
    history.entries.iter().try_for_each(|entry| verifier.push(entry))?;
    verifier.finish().map(|verified| (verified.entries, verified.erased))
}

fn by_spans(history: &History, trust: Trust, length: usize) -> Verdict {
    let mut verifier = Verifier::new(history.claim(), trust)?;
    let stops = verifier.stops();
    for (range, before) in history.entries.chunks(length).zip((0..).step_by(length)) {
        let mut span = Span::after(Seq(before), history.hash(before));
        for (entry, seq) in range.iter().zip(before + 1..) {
            if stops.contains(&Seq(seq))
                || !span.try_push(&entry.record.bytes, entry.hash, content_of(entry))
            {
                verifier.join(&span)?;
                verifier.push(entry)?;
                span = Span::after(Seq(seq), entry.hash);
            }
        }
        verifier.join(&span)?;
    }
    verifier.finish().map(|verified| (verified.entries, verified.erased))
}

fn content_of(entry: &Entry) -> ContentRef<'_> {
    match &entry.content {
        Content::Absent => ContentRef::Absent,
        Content::Present { salt, bytes } => ContentRef::Present { salt, bytes },
        Content::Erased { by } => ContentRef::Erased { by: *by },
    }
}

/// It has an erasure, a change of key and an earlier checkpoint, and then the fault at entry `at`.
fn history_with(fault: Option<u32>, at: usize) -> (History, Trust) {
    let mut history = History::of(0);
    let mut earlier = None;
    for seq in 1..=70 {
        match seq {
            50 => history.announce_erasure(&[3, 41]),
            60 => history.rotate(key(2)),
            _ if seq == at && fault == Some(0) => {
                history.time_us -= 100;
                history.note("backdated");
            }
            _ => history.note("a note"),
        }
        earlier = earlier.or_else(|| (seq == 21).then(|| history.checkpoint()));
    }
    history.mark_erased(3, 50);
    history.mark_erased(41, 50);
    let entries = &mut history.entries;
    match fault {
        Some(1) => entries[at - 1].hash = Hash([7; 32]),
        Some(2) => {
            entries[at - 1].content = Content::Present { salt: [0; 16], bytes: "other".into() }
        }
        Some(3) => entries[at - 1].content = Content::Absent,
        Some(4) => history.mark_erased(at, 50),
        Some(5) => history.mark_erased(at, at as u64 + 1),
        Some(6) => drop(entries.remove(at - 1)),
        Some(7) => entries.swap(at - 1, at),
        Some(8) => {
            let mut other = History::of(at as u64);
            other.push("custom.note", facts::EMPTY, None);
            earlier = Some(other.checkpoint());
        }
        _ => {}
    }
    (history, Trust { earlier, ..trusting(1) })
}

#[test]
fn an_honest_history_passes_in_spans_of_every_length() {
    let (history, trust) = history_with(None, 0);
    for length in 1..=70 {
        assert_eq!(by_spans(&history, trust.clone(), length), Ok((70, 2)), "{length}");
    }
}

#[test]
fn each_fault_is_named_as_it_is_without_spans() {
    let mut random = StdRng::seed_from_u64(1);
    for round in 0..40 * FAULTS {
        let at = random.random_range(4..40);
        let length = random.random_range(1..24);
        let (history, trust) = history_with(Some(round % FAULTS), at);
        let expected = by_entries(&history, trust.clone());
        assert!(expected.is_err(), "round {round}");
        assert_eq!(by_spans(&history, trust, length), expected, "round {round}");
    }
}

#[test]
fn a_span_that_is_sound_in_itself_must_follow_the_one_before() {
    let honest = History::of(8);
    let mut forged = History::of(3);
    (4..=8).for_each(|_| forged.note("forged"));
    let mut verifier = Verifier::new(honest.claim(), trusting(1)).unwrap();
    honest.entries[..4].iter().try_for_each(|entry| verifier.push(entry)).unwrap();

    let mut span = Span::after(Seq(4), forged.hash(4));
    let entry = &forged.entries[4];
    assert!(span.try_push(&entry.record.bytes, entry.hash, content_of(entry)));
    assert_eq!(verifier.join(&span).unwrap_err().first_bad_seq, Some(Seq(5)));
}
