//! What a node cannot judge for itself, and waits for its owner to confirm: that a restore lacks no
//! order, and that a clock which leapt ahead is right. While a doubt stands, retention erases nothing.

mod jumps;

use crate::recorded_doubts;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use deedlog_access::keys::Keys;
use deedlog_command::{Blocking, Caller, Error, SharedLedger, new_event, require};
use deedlog_events::identity::Principal;
use deedlog_events::recovery::{self, ClockJumped, Confirmed, Doubt};
use deedlog_events::{clock, time};
use deedlog_policy::access::Action;
use deedlog_proto::{ConfirmRequest, ConfirmResponse};
use deedlog_store::write_atomically;
use tokio::sync::Mutex;

use self::jumps::{Jumps, Note};
use crate::orders::OrderCopies;

const NOTE_EVERY: Duration = Duration::from_secs(60 * 60);

const RETRY_EVERY: Duration = Duration::from_secs(1);

pub struct Doubts {
    ledger: SharedLedger,
    keys: Arc<Keys>,
    orders: Arc<OrderCopies>,
    jumps: Jumps,
    /// Held while a jump is recorded or a doubt is confirmed.
    recording: Mutex<()>,
}

impl Doubts {
    pub fn new(
        ledger: SharedLedger,
        keys: Arc<Keys>,
        orders: Arc<OrderCopies>,
        has_retention: bool,
    ) -> Arc<Self> {
        let jumps = Jumps::find(ledger.dir(), ledger.reader(), has_retention);
        Arc::new(Self { ledger, keys, orders, jumps, recording: Mutex::default() })
    }

    /// The doubts that stand.
    pub fn standing(&self) -> Result<BTreeSet<Doubt>, Error> {
        // Read first, so that a jump which is being recorded is not missed.
        let unrecorded = self.jumps.unrecorded();
        let mut doubts = recorded_doubts::standing(self.ledger.reader())?;
        doubts.extend(unrecorded.map(|_| Doubt::Clock));
        Ok(doubts)
    }

    /// A jump of the system clock that the node is not following.
    pub fn ignored_jump(&self) -> Option<ClockJumped> {
        jumps::ignored(clock::Reading::now())
    }

    /// Whether nothing is in doubt. A confirmation that is under way is waited for.
    pub(crate) async fn are_settled(&self) -> bool {
        let _recording_guard = self.recording.lock().await;
        self.standing().is_ok_and(|doubts| doubts.is_empty())
    }

    /// Records the owner's word that all is well, and says whether there was any doubt. For the
    /// clock, the node also takes the system's time if that has leapt ahead.
    pub async fn confirm(
        self: &Arc<Self>,
        caller: &Caller,
        request: ConfirmRequest,
    ) -> Result<ConfirmResponse, Error> {
        let doubt: Doubt = Error::parse("what", &request.what)?;
        require(caller, Action::Administer)?;
        self.ledger.require_leader()?;
        let _recording_guard = self.recording.lock().await;
        self.record_jump().await?;
        let reading = clock::Reading::now();
        let jump = jumps::ignored(reading).filter(|_| doubt == Doubt::Clock);
        if jump.is_none() && !self.standing()?.contains(&doubt) {
            return Ok(ConfirmResponse { confirmed: false });
        }
        let mut events = Vec::from_iter(jump.map(|jump| new_event(recovery::STREAM, &jump)));
        events.push(new_event(recovery::STREAM, &Confirmed { doubt }));
        self.ledger.append(&caller.name, events).await?;
        if jump.is_some() {
            clock::adopt(reading);
            self.note_time().await;
        }
        self.keys.fill_keyring().await?;
        self.orders.update().await?;
        Ok(ConfirmResponse { confirmed: true })
    }

    pub async fn keep_noting_time(self: Arc<Self>) {
        loop {
            let is_recorded = self.jumps.unrecorded().is_none();
            tokio::time::sleep(if is_recorded { NOTE_EVERY } else { RETRY_EVERY }).await;
            self.settle_time().await;
        }
    }

    /// Records the jump that was found at the start, if any, and then notes the time.
    pub async fn settle_time(self: &Arc<Self>) {
        let _recording_guard = self.recording.lock().await;
        if self.record_jump().await.is_ok() {
            self.note_time().await;
        }
    }

    /// The caller holds `recording`.
    async fn record_jump(&self) -> Result<(), Error> {
        let Some(jump) = self.jumps.unrecorded() else { return Ok(()) };
        self.ledger.require_leader()?;
        self.ledger.append(Principal::NODE, vec![new_event(recovery::STREAM, &jump)]).await?;
        *self.jumps.unrecorded.lock() = None;
        let from = time::format(jump.from);
        let to = time::format(jump.to);
        tracing::warn!(from, to, "the clock jumped; retention waits for `deedlog confirm clock`");
        Ok(())
    }

    /// A failure costs at most one needless confirmation.
    async fn note_time(self: &Arc<Self>) {
        let noted = self.blocking(|this| {
            let json = serde_json::json!(Note::now()).to_string();
            write_atomically(&this.jumps.path, json.as_bytes())
                .map_err(|error| Error::Failed(error.to_string()))
        });
        if let Err(error) = noted.await {
            tracing::warn!(%error, "cannot note the time in the data directory");
        }
    }
}
