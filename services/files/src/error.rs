//! Why the store could not do its work.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the store of files failed: {0}")]
    Database(#[from] rusqlite::Error),
    #[error("the store of files failed: {0}")]
    Io(#[from] std::io::Error),
    #[error("its copy in the store is damaged")]
    Damaged,
    #[error("the store lacks that version: it was full, has dropped the run, or has erased it")]
    Missing,
    #[error("another undo is restoring files on this machine")]
    Busy,
    #[error(transparent)]
    Node(#[from] deedlog_client::Error),
}

impl From<deedlog_seal::CannotOpen> for Error {
    fn from(_: deedlog_seal::CannotOpen) -> Self {
        Self::Damaged
    }
}

impl From<Error> for deedlog_client::Error {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::Node(error) => return error,
            Error::Busy => deedlog_client::Code::FailedPrecondition,
            Error::Damaged | Error::Missing => deedlog_client::Code::DataLoss,
            Error::Database(_) | Error::Io(_) => deedlog_client::Code::Internal,
        };
        Self::new(code, error.to_string())
    }
}
