//! The `files.*` kinds: what a call did to files, and what an undo did about that.
//!
//! The files themselves stay in a store on the agent's machine. A list names them by keyed hashes.

use std::collections::{BTreeMap, HashSet};

use deedlog_chain::Seq;
use deedlog_seal::Sealed;
use serde::{Deserialize, Serialize};

use crate::run::Team;
use crate::{Facts, Id};

/// Holds what stores have dropped, and which erasures they have carried out.
pub const STREAM: &str = "ledger/files";
/// A call that changes more has several lists.
pub const MAX_LISTED: usize = 1000;
/// How many of the calls that overlap it a list names.
pub const MAX_OVERLAPS: usize = 50;

words! {
    /// Who made the changes of a list.
    pub enum MadeBy { Call, Undo, Redo }
}

words! {
    pub enum ChangeKind { Created, Changed, Deleted, Moved }
}

words! {
    /// Why a snapshot does not hold something.
    pub enum LeftOut { Ignored, Git, Special, TooLarge, Unreadable, OutOfTime, Home }
}

impl LeftOut {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Ignored => "git ignores it",
            Self::Git => "it is git's own",
            Self::Special => "it is a device, a socket or a pipe",
            Self::TooLarge => "it is over snapshots.max_file_mb",
            Self::Unreadable => "it could not be read",
            Self::OutOfTime => "the snapshot ran over snapshots.max_seconds",
            Self::Home => "a home folder, or one above it, is not taken whole",
        }
    }

    /// Whether no undo was ever meant to reach it.
    pub fn is_by_design(self) -> bool {
        matches!(self, Self::Ignored | Self::Git | Self::Special)
    }
}

/// A list of changes, on the stream of their call. That of an undo or a redo is recorded before it acts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FilesChanged {
    pub run_id: Id,
    #[serde(default, skip_serializing_if = "Team::is_none")]
    pub team: Team,
    pub store: Id,
    pub by: MadeBy,
    pub count: usize,
    /// The calls that were open on the same files meanwhile.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overlaps: Vec<Id>,
    /// Whether the call's end was never heard, so that the list may reach past it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_late: bool,
}

impl Facts for FilesChanged {
    const KIND: &'static str = "files.changed";
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ListContent {
    /// The folder that was watched whole. None where the call owns only the files that it names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<String>,
    pub files: Vec<ListedFile>,
    /// Why changes may have gone unnoticed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gap: Option<LeftOut>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head: Option<HeadMove>,
    /// The same changes with their exact names, modes and hashes. Only their store opens it.
    pub exact: Sealed,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ListedFile {
    /// Its place in its store's order. Calls that overlap may list the same one.
    pub number: u64,
    pub path: String,
    pub change: ChangeKind,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_folder: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out: Option<LeftOut>,
    /// Of either half of a rename: the number of the other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_half: Option<u64>,
    /// The changes that it takes back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reverts: Vec<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HeadMove {
    pub from: Head,
    pub to: Head,
}

/// Where git's HEAD stands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Head {
    /// Such as `refs/heads/main`. None where it is detached.
    pub branch: Option<String>,
    /// None on a branch with no commit yet.
    pub commit: Option<String>,
}

/// The list of an undo or a redo has been carried out, but for the changes that failed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FilesRestored {
    pub run_id: Id,
    #[serde(default, skip_serializing_if = "Team::is_none")]
    pub team: Team,
    /// The id of its `files.changed`.
    pub list: Id,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed: Vec<u64>,
}

impl Facts for FilesRestored {
    const KIND: &'static str = "files.restored";
}

/// A store is about to give up the files of a run, to keep within its cap.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FilesDropped {
    pub store: Id,
    pub run_id: Id,
}

impl Facts for FilesDropped {
    const KIND: &'static str = "files.dropped";
}

/// A store on another machine has carried out the erasures through this entry.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FilesCleared {
    pub store: Id,
    pub through: Seq,
}

impl Facts for FilesCleared {
    const KIND: &'static str = "files.cleared";
}

/// The numbers of the changes that stand taken back, given each change that was made, with those that it reverts.
pub fn taken_back<'a>(made: impl IntoIterator<Item = (u64, &'a [u64])>) -> HashSet<u64> {
    let by_number: BTreeMap<u64, &[u64]> =
        made.into_iter().filter(|(_, reverts)| !reverts.is_empty()).collect();
    let mut taken_back = HashSet::new();
    for (number, reverts) in by_number.into_iter().rev() {
        if !taken_back.contains(&number) {
            taken_back.extend(reverts);
        }
    }
    taken_back
}
