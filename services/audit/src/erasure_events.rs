//! The `ledger.erased` events of one erasure.

use deedlog_chain::kinds::Erased;
use deedlog_chain::{Seq, SeqSet, facts};
use deedlog_events::encode_content;
use deedlog_events::hold::ReasonContent;
use deedlog_store::NewEvent;

/// So that an event's facts stay within their limit.
const RANGES_PER_EVENT: usize = 800;

pub(crate) fn erasure_events(seqs: &SeqSet, reason: Option<&ReasonContent>) -> Vec<NewEvent> {
    let event = |ranges: &[(Seq, Seq)]| {
        let seqs = ranges.to_vec().try_into().expect("they come from a set");
        erasure_event(seqs, reason)
    };
    seqs.ranges().chunks(RANGES_PER_EVENT).map(event).collect()
}

/// For one that takes only stored files which no entry needs.
pub(crate) fn erasure_of_no_entry(reason: Option<&ReasonContent>) -> NewEvent {
    erasure_event(SeqSet::default(), reason)
}

fn erasure_event(seqs: SeqSet, reason: Option<&ReasonContent>) -> NewEvent {
    NewEvent {
        kind: Erased::KIND.into(),
        stream: Erased::STREAM.into(),
        facts: facts::encode(&Erased { seqs }).into(),
        content: reason.map(encode_content),
        ..NewEvent::default()
    }
}
