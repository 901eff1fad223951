//! Every built-in kind in one enum. Folds match on it without a wildcard, so the compiler names
//! each fold that has yet to say what a new kind means to it.

use deedlog_chain::kinds::{Erased, SignerChanged};
use deedlog_chain::{Entry, Hash, Record, Seq, facts};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::approval::{ApprovalAnswered, ApprovalExpired};
use crate::call::{CallAbandoned, IntentDecided, ToolCompleted};
use crate::catalog::{CatalogApproved, CatalogChanged, CatalogPinned};
use crate::controls::{PolicyPublished, Resumed, Suspended, WebhookDelivered};
use crate::evidence::{Certified, Timestamped};
use crate::facts::Facts;
use crate::files::{FilesChanged, FilesCleared, FilesDropped, FilesRestored};
use crate::hold::{HoldAdded, HoldReleased};
use crate::identity::{HolderReadmitted, KeyCreated, KeyRevoked, SignInsFailed};
use crate::import::ActivityImported;
use crate::leader::{Leader, Retired};
use crate::memory::MemoryEvent;
use crate::recovery::{ClockJumped, Confirmed, RestoreInDoubt};
use crate::rules::RulesDeclared;
use crate::session::{CallClaimed, CallRepeated, HookPaused, RunPrompted, RunStarted};
use crate::undo::{ToolInverse, ToolSnapshot, UndoChecked, UndoFinished, UndoNoted, UndoStarted};

/// An entry's facts, decoded. Encoding it gives the facts again.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Event {
    Call(CallEvent),
    Memory(Box<MemoryEvent>),
    Catalog(CatalogEvent),
    Key(KeyEvent),
    Undo(UndoEvent),
    Run(RunEvent),
    Files(FilesEvent),
    Rules(RulesDeclared),
    Control(ControlEvent),
    Ledger(LedgerEvent),
    /// A `custom.*` kind, one that only the store reads, or one that is newer than this code.
    Other,
    /// A built-in kind whose facts do not decode. A node never appends one.
    Unreadable,
}

/// The kinds on a call's stream.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum CallEvent {
    Decided(Box<IntentDecided>),
    Completed(ToolCompleted),
    Abandoned(CallAbandoned),
    Answered(ApprovalAnswered),
    Expired(ApprovalExpired),
    Snapshot(ToolSnapshot),
    Inverse(ToolInverse),
    UndoNoted(UndoNoted),
    Imported(Box<ActivityImported>),
    Repeated(CallRepeated),
    Claimed(CallClaimed),
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum RunEvent {
    Started(RunStarted),
    Prompted(RunPrompted),
    Paused(HookPaused),
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum FilesEvent {
    Changed(FilesChanged),
    Restored(FilesRestored),
    Dropped(FilesDropped),
    Cleared(FilesCleared),
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum CatalogEvent {
    Pinned(CatalogPinned),
    Changed(CatalogChanged),
    Approved(CatalogApproved),
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum KeyEvent {
    Created(Box<KeyCreated>),
    Revoked(KeyRevoked),
    Readmitted(HolderReadmitted),
    SignInsFailed(SignInsFailed),
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum UndoEvent {
    Checked(UndoChecked),
    Started(UndoStarted),
    Finished(UndoFinished),
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum LedgerEvent {
    Erased(Erased),
    SignerChanged(Box<SignerChanged>),
    Leader(Leader),
    Retired(Retired),
    HoldAdded(HoldAdded),
    HoldReleased(HoldReleased),
    RestoreInDoubt(RestoreInDoubt),
    ClockJumped(ClockJumped),
    Confirmed(Confirmed),
    WebhookDelivered(WebhookDelivered),
    Timestamped(Box<Timestamped>),
    Certified(Certified),
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum ControlEvent {
    Published(PolicyPublished),
    Suspended(Suspended),
    Resumed(Resumed),
}

impl Event {
    /// The facts of the entry with this kind and seq.
    pub fn decode(kind: &str, facts: &[u8], seq: Seq) -> Self {
        let decoded = match kind {
            IntentDecided::KIND => read(facts, CallEvent::Decided).map(Self::Call),
            ToolCompleted::KIND => read(facts, CallEvent::Completed).map(Self::Call),
            CallAbandoned::KIND => read(facts, CallEvent::Abandoned).map(Self::Call),
            ApprovalAnswered::KIND => read(facts, CallEvent::Answered).map(Self::Call),
            ApprovalExpired::KIND => read(facts, CallEvent::Expired).map(Self::Call),
            ToolSnapshot::KIND => read(facts, CallEvent::Snapshot).map(Self::Call),
            ToolInverse::KIND => read(facts, CallEvent::Inverse).map(Self::Call),
            UndoNoted::KIND => read(facts, CallEvent::UndoNoted).map(Self::Call),
            ActivityImported::KIND => read(facts, CallEvent::Imported).map(Self::Call),
            CallRepeated::KIND => read(facts, CallEvent::Repeated).map(Self::Call),
            CallClaimed::KIND => read(facts, CallEvent::Claimed).map(Self::Call),
            RunStarted::KIND => read(facts, RunEvent::Started).map(Self::Run),
            RunPrompted::KIND => read(facts, RunEvent::Prompted).map(Self::Run),
            HookPaused::KIND => read(facts, RunEvent::Paused).map(Self::Run),
            CatalogPinned::KIND => read(facts, CatalogEvent::Pinned).map(Self::Catalog),
            CatalogChanged::KIND => read(facts, CatalogEvent::Changed).map(Self::Catalog),
            CatalogApproved::KIND => read(facts, CatalogEvent::Approved).map(Self::Catalog),
            KeyCreated::KIND => read(facts, KeyEvent::Created).map(Self::Key),
            KeyRevoked::KIND => read(facts, KeyEvent::Revoked).map(Self::Key),
            HolderReadmitted::KIND => read(facts, KeyEvent::Readmitted).map(Self::Key),
            SignInsFailed::KIND => read(facts, KeyEvent::SignInsFailed).map(Self::Key),
            UndoChecked::KIND => read(facts, UndoEvent::Checked).map(Self::Undo),
            UndoStarted::KIND => read(facts, UndoEvent::Started).map(Self::Undo),
            UndoFinished::KIND => read(facts, UndoEvent::Finished).map(Self::Undo),
            FilesChanged::KIND => read(facts, FilesEvent::Changed).map(Self::Files),
            FilesRestored::KIND => read(facts, FilesEvent::Restored).map(Self::Files),
            FilesDropped::KIND => read(facts, FilesEvent::Dropped).map(Self::Files),
            FilesCleared::KIND => read(facts, FilesEvent::Cleared).map(Self::Files),
            RulesDeclared::KIND => read(facts, Self::Rules),
            PolicyPublished::KIND => read(facts, ControlEvent::Published).map(Self::Control),
            Suspended::KIND => read(facts, ControlEvent::Suspended).map(Self::Control),
            Resumed::KIND => read(facts, ControlEvent::Resumed).map(Self::Control),
            WebhookDelivered::KIND => read(facts, LedgerEvent::WebhookDelivered).map(Self::Ledger),
            Erased::KIND => read(facts, LedgerEvent::Erased).map(Self::Ledger),
            SignerChanged::KIND => read(facts, LedgerEvent::SignerChanged).map(Self::Ledger),
            Timestamped::KIND => read(facts, LedgerEvent::Timestamped).map(Self::Ledger),
            Certified::KIND => read(facts, LedgerEvent::Certified).map(Self::Ledger),
            Leader::KIND => read(facts, LedgerEvent::Leader).map(Self::Ledger),
            Retired::KIND => read(facts, LedgerEvent::Retired).map(Self::Ledger),
            HoldAdded::KIND => read(facts, LedgerEvent::HoldAdded).map(Self::Ledger),
            HoldReleased::KIND => read(facts, LedgerEvent::HoldReleased).map(Self::Ledger),
            RestoreInDoubt::KIND => read(facts, LedgerEvent::RestoreInDoubt).map(Self::Ledger),
            ClockJumped::KIND => read(facts, LedgerEvent::ClockJumped).map(Self::Ledger),
            Confirmed::KIND => read(facts, LedgerEvent::Confirmed).map(Self::Ledger),
            _ if kind.starts_with(MemoryEvent::FAMILY) => {
                MemoryEvent::decode(facts, seq).map(Box::new).map(Self::Memory)
            }
            _ => Some(Self::Other),
        };
        decoded.unwrap_or(Self::Unreadable)
    }
}

fn read<F: DeserializeOwned, E>(facts: &[u8], variant: fn(F) -> E) -> Option<E> {
    facts::decode(facts).ok().map(variant)
}

/// What a fold is given of an entry: its facts, decoded once for all folds, and no content.
#[derive(Debug)]
pub struct Decoded {
    pub record: Record,
    pub hash: Hash,
    pub event: Event,
}

impl From<Entry> for Decoded {
    fn from(Entry { record, hash, .. }: Entry) -> Self {
        let event = Event::decode(&record.kind, &record.facts, record.seq);
        Self { record, hash, event }
    }
}
