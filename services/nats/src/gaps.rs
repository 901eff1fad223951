//! Takes out of the stream of entries what should not be at its end.

use deedlog_chain::Seq;
use deedlog_store::Reader;
use futures::{StreamExt, TryStreamExt, stream};

use crate::broker::Fault;
use crate::events::{Events, Label, WINDOW, found};

/// The relay has two pages in flight, behind a message that is known to be in its place.
const IN_DOUBT: u64 = 2 * WINDOW as u64 + 1;
const READS_AT_ONCE: usize = 32;

impl Events {
    /// A stray that takes one message's sequence lets the messages behind that one in. This deletes
    /// such entries, so that they are sent again after the one that they lack.
    pub(crate) async fn delete_after_gap(&self) -> Result<(), Fault> {
        let Some(last) = self.end().await?.last else { return Ok(()) };
        let first = self.stream.cached_info().state.first_sequence;
        let from = last.sequence.saturating_sub(IN_DOUBT).max(first).max(1);
        let reads = stream::iter(from..=last.sequence).map(|sequence| self.label(sequence));
        let labels: Vec<Option<Label>> = reads.buffered(READS_AT_ONCE).try_collect().await?;
        let entries: Vec<Label> = labels.into_iter().flatten().collect();
        let gap = entries.windows(2).position(|pair| pair[1].seq > pair[0].seq.next());
        let Some(before_gap) = gap else { return Ok(()) };
        tracing::warn!(seq = %entries[before_gap].seq.next(), "the stream skips an entry; relaying again from it");
        // The last goes first, so that the gap is still found after a crash.
        for entry in entries[before_gap + 1..].iter().rev() {
            self.stream.delete_message(entry.sequence).await?;
        }
        Ok(())
    }

    /// Deletes the entries at the stream's end, up to `sequence`, that `ledger` does not hold.
    pub async fn delete_lost(&self, ledger: &Reader, sequence: u64) -> Result<(), Fault> {
        let first = self.stream.cached_info().state.first_sequence.max(1);
        for sequence in (first..=sequence).rev() {
            match self.label(sequence).await? {
                Some(entry) if entry.is_in(ledger) => break,
                Some(_) => drop(self.stream.delete_message(sequence).await?),
                None => {}
            }
        }
        Ok(())
    }

    /// None for a stray, and for a message that was deleted.
    async fn label(&self, sequence: u64) -> Result<Option<Label>, Fault> {
        let message = found(self.stream.get_raw_message(sequence).await)?;
        Ok(message.map(|it| Label::of(sequence, &it.headers)).filter(|label| label.seq > Seq(0)))
    }
}
