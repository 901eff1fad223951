//! The keys that were made, and which of them are revoked.

use deedlog_chain::Seq;
use deedlog_events::identity::{KeyCreated, KeyRevoked};
use deedlog_events::{Facts, Id};
use deedlog_store::Stored;
use serde::{Deserialize, Serialize};

use crate::view::Fold;
use crate::{Rows, ViewError};

pub(crate) const FOLD: Fold = Fold { name: "keys", version: 2, apply };

const VERSION: &[u8] = b"v";

/// The latest key of a name.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Key {
    pub created: KeyCreated,
    pub created_us: i64,
    pub revoked_us: Option<i64>,
    /// The last entry of its stream.
    pub updated_seq: Seq,
}

pub fn all(rows: &Rows<'_>) -> Result<Vec<Key>, ViewError> {
    rows.all(b"k")
}

pub fn get(rows: &Rows<'_>, name: &Id) -> Result<Option<Key>, ViewError> {
    rows.get(format!("k{name}").as_bytes())
}

/// The hash of the last entry that changed a key: the same only for the same keys. Empty for none.
pub fn version(rows: &Rows<'_>) -> Result<String, ViewError> {
    Ok(rows.get(VERSION)?.unwrap_or_default())
}

fn apply(rows: &mut Rows<'_>, entries: &[Stored]) -> Result<(), ViewError> {
    for entry in entries {
        let record = &entry.record;
        if [KeyCreated::KIND, KeyRevoked::KIND].contains(&record.kind.as_str()) {
            rows.put(VERSION.into(), &entry.hash.to_string());
        }
        if let Some(created) = KeyCreated::of(record) {
            let key = format!("k{}", created.name).into_bytes();
            rows.put_named(
                key,
                &Key {
                    created,
                    created_us: record.time_us,
                    revoked_us: None,
                    updated_seq: record.seq,
                },
            );
        } else if let Some(KeyRevoked { name }) = KeyRevoked::of(record) {
            let key = format!("k{name}").into_bytes();
            if let Some(live) = rows.get::<Key>(&key)? {
                rows.put_named(
                    key,
                    &Key { revoked_us: Some(record.time_us), updated_seq: record.seq, ..live },
                );
            }
        }
    }
    Ok(())
}
