//! Why a process did not start, or ended badly.

use std::fmt::Display;
use std::io;
use std::path::Path;

use deedlog_store::disk_advice;

pub(crate) type Outcome<T = ()> = Result<T, ServerError>;

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    /// The options or the config must change.
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Refused(String),
    /// A file, a port or another node could not be used.
    #[error("{0}")]
    Unreachable(String),
    #[error(transparent)]
    Client(#[from] deedlog_client::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl ServerError {
    pub(crate) fn usage(cause: impl Display) -> Self {
        Self::Usage(cause.to_string())
    }

    pub(crate) fn refused(cause: impl Display) -> Self {
        Self::Refused(cause.to_string())
    }

    pub(crate) fn unreachable(cause: impl Display) -> Self {
        Self::Unreachable(cause.to_string())
    }

    pub fn file(path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| {
            Self::Unreachable(format!("{}: {error}{}", path.display(), disk_advice(&error)))
        }
    }
}
