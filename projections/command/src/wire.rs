//! Entries as gRPC and NATS carry them.

use deedlog_chain::{Content, Entry, Hash, Record, Seq, facts};
use deedlog_proto as proto;

/// The message for an entry. Its content goes along where it is present.
pub fn entry(entry: Entry, ends_batch: bool) -> proto::Entry {
    let Entry { record, hash, content } = entry;
    let mut message = proto::Entry {
        seq: record.seq.0,
        time_us: record.time_us,
        id: record.id,
        kind: record.kind,
        stream: record.stream,
        actor: record.actor,
        facts_json: facts::to_json(&record.facts).unwrap_or_default().to_string(),
        record: record.bytes,
        hash: hash.0.to_vec().into(),
        ends_batch,
        ..proto::Entry::default()
    };
    match content {
        Content::Absent => {}
        Content::Present { salt, bytes } => {
            (message.salt, message.content) = (salt.to_vec().into(), bytes)
        }
        Content::Erased { by } => message.erased_by = Some(by.0),
    }
    message
}

/// The entry that a message carries, unchecked.
pub fn carried(message: proto::Entry) -> Result<Entry, Box<dyn std::error::Error + Send + Sync>> {
    let content = match message.erased_by {
        Some(by) => Content::Erased { by: Seq(by) },
        None if message.salt.is_empty() => Content::Absent,
        None => Content::Present { salt: message.salt[..].try_into()?, bytes: message.content },
    };
    let record = Record::decode(message.record)?;
    Ok(Entry { record, hash: Hash(message.hash[..].try_into()?), content })
}
