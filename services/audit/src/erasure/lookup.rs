//! Which entries the recorded erasures name, whether those are carried out or still owed.

use std::collections::HashSet;

use deedlog_chain::kinds::Erased;
use deedlog_chain::{Seq, facts};
use deedlog_command::Error;
use deedlog_events::Facts;
use deedlog_events::call::{self, CallAbandoned, CallType, IntentDecided, ToolCompleted};
use deedlog_events::import::ActivityImported;
use deedlog_store::{Detail, Ledger, NewEvent, Reader};

/// The places in `events` of those that bring content to a call that has already ended, or been erased.
pub fn late_outcomes(ledger: &Reader, events: &[NewEvent]) -> Result<Vec<usize>, Error> {
    // A first decision expects an empty stream, and a second has no content.
    let follows = |(_, event): &(usize, &NewEvent)| {
        event.expected_seq != Some(Seq(0))
            && call::id_of(&event.stream).is_some()
            && event.content.is_some()
    };
    let mut following = Vec::from_iter(events.iter().enumerate().filter(follows));
    if following.len() > 1 {
        let begun =
            ledger.begun_streams(following.iter().map(|(_, event)| &*event.stream).collect())?;
        let begun: HashSet<&str> = begun.into_iter().collect();
        following.retain(|(_, event)| begun.contains(&*event.stream));
    }
    let mut late = Vec::new();
    for (index, event) in following {
        let seqs = ledger.stream(&event.stream, Seq(1), usize::MAX)?;
        if has_ended(ledger, &seqs)? || is_any_erased(ledger, &seqs)? {
            late.push(index);
        }
    }
    Ok(late)
}

/// Whether an erasure, carried out or still owed, names an entry of a call's stream.
pub fn was_call_erased(ledger: &Reader, stream: &str) -> Result<bool, Error> {
    is_any_erased(ledger, &ledger.stream(stream, Seq(1), usize::MAX)?)
}

fn is_any_erased(ledger: &Reader, seqs: &[Seq]) -> Result<bool, Error> {
    let Some(first) = seqs.first() else { return Ok(false) };
    Ok(names_any(&erasures_after(ledger, *first)?, seqs))
}

/// The erasures that were recorded after entry `seq`, each with its own seq.
pub fn erasures_after(ledger: &Reader, seq: Seq) -> Result<Vec<(Seq, Erased)>, Error> {
    let from = Seq(seq.0.saturating_add(1));
    read(ledger, ledger.stream(Erased::STREAM, from, usize::MAX)?)
}

/// The last erasure that was recorded after entry `seq`, or else `seq`.
pub fn last_erasure(ledger: &Reader, seq: Seq) -> Result<Seq, Error> {
    Ok(ledger.stream(Erased::STREAM, seq.next(), usize::MAX)?.pop().unwrap_or(seq))
}

fn has_ended(ledger: &Reader, seqs: &[Seq]) -> Result<bool, Error> {
    for &seq in seqs {
        let kind = ledger.get(seq, Detail::Facts)?.record.kind;
        if [CallAbandoned::KIND, ToolCompleted::KIND, ActivityImported::KIND]
            .contains(&kind.as_str())
        {
            return Ok(true);
        }
    }
    Ok(false)
}
/// Whether one of these erasures takes the call's stored result with it. That of a built-in
/// tool quotes other calls, so any later erasure does.
pub fn is_result_erased(
    ledger: &Reader,
    call_id: &str,
    erasures: &[(Seq, Erased)],
) -> Result<bool, Error> {
    let seqs = ledger.stream(&call::stream(call_id), Seq(1), usize::MAX)?;
    let (Some(&first), Some((last_erasure, _))) = (seqs.first(), erasures.last()) else {
        return Ok(false);
    };
    let decided = IntentDecided::of(&ledger.get(first, Detail::Facts)?.record);
    if decided.is_some_and(|decided| decided.call_type == CallType::InternalToolCall) {
        return Ok(*last_erasure > first);
    }
    Ok(names_any(erasures, &seqs))
}

/// The erasures that are not yet carried out, with their seqs.
pub(super) fn owed(ledger: &Ledger) -> Result<Vec<(Seq, Erased)>, Error> {
    read(ledger.reader(), ledger.owed_erasures()?)
}

fn read(ledger: &Reader, seqs: Vec<Seq>) -> Result<Vec<(Seq, Erased)>, Error> {
    let mut erasures = Vec::new();
    for seq in seqs {
        let entry = ledger.get(seq, Detail::Facts)?;
        erasures.extend(facts::decode(&entry.record.facts).ok().map(|erased| (seq, erased)));
    }
    Ok(erasures)
}

fn names_any(erasures: &[(Seq, Erased)], seqs: &[Seq]) -> bool {
    erasures.iter().any(|(_, erased)| seqs.iter().any(|seq| erased.seqs.contains(*seq)))
}
