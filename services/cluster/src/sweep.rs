//! Carries erasures to the content stream.

use crate::terms;
use std::convert::Infallible;
use std::time::Duration;

use deedlog_chain::kinds::Erased;
use deedlog_chain::{SeqSet, facts};
use deedlog_store::Detail;
use futures::TryStreamExt;
use tokio::time::sleep;

use crate::Member;
use crate::contents::{ContentLocation, Contents};
use crate::cursor::{Cursor, delete};
use deedlog_nats::broker::{Fault, raft_log_filler};
use deedlog_nats::events::Label;

const LOOK_EVERY: Duration = Duration::from_millis(100);
const RETRY_EVERY: Duration = Duration::from_secs(1);
const FILLER: &str = "filler";

impl Member {
    /// A leader takes up the erasures that the last one left unfinished.
    pub(crate) async fn keep_sweeping(&self, epoch: u64) -> Infallible {
        let mut failing = false;
        loop {
            let swept = self.sweep(epoch).await;
            if let (Err(fault), false) = (&swept, failing) {
                tracing::warn!(%fault, "erased content is still in JetStream; trying again");
            }
            failing = swept.is_err();
            sleep(if failing { RETRY_EVERY } else { LOOK_EVERY }).await;
        }
    }

    /// Deletes every copy of the content that new erasures name. With it goes the content of entries
    /// that a deposed leader never committed, which no erasure could name.
    async fn sweep(&self, epoch: u64) -> Result<(), Fault> {
        let ledger = self.ledger.reader();
        let swept = self.roster.lock().saved.swept;
        let erasures = ledger.stream(Erased::STREAM, swept.next(), usize::MAX)?;
        let Some(&through) = erasures.last() else { return Ok(()) };
        let mut erased: Vec<SeqSet> = Vec::new();
        for seq in erasures {
            erased
                .push(facts::decode::<Erased>(&ledger.get(seq, Detail::Facts)?.record.facts)?.seqs);
        }
        let terms = terms::terms(&self.ledger)?;
        let contents = Contents::open(&self.broker, &self.broker.connect().await?).await?;
        let shelves = contents.stream.info_with_subjects(contents.subjects.content(">")).await?;
        for (subject, count) in shelves.try_collect::<Vec<_>>().await? {
            let Ok(location) = subject.parse::<ContentLocation>() else { continue };
            let (first, last) = location.span();
            let outlasts_its_term =
                terms.iter().any(|(start, term)| term.epoch > location.epoch && *start <= last);
            let mut ranges = erased.iter().flat_map(SeqSet::ranges);
            if !outlasts_its_term && !ranges.any(|(from, to)| *from <= last && *to >= first) {
                continue;
            }
            let is_doomed = |chunk: &Label| {
                erased.iter().any(|seqs| seqs.contains(chunk.seq))
                    || location.epoch < epoch && !chunk.is_in(ledger)
            };
            let chunks = list(&contents, subject, count).await?;
            delete(
                &contents.stream,
                chunks.into_iter().filter(is_doomed).map(|chunk| chunk.sequence).collect(),
            )
            .await?;
        }
        if contents.stream.cached_info().config.num_replicas > 1 {
            crowd_out_of_raft_log(&contents).await?;
        }
        self.roster.lock().saved.swept = through;
        self.erasure.copies_erased_through(Some(through));
        Ok(())
    }
}

async fn crowd_out_of_raft_log(contents: &Contents) -> Result<(), Fault> {
    let subject = contents.subjects.content(FILLER);
    for filler in raft_log_filler(contents.chunk_bytes()) {
        let stored = contents.context.publish(subject.clone(), filler).await?.await?;
        delete(&contents.stream, vec![stored.sequence]).await?;
    }
    Ok(())
}

/// At least the first `count` chunks on a subject.
async fn list(contents: &Contents, subject: String, count: usize) -> Result<Vec<Label>, Fault> {
    let mut cursor = Cursor::of_headers(&contents.context, &contents.stream, subject).await?;
    let mut chunks = Vec::with_capacity(count);
    while chunks.len() < count {
        let page = cursor.page().await?;
        if page.is_empty() {
            return Err("the stream does not deliver".into());
        }
        chunks.extend(page.iter().map(|chunk| Label::of(chunk.sequence, &chunk.headers)));
    }
    Ok(chunks)
}
