//! The terms of a ledger's leaders, as its `ledger.leader` entries record them.

use deedlog_chain::Seq;
use deedlog_command::new_event;
use deedlog_events::Facts;
use deedlog_events::identity::Principal;
use deedlog_events::leader::{self, Leader, is_claim};
use deedlog_store::{Detail, Ledger, OpenError, ReadError, Reader};

/// The last term that is committed, and the seq that it begins at.
pub(crate) fn term(ledger: &Ledger) -> Result<Option<(Seq, Leader)>, ReadError> {
    let Some(seq) = ledger.reader().stream(leader::STREAM, Seq(1), usize::MAX)?.pop() else {
        return Ok(None);
    };
    Ok(term_at(ledger.reader(), seq)?.map(|term| (seq, term)))
}

/// Every term that is committed, with the seq that it begins at.
pub(crate) fn terms(ledger: &Ledger) -> Result<Vec<(Seq, Leader)>, ReadError> {
    let starts = ledger.reader().stream(leader::STREAM, Seq(1), usize::MAX)?;
    let term = |seq| Ok(term_at(ledger.reader(), seq)?.map(|term| (seq, term)));
    starts.into_iter().filter_map(|seq| term(seq).transpose()).collect()
}

/// The last entry that this node may have acknowledged: a claim that failed does not count.
pub(crate) fn reach(ledger: &Ledger) -> Result<Seq, ReadError> {
    let marks = ledger.marks();
    let synced = ledger.synced_reader();
    let mut seq = marks.synced;
    while seq > marks.committed && is_claim(&synced.get(seq, Detail::Facts)?.record.kind) {
        seq = seq.previous();
    }
    Ok(seq)
}

/// Appends the entry that begins `term`, unless an earlier attempt left it waiting, and gives its
/// seq. The node may lead once that is committed.
pub(crate) async fn claim(
    ledger: &Ledger,
    term: &Leader,
    new_origin: bool,
) -> Result<Seq, OpenError> {
    let marks = ledger.marks();
    if marks.synced > marks.committed
        && !new_origin
        && term_at(&ledger.synced_reader(), marks.synced)?.as_ref() == Some(term)
    {
        return Ok(marks.synced);
    }
    let event = new_event(leader::STREAM, term);
    ledger.claim(Principal::NODE, event, new_origin).await
}

fn term_at(ledger: &Reader, seq: Seq) -> Result<Option<Leader>, ReadError> {
    Ok(Leader::of(&ledger.get(seq, Detail::Facts)?.record))
}

/// The epoch of the last term that is committed, or 0.
pub fn epoch(ledger: &Ledger) -> Result<u64, ReadError> {
    Ok(term(ledger)?.map_or(0, |(_, term)| term.epoch))
}
