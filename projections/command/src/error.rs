//! Why a command was not carried out, by what the caller can do about it.

use std::fmt::Display;
use std::str::FromStr;

use deedlog_engine::ViewError;
use deedlog_store::{AppendError, ReadError, WriteError};
use tonic::Status;

/// A message may quote what the caller sent, and travels in a header, of which clients take 8 KiB.
const MAX_STATUS_BYTES: usize = 2000;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Denied(String),
    #[error("{0}")]
    NotFound(String),
    /// An id or a name stands for something else already.
    #[error("{0}")]
    Taken(String),
    /// Things are no longer, or not yet, as the command expects.
    #[error("{0}")]
    Stale(String),
    #[error("{0}")]
    Busy(String),
    /// Another node can answer, or this one later.
    #[error("{0}")]
    Unavailable(String),
    /// See [`AppendError::Follower`].
    #[error("{}", AppendError::Follower(.0.clone()))]
    Follower(Option<String>),
    #[error("the node is shutting down")]
    Stopping,
    #[error("{0}")]
    Damaged(String),
    /// Folding the view afresh mends this.
    #[error("a projection's files failed: {0}. Free or mend the disk, then try again")]
    Projection(String),
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// Like [`Error::parse`], for a field that may be absent.
    pub fn parse_optional<T: FromStr<Err: Display>>(
        field: &str,
        text: Option<&str>,
    ) -> Result<Option<T>, Self> {
        text.map(|text| Self::parse(field, text)).transpose()
    }

    /// Parses a field of a request, and names it in the error.
    pub fn parse<T: FromStr<Err: Display>>(field: &str, text: &str) -> Result<T, Self> {
        text.parse().map_err(|error| Self::Invalid(format!("{field} {error}")))
    }
}

/// A text field of a request, unless it is empty: proto3 has no absent string.
pub fn given(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let mut message = error.to_string();
        if message.len() > MAX_STATUS_BYTES {
            message.replace_range(message.floor_char_boundary(MAX_STATUS_BYTES).., "…");
        }
        match error {
            Error::Invalid(_) => Self::invalid_argument(message),
            Error::Denied(_) => Self::permission_denied(message),
            Error::NotFound(_) => Self::not_found(message),
            Error::Taken(_) => Self::already_exists(message),
            Error::Stale(_) => Self::failed_precondition(message),
            Error::Busy(_) => Self::resource_exhausted(message),
            Error::Unavailable(_) | Error::Stopping => Self::unavailable(message),
            Error::Follower(leader) => {
                let mut status = Self::unavailable(message);
                if let Some(url) = leader.and_then(|url| url.parse().ok()) {
                    status.metadata_mut().insert(deedlog_proto::LEADER_HEADER, url);
                }
                status
            }
            Error::Damaged(_) => Self::data_loss(message),
            Error::Projection(_) | Error::Failed(_) => Self::internal(message),
        }
    }
}

impl From<AppendError> for Error {
    fn from(error: AppendError) -> Self {
        let message = error.to_string();
        match error {
            AppendError::Invalid { .. } | AppendError::TooLarge(_) => Self::Invalid(message),
            AppendError::Conflict { .. } => Self::Taken(message),
            AppendError::UnexpectedSeq { .. } => Self::Stale(message),
            AppendError::Overloaded | AppendError::CutBack => Self::Busy(message),
            AppendError::Failed(_) => Self::Failed(message),
            AppendError::Closed => Self::Stopping,
            AppendError::Follower(leader) => Self::Follower(leader),
            AppendError::Read(error) => error.into(),
        }
    }
}

impl From<ReadError> for Error {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::NotFound { .. } => Self::NotFound(error.to_string()),
            ReadError::Damaged { .. } | ReadError::Storage(_) => Self::Damaged(error.to_string()),
            ReadError::Shortage(_) => Self::Busy(error.to_string()),
        }
    }
}

impl From<WriteError> for Error {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::Append(error) => error.into(),
            WriteError::Read(error) => error.into(),
            WriteError::File { .. } | WriteError::Storage(_) | WriteError::NotRewritten => {
                Self::Failed(error.to_string())
            }
        }
    }
}

impl From<ViewError> for Error {
    fn from(error: ViewError) -> Self {
        match error {
            ViewError::Ledger(error) => error.into(),
            ViewError::Behind(_) | ViewError::Abandoned => Self::Busy(error.to_string()),
            ViewError::Damaged(cause) => Self::Projection(cause),
        }
    }
}
