//! The keys that were made, and which of them are revoked or suspended.

use deedlog_chain::{Record, Seq};
use deedlog_engine::{Fold, Rows, ViewError};
use deedlog_events::identity::{KeyCreated, Principal};
use deedlog_events::recovery::{Confirmed, Doubt};
use deedlog_events::{Decoded, Event, Id, KeyEvent, LedgerEvent};
use serde::{Deserialize, Serialize};

pub const FOLD: Fold = Fold { name: "keys", version: 2, is_costly: false, apply };

const VERSION: &[u8] = b"v";
/// The last entry before the restore that is in doubt. The keys made up to there are suspended.
const IN_DOUBT_THROUGH: &[u8] = b"s";

/// The latest key of a name.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Key {
    pub created: KeyCreated,
    pub created_us: i64,
    pub revoked_us: Option<i64>,
    /// The last entry of its stream.
    pub updated_seq: Seq,
    /// Whether it came back with a restore that the owner has yet to confirm.
    #[serde(skip)]
    pub suspended: bool,
}

pub fn all(rows: &Rows<'_>) -> Result<Vec<Key>, ViewError> {
    let keys = rows.all(b"k")?;
    keys.into_iter().map(|key| with_suspension(rows, key)).collect()
}

pub fn get(rows: &Rows<'_>, name: &Id) -> Result<Option<Key>, ViewError> {
    rows.get(&row_key(name))?.map(|key| with_suspension(rows, key)).transpose()
}

fn with_suspension(rows: &Rows<'_>, key: Key) -> Result<Key, ViewError> {
    let in_doubt_through: Seq = rows.get(IN_DOUBT_THROUGH)?.unwrap_or_default();
    Ok(Key { suspended: key.revoked_us.is_none() && key.updated_seq <= in_doubt_through, ..key })
}

/// The hash of the last entry that changed a key: the same only for the same keys. Empty for none.
pub fn version(rows: &Rows<'_>) -> Result<String, ViewError> {
    Ok(rows.get(VERSION)?.unwrap_or_default())
}

fn apply(rows: &mut Rows<'_>, entries: &[Decoded]) -> Result<(), ViewError> {
    for Decoded { record, hash, event } in entries {
        match event {
            Event::Key(KeyEvent::Created(created)) => add(rows, record, created),
            Event::Key(KeyEvent::Revoked(revoked)) => revoke(rows, record, &revoked.name)?,
            Event::Key(KeyEvent::Readmitted(holder)) => rows.delete(row_key(&holder.name)),
            Event::Ledger(LedgerEvent::RestoreInDoubt(_)) => {
                rows.put(IN_DOUBT_THROUGH.into(), &record.seq.previous())
            }
            Event::Ledger(LedgerEvent::Confirmed(Confirmed { doubt: Doubt::Restore })) => {
                rows.put(IN_DOUBT_THROUGH.into(), &Seq(0))
            }
            Event::Key(KeyEvent::SignInsFailed(_))
            | Event::Ledger(
                LedgerEvent::Confirmed(_)
                | LedgerEvent::Erased(_)
                | LedgerEvent::SignerChanged(_)
                | LedgerEvent::Leader(_)
                | LedgerEvent::Retired(_)
                | LedgerEvent::WebhookDelivered(_)
                | LedgerEvent::Timestamped(_)
                | LedgerEvent::Certified(_)
                | LedgerEvent::HoldAdded(_)
                | LedgerEvent::HoldReleased(_)
                | LedgerEvent::ClockJumped(_),
            )
            | Event::Call(_)
            | Event::Memory(_)
            | Event::Catalog(_)
            | Event::Undo(_)
            | Event::Files(_)
            | Event::Run(_)
            | Event::Rules(_)
            | Event::Control(_)
            | Event::Other
            | Event::Unreadable => continue,
        }
        rows.put(VERSION.into(), &hash.to_string());
    }
    Ok(())
}

fn add(rows: &mut Rows<'_>, record: &Record, created: &KeyCreated) {
    let key = Key {
        created: created.clone(),
        created_us: record.time_us,
        revoked_us: None,
        updated_seq: record.seq,
        suspended: false,
    };
    rows.put_named(row_key(&created.name), &key);
}

fn revoke(rows: &mut Rows<'_>, record: &Record, name: &Id) -> Result<(), ViewError> {
    if name.as_str().starts_with(Principal::TOKEN_PREFIX) {
        add(rows, record, &KeyCreated::of_holder(name));
    }
    if let Some(live) = rows.get::<Key>(&row_key(name))? {
        let revoked = Key { revoked_us: Some(record.time_us), updated_seq: record.seq, ..live };
        rows.put_named(row_key(name), &revoked);
    }
    Ok(())
}

fn row_key(name: &Id) -> Vec<u8> {
    format!("k{name}").into_bytes()
}
