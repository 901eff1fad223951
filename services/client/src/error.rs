//! A failed request.

use std::error::Error as _;

use tonic::{Code, Status};

const NOT_REACHED: &str = "cannot reach the node: ";

/// None of several nodes answered. It names each, with the cause.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub(crate) struct NoneInReach(pub(crate) String);

/// Why a request failed: the node's answer, or that there was none.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The gRPC status. `Unavailable` where the node could not be reached.
    pub code: Code,
    /// What happened, for a person.
    pub message: String,
    /// Whether the connection broke, or the node is on its way down, so that a retry may succeed.
    pub(crate) transient: bool,
}

impl Error {
    /// One that is not retried.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), transient: false }
    }

    /// The message, for one that names the node itself.
    pub(crate) fn cause(&self) -> &str {
        self.message.strip_prefix(NOT_REACHED).unwrap_or(&self.message)
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        // A status with a source was made on this side, from a transport error.
        let Some(first) = status.source() else {
            // A follower that hears its leader will go on refusing.
            let names_leader = status.metadata().contains_key(deedlog_proto::LEADER_HEADER);
            let transient = status.code() == Code::Unavailable && !names_leader;
            return Self { code: status.code(), message: status.message().to_owned(), transient };
        };
        let mut causes = std::iter::successors(Some(first), |&cause| cause.source());
        let never_connected = causes
            .clone()
            .any(|cause| cause.is::<tonic::ConnectError>() || cause.is::<NoneInReach>());
        let cause = causes.by_ref().last().unwrap_or(first);
        Self {
            code: Code::Unavailable,
            message: format!("{NOT_REACHED}{cause}"),
            transient: !never_connected,
        }
    }
}
