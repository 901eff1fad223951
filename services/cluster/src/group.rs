//! A group on the wire: whole batches with their content, cut into as many messages as they need.

use bytes::{Bytes, BytesMut};
use deedlog_chain::Content;
use deedlog_nats::broker::Fault;
use deedlog_proto::{self as proto, ReadResponse};
use deedlog_store::{CopyError, Link, Stored};
use prost::Message;

use crate::label::Label;

pub(crate) fn pack(links: Vec<Link>) -> Bytes {
    let message = |link: Link| {
        let mut entry = proto::Entry {
            record: link.record,
            hash: Bytes::copy_from_slice(&link.hash.0),
            ends_batch: link.ends_batch,
            ..proto::Entry::default()
        };
        match link.content {
            Content::Present { salt, bytes } => {
                entry.salt = Bytes::copy_from_slice(&salt);
                entry.content = bytes;
            }
            Content::Erased { by } => entry.erased_by = Some(by.0),
            Content::Absent => {}
        }
        entry
    };
    let entries = links.into_iter().map(message).collect();
    ReadResponse { entries, ..ReadResponse::default() }.encode_to_vec().into()
}

/// The entry that a message carries, unchecked.
pub(crate) fn stored(message: proto::Entry) -> Result<Stored, Fault> {
    let ends_batch = message.ends_batch;
    Ok(Stored { entry: deedlog_command::wire::carried(message)?, ends_batch })
}

/// The messages read so far of a group.
#[derive(Default)]
pub(crate) struct Parts {
    bytes: BytesMut,
    count: u64,
}

impl Parts {
    /// Gives the group's entries with its last part. A group whose leader fell before that is dropped.
    pub(crate) fn add(&mut self, label: &Label, payload: &[u8]) -> Result<Vec<Stored>, CopyError> {
        if label.part != self.count {
            *self = Self::default();
        }
        if label.part != self.count || label.parts == 0 {
            return Ok(Vec::new());
        }
        self.bytes.extend_from_slice(payload);
        self.count += 1;
        if self.count < label.parts {
            return Ok(Vec::new());
        }
        let packed = ReadResponse::decode(std::mem::take(self).bytes.freeze()).map_err(Fault::from);
        let entries = packed.and_then(|packed| packed.entries.into_iter().map(stored).collect());
        entries.map_err(|error| {
            CopyError::fork(label.tip, format!("its group is unreadable: {error}"))
        })
    }
}

#[cfg(test)]
mod tests {
    use deedlog_chain::{Body, Fields, facts};

    use deedlog_chain::{Hash, Seq};

    use super::*;

    fn group(text: &'static str) -> Bytes {
        let fields = Fields {
            id: "a",
            kind: "custom.note",
            stream: "",
            actor: "owner",
            facts: facts::EMPTY,
            commitment: None,
        };
        let record = Body::new(fields).unwrap().place(Seq(1), 0);
        let content = Content::Present { salt: Default::default(), bytes: text.into() };
        pack(vec![Link { record, hash: Hash::default(), content, ends_batch: true }])
    }

    /// The texts that a follower gets from these parts, each of a group that is cut in three.
    fn read(messages: &[(&'static str, u64)]) -> Vec<Bytes> {
        let mut parts = Parts::default();
        let mut texts = Vec::new();
        for &(text, part) in messages {
            let packed = group(text);
            let payload = packed.chunks(packed.len().div_ceil(3)).nth(part as usize).unwrap();
            let label = Label {
                tip: Seq(0),
                hash: Hash::default(),
                copied: Seq(0),
                refilling: false,
                part,
                parts: 3,
            };
            let entries = parts.add(&label, payload).unwrap();
            texts.extend(entries.iter().map(|entry| entry.content.bytes().unwrap().clone()));
        }
        texts
    }

    #[test]
    fn only_a_group_with_all_its_parts_is_read() {
        let whole = [("whole", 0), ("whole", 1), ("whole", 2)];
        for broken in [
            &[("torn", 0), ("torn", 1)][..],
            &[("headless", 1), ("headless", 2)],
            &[("holed", 0), ("holed", 2)],
        ] {
            assert_eq!(read(&[broken, &whole].concat()), ["whole"]);
        }
    }
}
