//! What a run did to files, by the lists on the ledger. The files themselves are for their store to compare and restore.

mod step;
mod unreached;
pub mod view;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use deedlog_activity::view::Row;
use deedlog_chain::Seq;
use deedlog_command::{Blocking, Caller, Error, Pages, require};
use deedlog_engine::Projection;
use deedlog_events::files::{
    FilesChanged, FilesRestored, ListContent, ListedFile, MadeBy, taken_back,
};
use deedlog_events::{Facts, call, content_of};
use deedlog_policy::access::Action;
use deedlog_proto::{FileList, UndoRequest};
use deedlog_store::{Detail, ReadError, Reader};
use futures::StreamExt;

pub(crate) use self::step::StepScope;
pub(crate) use self::unreached::Unreached;
use crate::Runs;
use crate::rows::rows_of;
use crate::scope::UndoScope;
use crate::visibility::Visibility;

const LISTS_A_PAGE: usize = 16;

pub(crate) struct List {
    id: String,
    call: String,
    facts: FilesChanged,
    /// None where it was erased.
    content: Option<ListContent>,
    /// Of an undo or a redo: the changes that were not made. None where that is not known.
    failed: Option<Vec<u64>>,
}

#[derive(Default)]
pub(crate) struct RunFiles {
    /// Oldest first.
    lists: Vec<List>,
    /// The places of the lists that each call made.
    by_call: HashMap<String, Vec<usize>>,
    taken_back: HashSet<u64>,
    /// The changes that an undo has set out to take back, at any time.
    ever_undone: HashSet<u64>,
}

impl List {
    fn files(&self) -> impl Iterator<Item = &ListedFile> {
        self.content.iter().flat_map(|content| &content.files)
    }
}

impl RunFiles {
    /// Leaves out what calls changed after entry `through`.
    pub(crate) fn read(ledger: &Reader, seqs: &[Seq], through: Seq) -> Result<Self, ReadError> {
        let mut found = Self::default();
        let mut failed = HashMap::new();
        for &seq in seqs {
            let entry = ledger.get(seq, Detail::Content)?;
            if let Some(restored) = FilesRestored::of(&entry.record) {
                failed.insert(String::from(restored.list), restored.failed);
            } else if let Some(facts) = FilesChanged::of(&entry.record)
                && (seq <= through || facts.by != MadeBy::Call)
            {
                let call = call::id_of(&entry.record.stream).unwrap_or_default().to_owned();
                if facts.by == MadeBy::Call {
                    found.by_call.entry(call.clone()).or_default().push(found.lists.len());
                }
                found.lists.push(List {
                    content: content_of(&entry),
                    id: entry.record.id,
                    call,
                    facts,
                    failed: None,
                });
            }
        }
        for list in &mut found.lists {
            list.failed = failed.remove(&list.id);
            found.ever_undone.extend(list.files().flat_map(|file| &file.reverts));
        }
        let made = found.lists.iter().flat_map(|list| {
            list.files().filter(|file| {
                list.failed.as_ref().is_some_and(|failed| !failed.contains(&file.number))
            })
        });
        found.taken_back = taken_back(made.map(|file| (file.number, &file.reverts[..])));
        Ok(found)
    }

    /// The paths within `asked`, and each that a rename joins to one of those.
    pub(crate) fn names_of(&self, asked: &Path) -> HashSet<&str> {
        let files = || self.lists.iter().flat_map(List::files);
        let paths: HashMap<u64, &str> =
            files().map(|file| (file.number, file.path.as_str())).collect();
        let mut renamed: HashMap<&str, Vec<&str>> = HashMap::new();
        for file in files() {
            renamed
                .entry(&file.path)
                .or_default()
                .extend(file.other_half.and_then(|number| paths.get(&number)));
        }
        let mut waiting: Vec<&str> =
            renamed.keys().copied().filter(|path| Path::new(path).starts_with(asked)).collect();
        let mut names = HashSet::new();
        while let Some(name) = waiting.pop() {
            names.insert(name);
            waiting.extend(renamed.remove(name).unwrap_or_default());
        }
        names
    }

    fn of_call(&self, row: &Row) -> Vec<&List> {
        self.by_call.get(&row.id).into_iter().flatten().map(|at| &self.lists[*at]).collect()
    }
}

impl Runs {
    /// It has the rows of [`view`] too.
    pub fn view(&self) -> &Projection {
        &self.view
    }

    /// The lists of a run that the caller may read, oldest first.
    pub async fn file_lists(
        self: &Arc<Self>,
        caller: &Caller,
        request: UndoRequest,
    ) -> Result<Pages<FileList>, Error> {
        let visibility = Visibility::of(caller)?;
        if !visibility.reads_content {
            require(caller, Action::ReadContent)?;
        }
        let UndoScope { run, through, .. } = self.undo_scope(caller, &request).await?;
        let of = run.clone();
        let rows = self
            .activity
            .view()
            .query(move |rows| rows_of(rows, &of, |row| visibility.sees(&row.actor)));
        let visible: HashSet<String> = rows.await?.into_iter().map(|row| row.id).collect();
        let seqs = self.view.query(move |rows| view::entries(rows, &run)).await?;
        let files = self
            .blocking(move |this| Ok(RunFiles::read(this.ledger.reader(), &seqs, through)?))
            .await?;
        let lists =
            files.lists.into_iter().filter(move |list| visible.contains(&list.call)).filter_map(
                |list| {
                    Some(FileList {
                        exact: list.content?.exact.0,
                        id: list.id,
                        call_id: list.call,
                        store: list.facts.store.into(),
                        by: list.facts.by.to_string(),
                        is_late: list.facts.is_late,
                        is_unconfirmed: list.facts.by != MadeBy::Call && list.failed.is_none(),
                        failed: list.failed.unwrap_or_default(),
                    })
                },
            );
        Ok(futures::stream::iter(lists).chunks(LISTS_A_PAGE).map(Ok).boxed())
    }
}
