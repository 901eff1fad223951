//! Records outside words on when a checkpoint existed: authorities' tokens, and witnesses' cosignatures.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::*;
use deedlog_chain::{Checkpoint, Record, Seq};
use deedlog_command::{Blocking, Error, SharedLedger, new_event};
use deedlog_config::TimestampAuthority;
use deedlog_events::evidence::Timestamped;
use deedlog_events::identity::Principal;
use deedlog_events::{Facts, time};
use deedlog_proto::WitnessStatus;
use deedlog_store::Detail;
use deedlog_verify::token::{self, Token};
use deedlog_witness::{Endpoint, PostError};
use futures::future::join_all;

const TIMEOUT: Duration = Duration::from_secs(3);
/// While the ledger grows. A token takes a few kilobytes for ever, and public authorities limit their callers.
const EVERY: Duration = Duration::from_secs(60);
const RETRY_AFTER: Duration = Duration::from_secs(5);

pub struct Timestamps {
    ledger: SharedLedger,
    /// Held for a whole round.
    authorities: tokio::sync::Mutex<Vec<Authority>>,
    statuses: parking_lot::Mutex<Vec<WitnessStatus>>,
    recorded: parking_lot::Mutex<Recorded>,
}

#[derive(Default)]
struct Recorded {
    read_through: Seq,
    /// The largest checkpoint that each authority has stamped. Under no name, that witnesses have cosigned.
    sizes: Vec<(Option<String>, Seq)>,
}

struct Authority {
    name: String,
    endpoint: Result<Endpoint, PostError>,
    /// When it was last asked, and why that failed.
    asked: Option<(Instant, Option<String>)>,
}

impl Timestamps {
    pub fn new(ledger: SharedLedger, configured: &[TimestampAuthority]) -> Arc<Self> {
        let authorities: Vec<Authority> = configured.iter().map(Authority::new).collect();
        let status =
            |it: &Authority| WitnessStatus { name: it.name.clone(), ..WitnessStatus::default() };
        let statuses = parking_lot::Mutex::new(authorities.iter().map(status).collect());
        Arc::new(Self {
            ledger,
            authorities: authorities.into(),
            statuses,
            recorded: Default::default(),
        })
    }

    pub(crate) fn statuses(&self) -> Vec<WitnessStatus> {
        self.statuses.lock().clone()
    }

    /// Has each authority stamp what it has not yet: at once, or else only if it is time for that. Only a leader asks.
    pub(crate) async fn stamp(self: &Arc<Self>, at_once: bool) {
        let mut authorities = self.authorities.lock().await;
        let stamps = authorities.iter_mut().map(async |authority| {
            if self.ledger.leads() && authority.is_due(at_once) {
                let stamped = self.stamp_by(authority).await;
                if stamped != Ok(false) {
                    authority.note(stamped.err());
                }
            }
            let size = self.recorded_size(Some(&authority.name)).unwrap_or_default().0;
            let problem = authority.asked.as_ref().and_then(|(_, problem)| problem.clone());
            WitnessStatus { name: authority.name.clone(), size, problem }
        });
        let statuses = join_all(stamps).await;
        *self.statuses.lock() = statuses;
    }

    /// Records a cosigned checkpoint, once it covers an entry that has waited long enough for that.
    pub(crate) async fn record_cosigned(&self, checkpoint: &Checkpoint) -> Result<(), Error> {
        let is_due = |first: Record| {
            first.seq <= checkpoint.size
                && time::now_us() - first.time_us >= EVERY.as_micros() as i64
        };
        if self.ledger.leads() && self.first_unstamped(None)?.is_some_and(is_due) {
            self.record(checkpoint, None, None).await?;
        }
        Ok(())
    }

    /// False where there was nothing new.
    async fn stamp_by(self: &Arc<Self>, authority: &Authority) -> Result<bool, String> {
        let endpoint = authority.endpoint.as_ref().map_err(ToString::to_string)?;
        if self.first_unstamped(Some(&authority.name)).map_err(|error| error.to_string())?.is_none()
        {
            return Ok(false);
        }
        let checkpoint = self
            .blocking(|this| Ok(this.ledger.checkpoint()?))
            .await
            .map_err(|error| error.to_string())?;
        let note = checkpoint.to_string();
        let posted =
            endpoint.post("application/timestamp-query", token::request(note.as_bytes())).await;
        let (status, reply) = posted.map_err(|error| error.to_string())?;
        if !status.is_success() {
            return Err(format!("it answers with the status {status}"));
        }
        let token = token::token_in(&reply)
            .and_then(|token| Token::check(&token, note.as_bytes()).map(|_| token));
        let token = BASE64_STANDARD
            .encode(token.map_err(|error| format!("its reply is no token: {error}"))?);
        let recorded = self.record(&checkpoint, Some(authority.name.clone()), Some(token)).await;
        recorded.map(|()| true).map_err(|error| format!("its token was not recorded: {error}"))
    }

    async fn record(
        &self,
        checkpoint: &Checkpoint,
        authority: Option<String>,
        token: Option<String>,
    ) -> Result<(), Error> {
        let ledger = self.ledger.reader();
        let size = checkpoint.size;
        // A kept file may be of a history that was since cut back.
        if ledger.head().0.saturating_sub(size.0) >= Timestamped::MAX_DISTANCE
            || ledger.root(size)? != checkpoint.root
        {
            return Err(Error::Stale("the ledger has gone on too far meanwhile".into()));
        }
        let proof = ledger.prove_inclusion(size, size)?.iter().map(ToString::to_string).collect();
        let stamp = Timestamped { checkpoint: checkpoint.to_string(), proof, authority, token };
        self.ledger.append_one(Principal::NODE, new_event(Timestamped::STREAM, &stamp)).await?;
        Ok(())
    }

    fn first_unstamped(&self, authority: Option<&str>) -> Result<Option<Record>, Error> {
        let ledger = self.ledger.reader();
        for seq in self.recorded_size(authority)?.next().0..=ledger.head().0 {
            let record = ledger.get(Seq(seq), Detail::Facts)?.record;
            if record.kind != Timestamped::KIND {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }

    fn recorded_size(&self, authority: Option<&str>) -> Result<Seq, Error> {
        /// An authority that has none among so many is asked afresh.
        const LATEST_READ: usize = 64;
        let ledger = self.ledger.reader();
        let Recorded { read_through, sizes } = &mut *self.recorded.lock();
        let new = ledger.stream(Timestamped::STREAM, read_through.next(), usize::MAX)?;
        for &seq in &new[new.len().saturating_sub(LATEST_READ)..] {
            if let Some(stamp) = Timestamped::of(&ledger.get(seq, Detail::Facts)?.record)
                && let Ok(checkpoint) = stamp.checkpoint.parse::<Checkpoint>()
            {
                sizes.retain(|(name, _)| *name != stamp.authority);
                sizes.push((stamp.authority, checkpoint.size));
            }
            *read_through = seq;
        }
        Ok(sizes
            .iter()
            .find(|(name, _)| name.as_deref() == authority)
            .map(|(_, size)| *size)
            .unwrap_or_default())
    }
}

impl Authority {
    fn new(configured: &TimestampAuthority) -> Self {
        let url = configured.url();
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let name = format!("{}{port}", url.host_str().unwrap_or_default());
        Self { name, endpoint: Endpoint::new(url.clone(), TIMEOUT), asked: None }
    }

    fn is_due(&self, at_once: bool) -> bool {
        match &self.asked {
            Some((at, Some(_))) => at.elapsed() >= RETRY_AFTER,
            Some((at, None)) => at_once || at.elapsed() >= EVERY,
            None => true,
        }
    }

    fn note(&mut self, problem: Option<String>) {
        let before = self.asked.take().and_then(|(_, problem)| problem);
        if let Some(problem) = problem.as_ref().filter(|_| before != problem) {
            tracing::warn!(authority = self.name, problem, "a timestamp authority does not stamp");
        }
        self.asked = Some((Instant::now(), problem));
    }
}
