//! What an undo does to each path, given what is there now.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use deedlog_client::proto::RestoredList;
use deedlog_events::files::{LeftOut, MadeBy};
use deedlog_events::undo::{Obstacle, StepStatus, Verdict};

use super::Request;
use super::disk::obstruction;
use crate::change::Change;
use crate::history::{History, Listed, groups};
use crate::rewind::{OWNER_ALL, States, Stuck, Versions, joined};
use crate::state::State;
use crate::{Error, Store};

pub(super) struct Plan {
    /// By path, so a folder comes before what is in it.
    pub(super) actions: Vec<Action>,
    /// How the lists of an interrupted undo turn out to have ended.
    pub(super) interrupted: Vec<RestoredList>,
    pub(super) damaged: HashSet<String>,
    pub(super) base: PathBuf,
}

pub(super) struct Action {
    pub(super) path: PathBuf,
    pub(super) current: State,
    /// The same, unless an interrupted undo has removed it to make way.
    pub(super) replaced: State,
    pub(super) target: State,
    pub(super) verdict: Verdict,
    /// Whether the calls left it as they found it.
    pub(super) is_unchanged: bool,
    /// Whether the target has edits that were not the calls'.
    pub(super) is_merged: bool,
    /// Whether it would be left alone, but for force.
    pub(super) is_forced: bool,
    pub(super) reverts: Vec<u64>,
    /// That of the newest change first.
    pub(super) calls: Vec<String>,
    /// The same for the paths that renames join, which are restored together or not at all.
    pub(super) group: usize,
    /// Where one file only gets another name: the place of the other action.
    pub(super) other_half: Option<usize>,
    /// Given once it is to be recorded.
    pub(super) number: u64,
}

impl Action {
    pub(super) fn is(&self, status: StepStatus) -> bool {
        self.verdict.status == status
    }

    pub(super) fn acts(&self) -> bool {
        self.current != self.target
    }
}

impl Plan {
    pub(super) fn new(
        versions: &mut Versions<'_>,
        mut history: History,
        request: &Request,
    ) -> Self {
        let interrupted = settle(versions, &mut history);
        let unfinished = interrupted
            .iter()
            .flat_map(|list| &list.failed)
            .map(|number| &history.changes[number].change);
        let unfinished: HashMap<&[u64], &Change> =
            unfinished.map(|change| (&change.reverts[..], change)).collect();

        let made = history.changes.values().filter(|listed| listed.is_made);
        let taken_back = history.taken_back();
        let by = if request.redo { MadeBy::Undo } else { MadeBy::Call };
        let standing: Vec<&Listed> =
            made.filter(|it| it.by == by && !taken_back.contains(&it.change.number)).collect();
        let asked = standing
            .iter()
            .copied()
            .filter(|it| it.calls.iter().any(|call| request.calls.contains(call)));
        let mut actions = Vec::new();
        for (number, group) in groups(asked.collect(), request.within.as_deref()).iter().enumerate()
        {
            actions.extend(of_group(versions, group, number, request, &unfinished));
        }
        actions.sort_by(|one, other| one.path.cmp(&other.path));
        check_moved_on(&mut actions, &standing);
        pair_renames(&mut actions);
        check_each(versions, &mut actions);
        check_folders(&mut actions);
        Self { actions, interrupted, damaged: history.damaged, base: history.base }
    }
}

/// Finds out from the files which changes an interrupted undo has made.
fn settle(versions: &mut Versions<'_>, history: &mut History) -> Vec<RestoredList> {
    let mut settled = Vec::new();
    for list in &history.unconfirmed {
        let mut failed = Vec::new();
        for number in &list.numbers {
            let listed = history.changes.get_mut(number).expect("it is of this list");
            listed.is_made = was_made(versions, &listed.change);
            failed.extend((!listed.is_made).then_some(*number));
        }
        settled.push(RestoredList { id: list.id.clone(), call_id: list.call.clone(), failed });
    }
    settled
}

/// A person may have gone on working since.
fn was_made(versions: &mut Versions<'_>, change: &Change) -> bool {
    let expected = if change.after.is_absent() { change.before } else { change.after };
    let now = versions.store.look_at(&change.path, expected);
    versions.on_disk.extend(now.blob().map(|blob| (blob, change.path.0.clone())));
    let backwards = Change { before: change.after, after: change.before, ..change.clone() };
    match (now, change.after) {
        _ if now == change.after || change.before == change.after => true,
        _ if now == change.before || now.is_absent() => false,
        (State::Folder { mode }, State::Folder { mode: wanted }) => mode != wanted | OWNER_ALL,
        _ => {
            change.before.is_absent()
                || versions.revert(&backwards, now).is_ok_and(|again| again == now)
        }
    }
}

fn of_group(
    versions: &mut Versions<'_>,
    group: &[&Listed],
    number: usize,
    request: &Request,
    unfinished: &HashMap<&[u64], &Change>,
) -> Vec<Action> {
    let mut by_path: BTreeMap<&Path, Vec<&Listed>> = BTreeMap::new();
    for listed in group {
        by_path.entry(&listed.change.path).or_default().push(listed);
    }
    let mut changes = joined(group);
    if let [.., last] = &mut changes[..] {
        take_in_grown(versions.store, last);
    }
    let last_of: HashMap<&Path, State> =
        changes.iter().map(|change| (&*change.path, change.after)).collect();
    let mut actions = Vec::new();
    for (path, listed) in by_path {
        let current =
            last_of.get(path).map_or(State::Absent, |last| versions.store.look_at(path, *last));
        versions.on_disk.extend(current.blob().map(|blob| (blob, path.to_owned())));
        let mut calls: Vec<String> =
            listed.iter().rev().flat_map(|listed| listed.calls.clone()).collect();
        calls.retain(|call| request.calls.contains(call));
        actions.push(Action {
            path: path.to_owned(),
            current,
            replaced: current,
            target: current,
            verdict: Verdict::ready(String::new()),
            is_unchanged: !last_of.contains_key(path),
            is_merged: false,
            is_forced: false,
            reverts: listed.iter().map(|listed| listed.change.number).collect(),
            calls,
            group: number,
            other_half: None,
            number: 0,
        });
    }

    let states: States =
        actions.iter().map(|action| (action.path.clone(), action.current)).collect();
    let is_late = !changes.is_empty() && group.iter().any(|listed| listed.is_late);
    let is_forced =
        request.force && (is_late || versions.rewind(&changes, states.clone(), false).is_err());
    let targets = match versions.rewind(&changes, states, request.force) {
        Ok(_) if is_late && !request.force => {
            let why = "the end of its call was never heard, so this may be a person's work; --force restores it";
            Err(Verdict::blocked(Obstacle::OutcomeUnknown, why))
        }
        targets => targets.map_err(verdict_of),
    };
    let earlier: HashSet<_> = changes.iter().map(|change| change.before.blob()).collect();
    for action in &mut actions {
        let begun = unfinished.get(&action.reverts[..]).filter(|begun| {
            let changes_type = begun.before.is_folder() != begun.after.is_folder();
            action.current == begun.before || action.current.is_absent() && changes_type
        });
        match (begun, &targets) {
            (Some(begun), _) => (action.replaced, action.target) = (begun.before, begun.after),
            (None, Ok(targets)) => action.target = targets[&action.path],
            (None, Err(verdict)) => action.verdict = verdict.clone(),
        }
        action.is_merged = !earlier.contains(&action.target.blob());
        action.is_forced = is_forced;
    }
    actions
}

/// An ignored file that was small, and so was kept, can be restored once what it has become is saved.
fn take_in_grown(store: &Store, change: &mut Change) {
    if matches!(change.before, State::File { .. })
        && change.after.left_out() == Some(LeftOut::Ignored)
    {
        let is_as_left = store.look_at(&change.path, change.after) == change.after;
        change.after =
            if is_as_left { store.look_at(&change.path, State::Absent) } else { State::Absent };
    }
}

/// What the calls made is not gone where a call that stands has only moved it.
fn check_moved_on(actions: &mut [Action], standing: &[&Listed]) {
    let moves = standing
        .iter()
        .filter(|Listed { change, .. }| change.other_half.is_some() && change.after.is_absent());
    let last_moves: HashMap<&Path, u64> =
        moves.map(|listed| (&*listed.change.path, listed.change.number)).collect();
    for action in actions
        .iter_mut()
        .filter(|action| !action.is_unchanged && !action.acts() && action.current.is_absent())
    {
        if last_moves.get(&*action.path) > action.reverts.last() && action.is(StepStatus::Ready) {
            action.verdict = Verdict::blocked(
                Obstacle::ChangedSince,
                "a later call has moved it; undo that one first",
            );
        }
    }
}

pub(super) fn verdict_of(stuck: Stuck) -> Verdict {
    match stuck {
        Stuck::Collision => Verdict::blocked(
            Obstacle::ChangedSince,
            "a later change collides, so it is left alone; --force restores it",
        ),
        Stuck::MovedIn => Verdict::blocked(
            Obstacle::MovedIn,
            format!("{}; --force removes it", Obstacle::MovedIn.describe()),
        ),
        Stuck::LeftOut(why) => left_out(why),
        Stuck::Store(Error::Missing) => {
            Verdict::blocked(Obstacle::NoSnapshot, Error::Missing.to_string())
        }
        Stuck::Store(Error::Damaged) => Obstacle::Damaged.into(),
        Stuck::Store(error) => Verdict::new(StepStatus::Failed, error.to_string()),
    }
}

fn left_out(why: LeftOut) -> Verdict {
    let message = format!("not undone: it was left out, since {}", why.describe());
    if why.is_by_design() {
        Verdict::skipped(&message)
    } else {
        Verdict::blocked(Obstacle::NoSnapshot, message)
    }
}

fn pair_renames(actions: &mut [Action]) {
    let leaving =
        actions.iter().enumerate().filter(|(_, action)| action.acts() && action.target.is_absent());
    let mut leaving: HashMap<(usize, State), usize> =
        leaving.map(|(at, action)| ((action.group, action.current), at)).collect();
    for at in 0..actions.len() {
        let Action { group, current, target, .. } = actions[at];
        if current.is_absent()
            && !target.is_folder()
            && let Some(source) = leaving.remove(&(group, target))
        {
            actions[at].other_half = Some(source);
            actions[source].other_half = Some(at);
        }
    }
}

/// Stops each group that has a path which cannot be written, or must not be.
fn check_each(versions: &Versions<'_>, actions: &mut [Action]) {
    let is_planned = |path: &Path| {
        actions
            .binary_search_by(|it| it.path.as_path().cmp(path))
            .is_ok_and(|at| actions[at].is(StepStatus::Ready))
    };
    let problem = |action: &Action| {
        let unkept = action.current.left_out().or(action.target.left_out());
        if action.is_unchanged {
            None
        } else if obstruction(&action.path).is_some_and(|above| !is_planned(&above)) {
            Some(Obstacle::ThroughLink.into())
        } else if !action.acts() || action.other_half.is_some() || !action.is(StepStatus::Ready) {
            None
        } else if let Some(why) = unkept {
            Some(left_out(why))
        } else {
            versions.get(action.target.blob()?).err().map(Stuck::Store).map(verdict_of)
        }
    };
    let stopped: HashMap<usize, Verdict> =
        actions.iter().filter_map(|action| Some((action.group, problem(action)?))).collect();
    for action in actions {
        if let Some(verdict) = stopped.get(&action.group) {
            action.verdict = verdict.clone();
        }
    }
}

/// A folder goes only where nothing is left in it.
fn check_folders(actions: &mut [Action]) {
    let mut emptied: HashSet<PathBuf> = HashSet::new();
    let mut filled: HashSet<PathBuf> = HashSet::new();
    for action in
        actions.iter_mut().rev().filter(|action| action.is(StepStatus::Ready) && action.acts())
    {
        if action.current.is_folder() && !action.target.is_folder() {
            let children = fs::read_dir(&action.path);
            let is_emptied = children.is_ok_and(|mut children| {
                children.all(|it| it.is_ok_and(|it| emptied.contains(&it.path())))
            });
            if !is_emptied || filled.contains(&action.path) {
                action.verdict = match action.target {
                    State::Absent => {
                        Verdict::skipped("the folder stays, since it holds other files")
                    }
                    _ => Verdict::blocked(
                        Obstacle::ChangedSince,
                        "a folder that holds other files is in its place",
                    ),
                };
                continue;
            }
        }
        if action.target.is_absent() {
            emptied.insert(action.path.clone());
        } else {
            filled.extend(action.path.ancestors().skip(1).map(Path::to_owned));
        }
    }
}
