//! Takes from the other members, over gRPC, what the stream of commits lacks.

use std::time::Duration;

use deedlog_chain::{Content, Seq};
use deedlog_client::Client;
use deedlog_nats::broker::Fault;
use deedlog_proto::{ReadRequest, StatusRequest, SubscribeRequest};
use deedlog_store::{CopyError, Stored};
use futures::StreamExt;
use tokio::time::{sleep, timeout};

use crate::Member;
use crate::beat::Role;
use crate::group::stored;
use crate::roster::BEAT_EVERY;

const PAGE_ENTRIES: u32 = 1000;
const ANSWER_WAIT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Leader,
    /// A leader that was replaced may hold entries that link well, and are lost to the ledger.
    IfSoundIn {
        epoch: u64,
    },
}

/// Neither the stream nor a member gave what comes next. Only a promotion goes on without it.
#[derive(Debug, thiserror::Error)]
#[error("this member lacks entry {0}, and {1}")]
pub(crate) struct Unfilled(Seq, String);

impl Member {
    /// Copies at least through entry `last`, from any member that has committed it.
    pub(crate) async fn fill(&self, last: Seq) -> Result<(), Fault> {
        while !self.roster.lock().knows_who_leads() {
            sleep(BEAT_EVERY / 10).await;
        }
        let mut first_problem = None;
        for (url, source) in self.sources()? {
            match self.fill_from(&url, source, last).await {
                Ok(()) => return Ok(()),
                // Any other may be the one that is on a fork.
                Err(fork) if source == Source::Leader && is_fork(&fork) => return Err(fork),
                Err(fault) => {
                    first_problem.get_or_insert(format!("{url} does not give it: {fault}"))
                }
            };
        }
        let why = first_problem.unwrap_or_else(|| "no member can be asked".into());
        Err(Unfilled(self.ledger.reader().head().next(), why).into())
    }

    /// Where appends are not replicated: waits a moment for the leader's next entry, and copies on.
    pub(crate) async fn fill_next(&self) -> Result<(), Fault> {
        let next = self.ledger.reader().head().next();
        let has_more = async {
            let (url, _) = self.sources().ok()?.into_iter().next()?;
            let request = SubscribeRequest { from_seq: next.0, omit_content: true };
            self.client(&url).ok()?.subscribe(request).await.ok()?.next().await?.ok()
        };
        // A fault here is left for the fill to meet, once a heartbeat shows that it matters.
        tokio::select! {
            Some(_) = has_more => self.fill(next).await,
            () = sleep(BEAT_EVERY) => Ok(()),
        }
    }

    fn client(&self, url: &str) -> Result<Client, Fault> {
        let known = self.clients.lock().get(url).cloned();
        let client = known.map_or_else(|| (self.joining.connect)(url), Ok)?;
        self.clients.lock().insert(url.to_owned(), client.clone());
        Ok(client.with_member_pass(self.pass))
    }

    /// The URLs to ask, the best first.
    fn sources(&self) -> Result<Vec<(String, Source)>, Fault> {
        let own = self.beat()?;
        let roster = self.roster.lock();
        let leader = roster.leader(&own);
        let epoch = leader.unwrap_or(&own).epoch;
        let ahead =
            roster.present().filter(|beat| beat.role == Role::Follower && beat.is_ahead_of(&own));
        let others = ahead.filter_map(|beat| beat.url.as_ref()).chain(&self.joining.follow);
        let mut sources =
            Vec::from_iter(leader.and_then(|beat| Some((beat.url.clone()?, Source::Leader))));
        for url in others {
            if sources.iter().all(|(known, _)| known != url) {
                sources.push((url.clone(), Source::IfSoundIn { epoch }));
            }
        }
        Ok(sources)
    }

    async fn fill_from(&self, url: &str, source: Source, last: Seq) -> Result<(), Fault> {
        let client = self.client(url)?;
        if let Source::IfSoundIn { epoch } = source {
            let status = answer(client.status(StatusRequest {})).await?;
            if status.failure.is_some() || status.cluster.unwrap_or_default().epoch < epoch {
                return Err("it is not following the present leader".into());
            }
        }
        let mut entries: Vec<Stored> = Vec::new();
        while let head = self.ledger.reader().head()
            && head < last
        {
            let from_seq = entries.last().map_or(head, |last| last.record.seq).next().0;
            let page = client.read(ReadRequest {
                from_seq,
                limit: PAGE_ENTRIES,
                ..ReadRequest::default()
            });
            let page = answer(page).await?.entries;
            if page.first().is_none_or(|first| first.seq != from_seq) {
                return Err("it does not have it".into());
            }
            for entry in page {
                let entry = stored(entry)?;
                if entry.record.commitment.is_some() && entry.content == Content::Absent {
                    return Err(
                        "the key in DEEDLOG_KEY may not read content; use an auditor's".into()
                    );
                }
                entries.push(entry);
            }
            let whole = entries.iter().rposition(|entry| entry.ends_batch).map_or(0, |end| end + 1);
            let open_batch = entries.split_off(whole);
            self.copy(&std::mem::replace(&mut entries, open_batch)).await?;
        }
        Ok(())
    }
}

async fn answer<T>(
    request: impl Future<Output = Result<T, deedlog_client::Error>>,
) -> Result<T, Fault> {
    Ok(timeout(ANSWER_WAIT, request).await.map_err(|_| "it does not answer")??)
}

pub(crate) fn is_fork(fault: &Fault) -> bool {
    matches!(fault.downcast_ref(), Some(CopyError::Fork(_)))
}
