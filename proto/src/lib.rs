//! The `deedlog.v1` gRPC API.

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

mod codec;
mod controls;
mod hooks;

#[allow(clippy::all, reason = "generated")]
mod generated {
    tonic::include_proto!("deedlog.v1");
}

pub use generated::*;

/// The encoded `FileDescriptorSet`, for reflection.
pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");

/// The names of the services, with commas between.
pub const SERVICES: &str = env!("DEEDLOG_SERVICES");

/// The most bytes in one message, either way. Room for a full batch.
pub const MAX_MESSAGE_BYTES: usize = 40 * 1024 * 1024;

/// The most bytes in a request to a service that takes no batches, calls or tool definitions.
pub const MAX_SMALL_MESSAGE_BYTES: usize = 4 * 1024 * 1024;
/// The most bytes in a message to `Appends`.
pub const MAX_STREAMED_APPEND_BYTES: usize = 64 * 1024;

/// On the node's socket, this header holds the principal that a gateway acts for, as JSON.
pub const PRINCIPAL_HEADER: &str = "deedlog-principal";

/// On a follower's refusal of a write, while it hears a leader: that leader's URL.
pub const LEADER_HEADER: &str = "deedlog-leader";

/// By this a member shows another that it hears its heartbeats.
pub const MEMBER_PASS_HEADER: &str = "deedlog-member-pass";

fn as_json<S: Serializer>(text: &Option<String>, serializer: S) -> Result<S::Ok, S::Error> {
    let json = text.as_deref().map(serde_json::from_str::<&RawValue>).transpose();
    json.map_err(serde::ser::Error::custom)?.serialize(serializer)
}
