//! One path's change, and the lists that the ledger has of those.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use deedlog_client::proto::{FileList, NewFileList};
use deedlog_events::files::{
    ChangeKind, HeadMove, LeftOut, ListContent, ListedFile, MAX_LISTED, MadeBy,
};
use deedlog_seal::Sealed;
use serde::{Deserialize, Serialize};

use crate::state::{Blob, State};
use crate::{Error, Store};

/// A path that is stored as its bytes, which need not be UTF-8.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "serde_bytes::ByteBuf", into = "serde_bytes::ByteBuf")]
pub(crate) struct ExactPath(pub(crate) PathBuf);

impl From<serde_bytes::ByteBuf> for ExactPath {
    fn from(bytes: serde_bytes::ByteBuf) -> Self {
        Self(OsString::from_vec(bytes.into_vec()).into())
    }
}

impl From<ExactPath> for serde_bytes::ByteBuf {
    fn from(path: ExactPath) -> Self {
        path.0.into_os_string().into_vec().into()
    }
}

impl std::ops::Deref for ExactPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

/// Its fields, in order, are part of the format.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Change {
    pub(crate) number: u64,
    /// Absolute, and with no link above it.
    pub(crate) path: ExactPath,
    pub(crate) before: State,
    pub(crate) after: State,
    /// Of either half of a rename: the number of the other.
    pub(crate) other_half: Option<u64>,
    /// Whether what is there now is new here, yet is older than the call.
    pub(crate) is_moved_in: bool,
    pub(crate) reverts: Vec<u64>,
}

/// What is sealed of a list.
#[derive(Serialize, Deserialize)]
pub(crate) struct Exact {
    /// The folder that the paths of a diff are relative to.
    pub(crate) base: ExactPath,
    pub(crate) changes: Vec<Change>,
}

/// What the lists of one call, or of one undo of it, have in common.
pub(crate) struct Heading<'a> {
    pub(crate) call: &'a str,
    pub(crate) by: MadeBy,
    pub(crate) base: &'a Path,
    pub(crate) is_whole_workspace: bool,
    pub(crate) gap: Option<LeftOut>,
    pub(crate) head: Option<HeadMove>,
}

impl Change {
    /// The files that its list keeps in the store.
    pub(crate) fn needs(&self) -> impl Iterator<Item = Blob> + use<> {
        self.before.blob().into_iter().chain(self.after.blob())
    }

    fn listed(&self) -> ListedFile {
        let change = match (self.before, self.after) {
            _ if self.other_half.is_some() => ChangeKind::Moved,
            (State::Absent, _) => ChangeKind::Created,
            (_, State::Absent) => ChangeKind::Deleted,
            _ => ChangeKind::Changed,
        };
        ListedFile {
            number: self.number,
            path: shown(&self.path),
            change,
            is_folder: self.before.is_folder() || self.after.is_folder(),
            left_out: self
                .before
                .left_out()
                .or(self.after.left_out())
                .filter(|_| self.other_half.is_none()),
            other_half: self.other_half,
            reverts: self.reverts.clone(),
        }
    }
}

/// A path as text. A byte that is not UTF-8 is spelled `\xff`.
pub fn shown(path: &Path) -> String {
    let chunks = path.as_os_str().as_bytes().utf8_chunks();
    chunks.map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
}

impl Store {
    /// Each list with its changes. There is one even where nothing changed.
    pub(crate) fn lists<'a>(
        &self,
        heading: &Heading<'_>,
        changes: &'a [Change],
    ) -> Vec<(NewFileList, &'a [Change])> {
        let parts = changes.chunks(MAX_LISTED).chain(changes.is_empty().then_some(changes));
        parts.map(|part| (self.list(heading, part), part)).collect()
    }

    fn list(&self, heading: &Heading<'_>, changes: &[Change]) -> NewFileList {
        let id = ulid::Ulid::generate().to_string();
        let exact = Exact { base: ExactPath(heading.base.to_owned()), changes: changes.to_vec() };
        let content = ListContent {
            workspace: heading.is_whole_workspace.then(|| shown(heading.base)),
            files: changes.iter().map(Change::listed).collect(),
            gap: heading.gap,
            head: heading.head.clone(),
            exact: self.seal_list([heading.call, &id, heading.by.as_str()], &exact),
        };
        NewFileList {
            id,
            call_id: heading.call.to_owned(),
            by: heading.by.to_string(),
            content_json: serde_json::to_string(&content).expect("it is plain JSON"),
            ..NewFileList::default()
        }
    }

    /// Only a list that this store made, for this very call, opens. So no node can have it write another file.
    pub(crate) fn open_list(&self, list: &FileList) -> Result<Exact, Error> {
        self.unseal_list([&list.call_id, &list.id, &list.by], &Sealed(list.exact.clone()))
    }
}
