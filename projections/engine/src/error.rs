//! Why a view could not be read or folded.

use deedlog_store::ReadError;

#[derive(Debug, Clone, thiserror::Error)]
pub enum ViewError {
    /// Deleting the view and folding it again mends this.
    #[error("a projection's files failed: {0}")]
    Damaged(String),
    #[error(transparent)]
    Ledger(#[from] ReadError),
    #[error("the {0} projection is still being built; try again")]
    Behind(&'static str),
    #[error("the query's caller has gone")]
    Abandoned,
}

impl ViewError {
    pub fn damaged(cause: impl ToString) -> Self {
        let cause = cause.to_string();
        if deedlog_store::is_shortage(&cause) {
            return ReadError::Shortage(cause).into();
        }
        Self::Damaged(cause)
    }

    /// Whether the process lacked files, memory or permission, so that the view may well be sound.
    pub(crate) fn is_shortage(&self) -> bool {
        matches!(self, Self::Ledger(ReadError::Shortage(_)))
    }
}

impl From<rocksdb::Error> for ViewError {
    fn from(error: rocksdb::Error) -> Self {
        Self::damaged(error)
    }
}
