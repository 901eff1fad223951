//! A node among the members that keep one ledger: a leader, and followers that may take its place.
//!
//! There is no consensus here. A member leads once JetStream has stored its `ledger.leader` entry
//! right behind the last one that it read, and whoever led before can then store nothing more.
//! `docs/cluster.md` has the table of what follows each failure.

mod claim;
mod contents;
mod cursor;
mod fill;
mod follower;
mod following;
mod heartbeat;
mod leading;
mod replicator;
mod roster;
mod sweep;
mod terms;

pub use terms::epoch;

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use deedlog_audit::erasure::Erasure;
use deedlog_chain::VerifierKey;
use deedlog_client::Client;
use deedlog_command::SharedLedger;
use deedlog_config::Ack;
use deedlog_nats::Progress;
use deedlog_nats::broker::{Broker, Fault};
use deedlog_proto::{ClusterStatus, FollowerStatus, RelayStatus};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{sleep, timeout};

use self::roster::{BEAT_EVERY, LEASE, Peer, Role, Roster, SavedMember};

/// How long a start waits to learn who leads, and a shutdown to say its last word.
const SETTLE_WAIT: Duration = Duration::from_secs(5);
const LAST_CALL: Duration = Duration::from_secs(2);

/// Gives a client of the member at a URL.
pub type Connect = Box<dyn Fn(&str) -> Result<Client, String> + Send + Sync>;

/// An operator's request to lead, and the way back for a refusal.
type Promotion = oneshot::Sender<Result<(), String>>;

pub struct Joining {
    /// Where the member keeps its name. It is written once the node is one of several.
    pub file: PathBuf,
    /// Where the others reach its port.
    pub url: Option<String>,
    /// The members that it was told to follow.
    pub follow: Vec<String>,
    /// The key that checkpoints must be signed by, or a successor of.
    pub trusted_key: Option<VerifierKey>,
    pub connect: Connect,
}

/// A node's part on NATS. One that leads alone only relays, until it hears a follower.
pub struct Member {
    ledger: SharedLedger,
    erasure: Arc<Erasure>,
    broker: Broker,
    joining: Joining,
    replicated: bool,
    began_alone: bool,
    process: u32,
    roster: Mutex<Roster>,
    progress: watch::Sender<Progress>,
    /// The fork that it stopped at.
    alarm: OnceLock<String>,
    clients: Mutex<HashMap<String, Client>>,
    promotions: mpsc::Sender<Promotion>,
    requests: tokio::sync::Mutex<mpsc::Receiver<Promotion>>,
}

impl Member {
    /// A node that does not lead yet must have been opened as a member.
    pub fn new(
        ledger: SharedLedger,
        erasure: Arc<Erasure>,
        broker: Broker,
        joining: Joining,
    ) -> io::Result<Arc<Self>> {
        let mut saved = roster::read_saved(&joining.file)?.unwrap_or_else(|| SavedMember {
            member: roster::new_name(),
            joined: false,
            epoch: 0,
            signers: Default::default(),
            swept: Default::default(),
        });
        saved.joined |= !joining.follow.is_empty();
        let (promotions, requests) = mpsc::channel(1);
        let member = Self {
            replicated: matches!(broker.settings().ack, Ack::Replicated),
            began_alone: ledger.leads(),
            process: rand::random(),
            roster: Mutex::new(Roster::new(saved)),
            progress: Progress::connecting(&broker),
            alarm: OnceLock::new(),
            clients: Mutex::default(),
            requests: requests.into(),
            promotions,
            ledger,
            erasure,
            broker,
            joining,
        };
        if member.is_in_cluster() {
            member.save(&mut None)?;
        }
        Ok(Arc::new(member))
    }

    pub fn relay_status(&self) -> RelayStatus {
        let Progress { stream, seq, problem } = self.progress.borrow().clone();
        RelayStatus { stream, seq: seq.0, problem }
    }

    /// Leads or follows, until it is dropped.
    pub async fn run(self: Arc<Self>) {
        let beating = Arc::clone(&self);
        // A task of its own, so that no work of a leader's delays its lease.
        let _beating = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(async move {
            beating.keep_beating().await
        }));
        let requests = &mut *self.requests.lock().await;
        loop {
            if self.ledger.leads() {
                let why = self.lead(requests).await;
                self.ledger.follow();
                self.erasure.copies_erased_through(None);
                self.roster.lock().renew_lease();
                tracing::warn!("no longer leading: {why}");
            } else if let Err(fork) = self.follow(requests).await {
                let alarm =
                    format!("{fork}; this node follows no further. Keep its directory as evidence");
                tracing::error!("ALARM: {alarm}");
                let alarm = self.alarm.get_or_init(|| alarm);
                self.report(None);
                match answer_all(requests, Err(alarm.clone())).await {}
            }
        }
    }

    /// Waits a moment for this member to lead, or to hear who does.
    pub async fn settle(&self) {
        let is_settled = || {
            self.ledger.leads()
                || self.alarm().is_some()
                || self.roster.lock().leader_since(0).is_some()
        };
        let _ = timeout(SETTLE_WAIT, async {
            while !is_settled() {
                sleep(BEAT_EVERY / 10).await;
            }
        })
        .await;
    }

    /// Makes a follower the leader. The error says why not.
    pub async fn promote(&self) -> Result<(), String> {
        let (request, answer) = oneshot::channel();
        let _ = self.promotions.send(request).await;
        answer.await.unwrap_or_else(|_| {
            Err(self.alarm().unwrap_or_else(|| "the node is shutting down".into()))
        })
    }

    /// Gives the stream a moment to take all that is synced. Call it while the member still runs.
    pub async fn drain(&self) {
        let synced = self.ledger.marks().synced;
        let mut progress = self.progress.subscribe();
        if self.ledger.leads() {
            let _ = timeout(LAST_CALL, progress.wait_for(|progress| progress.seq >= synced)).await;
        }
    }

    /// Ends a leader's lease, so that the next need not wait for it. Call it once the node is closed.
    pub async fn resign(&self) {
        let last_words = async {
            let client = self.broker.connect().await?.client();
            let mut beat = self.beat()?;
            // The first carries the last checkpoint, which the followers take up in the meantime.
            self.send(&client, &beat).await?;
            sleep(2 * BEAT_EVERY).await;
            beat.role = Role::Resigned;
            self.send(&client, &beat).await?;
            Ok::<_, Fault>(client.flush().await?)
        };
        if self.ledger.leads() && !self.roster.lock().peers.is_empty() {
            let _ = timeout(LAST_CALL, last_words).await;
        }
    }

    /// The fork that this member stopped at.
    pub fn alarm(&self) -> Option<String> {
        self.alarm.get().cloned()
    }

    /// Its place among the members, unless it is alone; and the others that follow.
    pub fn status(&self) -> (Option<ClusterStatus>, Vec<FollowerStatus>) {
        let Some(own) = self.beat().ok().filter(|_| self.is_in_cluster()) else {
            return (None, Vec::new());
        };
        let roster = self.roster.lock();
        let leader = roster.leader(&own).or(Some(&own).filter(|own| own.role == Role::Leader));
        let follower = |Peer { beat, heard_at, .. }: &Peer| FollowerStatus {
            name: beat.member.to_string(),
            url: beat.url.clone().unwrap_or_default(),
            seq: beat.size.0,
            lag: leader.unwrap_or(&own).size.0.saturating_sub(beat.size.0),
            can_lead: beat.can_lead,
            problem: match heard_at.elapsed() {
                silence if silence > LEASE => {
                    Some(format!("silent for {} seconds", silence.as_secs()))
                }
                _ => beat.problem.clone(),
            },
        };
        let others = roster
            .peers
            .values()
            .filter(|peer| leader.is_none_or(|leader| leader.member != peer.beat.member));
        let cluster = ClusterStatus {
            member: own.member.to_string(),
            ack: if self.replicated { "replicated" } else { "local" }.into(),
            epoch: own.epoch,
            leader: leader.map(|leader| leader.url.clone().unwrap_or_default()),
            can_lead: own.can_lead,
            problem: own.problem.clone(),
        };
        (Some(cluster), others.map(follower).collect())
    }

    /// How many entries this member is behind the leader, where another leads and is heard.
    pub fn lag(&self) -> Option<u64> {
        let own = self.beat().ok().filter(|own| own.role != Role::Leader)?;
        self.roster.lock().leader(&own).map(|leader| leader.size.0.saturating_sub(own.size.0))
    }

    fn is_in_cluster(&self) -> bool {
        !self.began_alone || !self.ledger.leads() || !self.roster.lock().peers.is_empty()
    }

    /// Sets what `status` shows, and logs a problem that is new.
    fn report(&self, problem: Option<String>) {
        let seq = self.ledger.reader().head();
        self.progress.send_modify(|progress| {
            if let Some(problem) = problem.as_ref().filter(|_| problem != progress.problem) {
                tracing::warn!("{problem}");
            }
            progress.seq = seq;
            progress.problem = problem;
        });
    }
}

async fn answer_all(
    promotions: &mut mpsc::Receiver<Promotion>,
    answer: Result<(), String>,
) -> Infallible {
    while let Some(request) = promotions.recv().await {
        let _ = request.send(answer.clone());
    }
    std::future::pending().await
}
