//! A node among the members that keep one ledger: a leader, and followers that may take its place.
//!
//! There is no consensus here. A member leads once JetStream has stored its `ledger.leader` entry
//! right behind the last one that it read, and whoever led before can then store nothing more.
//! `docs/cluster.md` has the table of what follows each failure.

mod beat;
mod claim;
mod commits;
mod cursor;
mod fill;
mod follower;
mod following;
mod group;
mod heartbeat;
mod holders;
mod label;
mod leading;
mod lease;
mod promotion;
mod replicas;
mod replicator;
mod roster;
mod saved;
mod status;
mod sweep;
mod switch;
mod terms;

pub use roster::LEASE;
pub use terms::epoch;

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use deedlog_audit::erasure::Erasure;
use deedlog_chain::VerifierKey;
use deedlog_client::Client;
use deedlog_command::SharedLedger;
use deedlog_config::Ack;
use deedlog_nats::Progress;
use deedlog_nats::broker::{Broker, Fault};
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::{sleep, timeout};

use self::beat::Role;
use self::commits::Commits;
use self::promotion::Promotion;
use self::roster::{BEAT_EVERY, Roster};
use self::saved::SavedMember;
use self::sweep::Sweep;

/// How long a start waits to learn who leads, and then to be level with it, and a shutdown to say its last word.
const SETTLE_WAIT: Duration = Duration::from_secs(5);
const LEVEL_WAIT: Duration = Duration::from_secs(1);
const LAST_CALL: Duration = Duration::from_secs(2);

/// Gives a client of the member at a URL.
pub type Connect = Box<dyn Fn(&str) -> Result<Client, String> + Send + Sync>;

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
    commits: Commits,
    began_alone: bool,
    process: u32,
    pass: u64,
    roster: Mutex<Roster>,
    /// What its file holds.
    written: Mutex<Option<SavedMember>>,
    beat_now: Notify,
    /// Whether neither the stream nor a member gives the entry that it needs next.
    is_stuck: AtomicBool,
    sweep: Mutex<Sweep>,
    /// The relay's.
    progress: watch::Sender<Progress>,
    /// Why it does not follow, or does not commit.
    problem: Mutex<Option<String>>,
    broker_warnings: Mutex<Vec<String>>,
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
        let mut saved = SavedMember::read(&joining.file)?;
        saved.joined |= !joining.follow.is_empty();
        let (promotions, requests) = mpsc::channel(1);
        let member = Self {
            commits: Commits::new(&broker),
            began_alone: ledger.leads(),
            process: rand::random(),
            pass: rand::random(),
            written: Mutex::default(),
            beat_now: Notify::new(),
            is_stuck: AtomicBool::new(false),
            sweep: Mutex::default(),
            problem: Mutex::default(),
            broker_warnings: Mutex::default(),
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
            member.save()?;
        }
        if member.began_alone {
            member.begin_sweeping().map_err(io::Error::other)?;
        }
        Ok(Arc::new(member))
    }

    /// Leads or follows, until it is dropped.
    pub async fn run(self: Arc<Self>) {
        let beating = Arc::clone(&self);
        // A task of its own, so that no work of a leader's delays its lease.
        let _beating = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(async move {
            tokio::join!(beating.keep_beating(), beating.keep_checking_brokers())
        }));
        let requests = &mut *self.requests.lock().await;
        loop {
            if self.ledger.leads() {
                let why = self.lead(requests).await;
                self.ledger.follow();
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

    /// Waits a moment for this member to lead, or to be level with the one that does.
    pub async fn settle(&self) {
        let wait_for = async |is_so: &(dyn Fn() -> bool + Sync)| {
            while !is_so() && self.alarm().is_none() {
                sleep(BEAT_EVERY / 10).await;
            }
        };
        let has_leader = || self.ledger.leads() || self.roster.lock().leader_since(0).is_some();
        let is_level = || self.trusted_until().is_none_or(|until| until > Instant::now());
        if timeout(SETTLE_WAIT, wait_for(&has_leader)).await.is_ok() {
            let _ = timeout(LEVEL_WAIT, wait_for(&is_level)).await;
        }
    }

    /// Gives the streams a moment to take all that is synced. Call it while the member still runs.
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
            // The first carries the last checkpoint, which the followers take up in the meantime.
            self.send_beat(Role::Leader).await?;
            sleep(2 * BEAT_EVERY).await;
            self.send_beat(Role::Resigned).await?;
            Ok::<_, Fault>(())
        };
        if self.ledger.leads() && !self.roster.lock().peers.is_empty() {
            let _ = timeout(LAST_CALL, last_words).await;
        }
    }

    /// The fork that this member stopped at.
    pub fn alarm(&self) -> Option<String> {
        self.alarm.get().cloned()
    }

    /// Whether its next term is one whose appends wait for JetStream.
    fn replicates(&self) -> bool {
        let chosen = self.broker.settings().ack;
        chosen.map_or_else(|| self.ledger.is_replicating(), |ack| ack == Ack::Replicated)
    }

    fn is_in_cluster(&self) -> bool {
        !self.began_alone || !self.ledger.leads() || !self.roster.lock().peers.is_empty()
    }
}

async fn answer_all(
    promotions: &mut mpsc::Receiver<Promotion>,
    answer: Result<(), String>,
) -> Infallible {
    while let Some(request) = promotions.recv().await {
        let _ = request.answer.send(answer.clone());
    }
    std::future::pending().await
}
