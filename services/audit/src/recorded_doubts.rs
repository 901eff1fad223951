//! The doubts that are on record, and not yet confirmed.

use std::collections::BTreeSet;

use deedlog_chain::Seq;
use deedlog_events::Facts;
use deedlog_events::recovery::{self, ClockJumped, Confirmed, Doubt, RestoreInDoubt};
use deedlog_store::{Detail, ReadError, Reader};

pub(crate) fn standing(ledger: &Reader) -> Result<BTreeSet<Doubt>, ReadError> {
    let mut doubts = BTreeSet::new();
    for seq in ledger.stream(recovery::STREAM, Seq(1), usize::MAX)? {
        let record = ledger.get(seq, Detail::Facts)?.record;
        if let Some(Confirmed { doubt }) = Confirmed::of(&record) {
            doubts.remove(&doubt);
        } else if record.kind == RestoreInDoubt::KIND {
            doubts.insert(Doubt::Restore);
        } else if record.kind == ClockJumped::KIND {
            doubts.insert(Doubt::Clock);
        }
    }
    Ok(doubts)
}
