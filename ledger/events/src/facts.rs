//! How a kind's facts and content are stored.

use bytes::Bytes;
use deedlog_chain::{Entry, Record, facts};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The facts of one built-in kind.
pub trait Facts: Serialize + DeserializeOwned {
    const KIND: &'static str;

    fn encode(&self) -> Bytes {
        facts::encode(self).into()
    }

    /// The facts of `record`, if it is of this kind. A node appends none that would not decode.
    fn of(record: &Record) -> Option<Self> {
        (record.kind == Self::KIND).then(|| facts::decode(&record.facts).ok()).flatten()
    }
}

/// Content, as the JSON that built-in kinds store.
pub fn encode_content(content: &impl Serialize) -> Bytes {
    serde_json::to_vec(content).expect("content is plain JSON").into()
}

/// An entry's content, unless it has none or it was erased.
pub fn content_of<T: DeserializeOwned>(entry: &Entry) -> Option<T> {
    serde_json::from_slice(entry.content.bytes()?).ok()
}
