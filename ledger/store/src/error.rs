//! What can go wrong, by operation.

use std::io::ErrorKind;
use std::path::PathBuf;

use deedlog_chain::{FORMAT_VERSION, Failure, Seq};

use crate::is_shortage;

const MEND_DISK: &str = ". Free or mend the disk, then try again";
const CHECK_LEDGER: &str =
    "Check the disk. Then restore a fresh `deedlog backup`, or if that fails an earlier one";
const EIO: i32 = 5;

/// What to do about `error`, to follow its message. Empty unless the disk is full or failing.
pub fn disk_advice(error: &std::io::Error) -> &'static str {
    let is_full = matches!(
        error.kind(),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge
    );
    // A temporary file's error keeps its kind, and loses its number.
    let has_failed = error.kind() == std::io::Error::from_raw_os_error(EIO).kind()
        || error.kind() == ErrorKind::ReadOnlyFilesystem;
    if is_full || has_failed { MEND_DISK } else { "" }
}

/// Of what RocksDB says of a corrupt file, only its name is of use to a person. The log has the rest.
fn in_plain_words(error: &rocksdb::Error) -> String {
    let said: &str = error.as_ref();
    if error.kind() != rocksdb::ErrorKind::Corruption {
        return said.to_owned();
    }
    tracing::debug!(%error, "RocksDB found corruption");
    let is_file =
        |word: &&str| [".sst", ".log", ".blob", "MANIFEST-"].iter().any(|it| word.contains(it));
    match said.split([' ', '/', ':', ',']).find(is_file) {
        Some(file) => format!("its file {file} is missing, or is not as it was written"),
        None => "one of its files is not as it was written".to_owned(),
    }
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("no ledger in {0}")]
    NoLedger(PathBuf),
    #[error(
        "{0} is a backup, on which no node runs; `deedlog restore --from` makes a data directory of it"
    )]
    Backup(PathBuf),
    #[error(
        "{0} holds a backup or a restore that has not finished. If none is running, delete it and try again"
    )]
    Unfinished(PathBuf),
    #[error("another process has the ledger in {0} open")]
    InUse(PathBuf),
    #[error(
        "the ledger is of format {0}, and this deedlog reads format {FORMAT_VERSION}: upgrade deedlog"
    )]
    NewerFormat(u64),
    #[error("the ledger is damaged: {0}. Keep the directory as it is, and restore a backup")]
    Damaged(String),
    #[error(
        "the ledger was rolled back or cut: its checkpoint covers {signed} entries, but it holds {size}. Restore a backup"
    )]
    RolledBack { signed: Seq, size: Seq },
    #[error(
        "{path}: {problem}. Without it a cut tail would go unnoticed; put back any checkpoint of this ledger"
    )]
    Checkpoint { path: PathBuf, problem: String },
    #[error("signing key {path}: {problem}")]
    SigningKey { path: PathBuf, problem: String },
    #[error("{path}: {source}{}", disk_advice(source))]
    Io { path: PathBuf, source: std::io::Error },
    #[error("the ledger's storage failed: {0}{MEND_DISK}. If a file is lost, restore a backup")]
    Storage(rocksdb::Error),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Write(#[from] WriteError),
}

impl OpenError {
    pub(crate) fn io(path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Self {
        |source| Self::Io { path: path.into(), source }
    }
}

impl From<rocksdb::Error> for OpenError {
    fn from(error: rocksdb::Error) -> Self {
        match error.kind() {
            _ if is_shortage(error.as_ref()) => Self::Read(error.into()),
            rocksdb::ErrorKind::Corruption => Self::Damaged(in_plain_words(&error)),
            _ => Self::Storage(error),
        }
    }
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum ReadError {
    #[error("entry {seq} is damaged: {problem}. {CHECK_LEDGER}")]
    Damaged { seq: Seq, problem: String },
    #[error("there is no entry {seq}: the ledger holds {size}")]
    NotFound { seq: Seq, size: Seq },
    #[error("the ledger's storage is damaged or unreadable: {}. {CHECK_LEDGER}", in_plain_words(.0))]
    Storage(rocksdb::Error),
    #[error(
        "the process lacks files, memory or permission for the ledger ({0}). Give it those, then try again"
    )]
    Shortage(String),
}

impl From<rocksdb::Error> for ReadError {
    fn from(error: rocksdb::Error) -> Self {
        if !is_shortage(error.as_ref()) {
            return Self::Storage(error);
        }
        // RocksDB's words before and after the cause guess at corruption.
        let message = error.into_string();
        let cause = message.rsplit("IO error: ").next().unwrap_or_default();
        Self::Shortage(cause.split("The file ").next().unwrap_or_default().trim().to_owned())
    }
}

impl ReadError {
    /// As the verdict on a history that was being verified.
    pub fn into_failure(self) -> Failure {
        match self {
            Self::Damaged { seq, problem } => Failure::at(seq, problem),
            Self::Shortage(_) => Failure::unread(self),
            other => Failure::whole(other),
        }
    }

    /// RocksDB's failure to give entry `seq`.
    pub(crate) fn at(seq: Seq, error: rocksdb::Error) -> Self {
        match error.into() {
            Self::Storage(error) => Self::damaged(seq, in_plain_words(&error)),
            shortage => shortage,
        }
    }

    pub(crate) fn damaged(seq: Seq, problem: impl ToString) -> Self {
        Self::Damaged { seq, problem: problem.to_string() }
    }
}

/// After `Failed`, `Closed` or `Follower` the batch may be in the ledger: retry it by id. After any other it is not.
#[derive(Debug, Clone, thiserror::Error)]
pub enum AppendError {
    #[error("event {}: {problem}", index + 1)]
    Invalid { index: usize, problem: String },
    #[error("{0}")]
    TooLarge(String),
    #[error("event {}: the id {id:?} already names a different event{}", index + 1, at(*seq))]
    Conflict { index: usize, id: String, seq: Option<Seq> },
    #[error("event {}: expected_seq is {expected}, but the last seq of stream {stream:?} is {actual}", index + 1)]
    UnexpectedSeq { index: usize, stream: String, expected: Seq, actual: Seq },
    #[error("the ledger is overloaded; try again")]
    Overloaded,
    #[error(
        "the ledger takes no more writes since one failed ({0}); mend the cause, then restart the node"
    )]
    Failed(String),
    #[error("the ledger is shutting down")]
    Closed,
    #[error("the append was cut back before it was committed")]
    CutBack,
    /// With the URL of the leader, if one is heard. That is empty where the leader announces none.
    #[error("this node is a follower, which takes no writes; {}", where_to_write(.0.as_deref()))]
    Follower(Option<String>),
    #[error(transparent)]
    Read(#[from] ReadError),
}

fn where_to_write(leader: Option<&str>) -> String {
    match leader {
        None => "no leader is heard, so try again".into(),
        Some("") => "ask the leader, which announces no address".into(),
        Some(url) => format!("the leader is at {url}"),
    }
}

fn at(seq: Option<Seq>) -> String {
    seq.map_or_else(|| " of this batch".to_owned(), |seq| format!(", entry {seq}"))
}

/// Why a follower did not take a leader's entries or checkpoint.
#[derive(Debug, thiserror::Error)]
pub enum CopyError {
    /// They are not of the history that it has committed.
    #[error("fork at {0}")]
    Fork(String),
    /// They take the place of entries that it never committed. Cut those back, and copy again.
    #[error("the leader has other entries in place of those that were never committed here")]
    Diverged,
    #[error(transparent)]
    Append(#[from] AppendError),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Write(#[from] WriteError),
}

impl CopyError {
    pub fn fork(seq: Seq, problem: impl std::fmt::Display) -> Self {
        Self::Fork(format!("entry {seq}: {problem}"))
    }
}

/// A failure to sign, to change the key or to remove content.
#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("cannot write {path}: {source}{}", disk_advice(source))]
    File { path: PathBuf, source: std::io::Error },
    #[error("the ledger's storage failed: {0}; mend the cause, then restart the node")]
    Storage(#[from] rocksdb::Error),
    #[error(
        "a table file could not be written again, as ledger/LOG tells; mend the cause, then restart the node"
    )]
    NotRewritten,
    #[error(transparent)]
    Append(#[from] AppendError),
    #[error(transparent)]
    Read(#[from] ReadError),
}
