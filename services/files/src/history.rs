//! A run's changes as the ledger lists them, opened by their store.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use deedlog_client::proto::{FileList, UndoRequest};
use deedlog_events::files::{MadeBy, taken_back};
use futures::TryStreamExt;

use crate::change::Change;
use crate::{Error, Machine, Store};

pub(crate) struct Listed {
    pub(crate) change: Change,
    pub(crate) by: MadeBy,
    /// The calls that made it, or whose changes it takes back.
    pub(crate) calls: Vec<String>,
    /// Whether it may have been made after those calls had ended.
    pub(crate) is_late: bool,
    /// False for one of an undo or a redo that failed, or may have.
    pub(crate) is_made: bool,
}

/// A list of an undo or a redo that was interrupted.
pub(crate) struct Unconfirmed {
    pub(crate) id: String,
    pub(crate) call: String,
    pub(crate) numbers: Vec<u64>,
}

#[derive(Default)]
pub(crate) struct History {
    /// By number, which is the order in which they were made.
    pub(crate) changes: BTreeMap<u64, Listed>,
    pub(crate) unconfirmed: Vec<Unconfirmed>,
    /// The calls that have a list which does not open.
    pub(crate) damaged: HashSet<String>,
    /// The run's workspace.
    pub(crate) base: PathBuf,
}

impl History {
    /// The numbers of the changes that stand undone.
    pub(crate) fn taken_back(&self) -> HashSet<u64> {
        let made = self.changes.values().filter(|listed| listed.is_made);
        taken_back(made.map(|listed| (listed.change.number, &listed.change.reverts[..])))
    }
}

impl Machine {
    pub(crate) async fn history(&self, run_id: &str) -> Result<History, Error> {
        let request = UndoRequest { run_id: run_id.to_owned(), ..UndoRequest::default() };
        let lists: Vec<FileList> = self.node.list_files(request).await?.try_collect().await?;
        self.with_store(move |store| Ok(History::open(store, lists))).await
    }
}

impl History {
    fn open(store: &Store, lists: Vec<FileList>) -> Self {
        let mut history = Self::default();
        let own = store.id();
        for list in lists.into_iter().filter(|list| list.store == own.as_str()) {
            let Some((exact, by)) = store.open_list(&list).ok().zip(list.by.parse().ok()) else {
                history.damaged.insert(list.call_id);
                continue;
            };
            if history.base.as_os_str().is_empty() {
                history.base = exact.base.0;
            }
            if list.is_unconfirmed {
                let numbers = exact.changes.iter().map(|change| change.number).collect();
                history.unconfirmed.push(Unconfirmed {
                    id: list.id.clone(),
                    call: list.call_id.clone(),
                    numbers,
                });
            }
            exact.changes.into_iter().for_each(|change| history.add(&list, by, change));
        }
        history
    }

    fn add(&mut self, list: &FileList, by: MadeBy, change: Change) {
        let reverted = change.reverts.iter().filter_map(|number| self.changes.get(number));
        let calls = reverted.flat_map(|listed| listed.calls.clone()).collect();
        let is_made = !list.is_unconfirmed && !list.failed.contains(&change.number);
        let listed = self.changes.entry(change.number).or_insert(Listed {
            change,
            by,
            calls,
            is_late: true,
            is_made,
        });
        listed.is_late &= list.is_late;
        listed.calls.push(list.call_id.clone());
        listed.calls.sort();
        listed.calls.dedup();
    }
}

/// The changes, oldest first, of each path together with those that renames join it to. With
/// `within`, only the groups that reach into that path, and the deleted folders above it.
pub(crate) fn groups<'a>(changes: Vec<&'a Listed>, within: Option<&Path>) -> Vec<Vec<&'a Listed>> {
    let by_number: HashMap<u64, &Listed> =
        changes.iter().map(|it| (it.change.number, *it)).collect();
    let mut by_path: BTreeMap<&Path, Vec<&Listed>> = BTreeMap::new();
    for listed in changes {
        by_path.entry(&listed.change.path).or_default().push(listed);
    }
    let mut groups = Vec::new();
    while let Some((_, mut group)) = by_path.pop_first() {
        let mut at = 0;
        while let Some(listed) = group.get(at) {
            let other = listed.change.other_half.and_then(|number| by_number.get(&number));
            group.extend(
                other.and_then(|other| by_path.remove(&*other.change.path)).unwrap_or_default(),
            );
            at += 1;
        }
        group.sort_by_key(|listed| listed.change.number);
        groups.push(group);
    }
    if let Some(within) = within {
        let is_asked = |Listed { change, .. }: &&Listed| {
            change.path.starts_with(within)
                || within.starts_with(&*change.path)
                    && change.before.is_folder()
                    && !change.after.is_folder()
        };
        groups.retain(|group| group.iter().any(is_asked));
    }
    groups
}
