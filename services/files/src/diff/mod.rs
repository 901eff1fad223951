//! What some calls did to each file, as a patch. What others changed between the calls is left out.

mod binary;
mod page;
mod patch;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use deedlog_events::files::{ChangeKind, MadeBy};
use deedlog_policy::secrets::Masker;
use serde::Serialize;

pub use self::page::unseen;
use self::patch::Side;
use crate::change::Change;
use crate::history::{History, Listed, groups};
use crate::rewind::{States, Versions, joined};
use crate::state::State;
use crate::undo::Request;
use crate::{Error, Machine, shown};

#[derive(Serialize)]
pub struct FileDiff {
    /// Relative to the workspace, where it lies in that.
    pub path: String,
    /// Of a file that was moved.
    pub old_path: Option<String>,
    pub change: ChangeKind,
    pub added: usize,
    pub removed: usize,
    pub is_binary: bool,
    /// Why no patch that is to be applied may have it.
    pub left_out: Option<String>,
    /// Whether the store should have a version of it, and cannot give that.
    pub is_lost: bool,
    /// Whether it shows an edit that another made between two calls, since that cannot be taken out.
    pub has_others_edit: bool,
    /// With secrets masked. Empty where there is nothing to show.
    #[serde(serialize_with = "as_text")]
    pub patch: Vec<u8>,
}

/// A file as it was, and as it became.
struct Pair {
    old: (PathBuf, State),
    new: (PathBuf, State),
}

/// What is known of the files that renames join.
struct Group<'a> {
    versions: Versions<'a>,
    has_others_edit: bool,
    /// Whether some of its changes stand, and whether some are undone.
    undoable: bool,
    redoable: bool,
}

impl Pair {
    /// A folder has nothing to show.
    fn is_shown(&self) -> bool {
        [self.old.1, self.new.1]
            .iter()
            .any(|state| state.blob().is_some() || state.left_out().is_some())
    }
}

pub struct Diff {
    machine: Machine,
    history: History,
    request: Request,
}

impl Machine {
    /// Of the request, only the calls and the path count.
    pub async fn diff(&self, request: Request) -> Result<Diff, Error> {
        Ok(Diff { machine: self.clone(), history: self.history(&request.run_id).await?, request })
    }
}

impl Diff {
    /// The calls whose lists do not open.
    fn damaged_calls(&self) -> impl Iterator<Item = &String> {
        self.history.damaged.intersection(&self.request.calls)
    }

    /// By path. Only `with_binary` does a patch have the bytes of a file that is no text.
    pub fn files<'a>(
        &'a self,
        masker: &'a Masker,
        with_binary: bool,
    ) -> impl Iterator<Item = FileDiff> + 'a {
        self.pairs().map(move |(group, pair)| self.file(&group, pair, masker, with_binary))
    }

    /// It reads no file that it can do without.
    fn pairs(&self) -> impl Iterator<Item = (Rc<Group<'_>>, Pair)> {
        let taken_back = self.history.taken_back();
        let is_asked = |listed: &&Listed| {
            listed.by == MadeBy::Call
                && listed.calls.iter().any(|call| self.request.calls.contains(call))
        };
        let changes = self.history.changes.values().filter(is_asked).collect();
        groups(changes, self.request.within.as_deref()).into_iter().flat_map(move |group| {
            let mut versions = Versions::new(&self.machine.store);
            let (pairs, has_others_edit) = pairs(&mut versions, &joined(&group));
            let is_undone = |listed: &&Listed| taken_back.contains(&listed.change.number);
            let undoable = !group.iter().all(is_undone);
            let redoable = group.iter().any(is_undone);
            let group = Rc::new(Group { versions, has_others_edit, undoable, redoable });
            pairs.into_iter().filter(Pair::is_shown).map(move |pair| (Rc::clone(&group), pair))
        })
    }

    fn file(
        &self,
        group: &Group<'_>,
        Pair { old, new }: Pair,
        masker: &Masker,
        with_binary: bool,
    ) -> FileDiff {
        let relative =
            |path: &'_ Path| path.strip_prefix(&self.history.base).unwrap_or(path).to_owned();
        let [old_path, new_path] = [&old.0, &new.0].map(|path| relative(path));
        let name = |path: &Path| masker.text(&shown(path)).into_owned();
        let change = match (old.1, new.1) {
            _ if old_path != new_path => ChangeKind::Moved,
            (State::Absent, _) => ChangeKind::Created,
            (_, State::Absent) => ChangeKind::Deleted,
            _ => ChangeKind::Changed,
        };
        let mut diff = FileDiff {
            path: name(&new_path),
            old_path: (change == ChangeKind::Moved).then(|| name(&old_path)),
            change,
            added: 0,
            removed: 0,
            is_binary: false,
            left_out: None,
            is_lost: false,
            has_others_edit: group.has_others_edit,
            patch: Vec::new(),
        };
        if let Some(why) = old.1.left_out().or(new.1.left_out()) {
            return FileDiff { left_out: Some(why.describe().into()), ..diff };
        }
        let side = |path, state: State| {
            Ok::<_, Error>(
                state
                    .blob()
                    .map(|blob| group.versions.get(blob))
                    .transpose()?
                    .map(|bytes| Side::new(path, state, bytes)),
            )
        };
        match (side(&old_path, old.1), side(&new_path, new.1)) {
            (Ok(old), Ok(new)) => patch::write(&mut diff, old, new, masker, with_binary),
            (Err(error), _) | (_, Err(error)) => {
                (diff.left_out, diff.is_lost) = (Some(error.to_string()), true)
            }
        }
        if old_path.is_absolute() || new_path.is_absolute() {
            diff.left_out.get_or_insert_with(|| "it lies outside the workspace".into());
        }
        diff
    }
}

/// One for each path, from its state before the first change. Also says whether they have a person's
/// edit, which came between two changes and cannot be taken out.
fn pairs(versions: &mut Versions<'_>, changes: &[Change]) -> (Vec<Pair>, bool) {
    let first: States =
        changes.iter().rev().map(|change| (change.path.0.clone(), change.before)).collect();
    // To rewind the opposite changes, in the opposite order, is to make these.
    let opposite = |change: &Change| Change {
        number: !change.number,
        before: change.after,
        after: change.before,
        other_half: change.other_half.map(|number| !number),
        is_moved_in: false,
        ..change.clone()
    };
    let made =
        versions.rewind(&Vec::from_iter(changes.iter().rev().map(opposite)), first.clone(), false);
    let has_others_edit = made.is_err();
    let last = made.unwrap_or_else(|_| {
        changes.iter().map(|change| (change.path.0.clone(), change.after)).collect()
    });
    let pairs = last
        .into_iter()
        .map(|(path, new)| Pair { old: (path.clone(), first[&path]), new: (path, new) });
    let pairs: Vec<Pair> = pairs.filter(|pair| pair.old != pair.new).collect();
    match &pairs[..] {
        [gone, made] | [made, gone] if gone.new.1.is_absent() && made.old.1.is_absent() => {
            (vec![Pair { old: gone.old.clone(), new: made.new.clone() }], has_others_edit)
        }
        _ => (pairs, has_others_edit),
    }
}

fn as_text<S: serde::Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&String::from_utf8_lossy(bytes))
}
