//! Snapshots around calls, and whose each change is.
//!
//! Whenever a call begins or ends, its paths get a snapshot, and so do those of the open calls that
//! overlap it. What has changed belongs to the calls that were open on that path, and else to nobody.

mod folder;
mod head;
mod numbering;
mod roots;
mod rules;
mod scan;
mod tree;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Instant, SystemTime};

use deedlog_events::files::{Head, HeadMove, LeftOut, MAX_OVERLAPS, MadeBy};
use deedlog_events::time;
use serde::{Deserialize, Serialize};

pub use self::roots::{Watched, real_path};
use self::tree::Root;
use crate::change::{Change, ExactPath, Heading};
use crate::state::{TICK_NS, nanoseconds};
use crate::{Error, Store};

/// A call of which no end is heard for this long is closed, as the node closes its row.
pub(crate) const LONGEST_OPEN_US: i64 = 60 * 60 * 1_000_000;

/// Which open calls have ended.
pub enum Ending {
    /// The oldest of this likeness.
    Call { likeness: String, has_run: bool },
    /// Those of a turn that has just ended, or of this subagent's.
    Turn { subagent: String },
    /// Those of an earlier turn, at an unknown time.
    EarlierTurn,
    /// All of the run, at an unknown time.
    Run,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct OpenCall {
    call: String,
    pub(crate) run: String,
    likeness: String,
    subagent: String,
    began_us: i64,
    /// The same by the system's clock, which dates files.
    began_ns: i64,
    workspace: ExactPath,
    is_whole_workspace: bool,
    head: Option<Head>,
    pub(crate) roots: Vec<Root>,
    pub(crate) changes: Vec<Change>,
    overlaps: BTreeSet<String>,
    gap: Option<LeftOut>,
}

impl OpenCall {
    fn new(watched: &Watched) -> Self {
        Self {
            call: watched.call.clone(),
            run: watched.run.clone(),
            likeness: watched.likeness.clone(),
            subagent: watched.subagent.clone(),
            began_us: time::now_us(),
            began_ns: nanoseconds(SystemTime::now()),
            workspace: ExactPath(watched.workspace.clone()),
            is_whole_workspace: watched.is_whole_workspace,
            head: watched.is_whole_workspace.then(|| head::read(&watched.workspace)).flatten(),
            roots: watched.roots(),
            changes: Vec::new(),
            overlaps: BTreeSet::new(),
            gap: None,
        }
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.roots.iter().any(|root| other.roots.iter().any(|other| root.overlaps(other)))
    }
}

impl Store {
    /// Oldest first.
    pub(crate) fn open_calls(&self) -> Result<Vec<OpenCall>, Error> {
        let rows = self.select("SELECT body FROM open_calls ORDER BY rowid", [])?;
        Ok(rows.into_iter().flat_map(|(body,)| self.unseal(body)).collect())
    }

    /// Returns once the files are synced. For a call that is open already, it only takes another snapshot.
    pub(crate) fn begin(&self, watched: &Watched, deadline: Instant) -> Result<(), Error> {
        self.write(|| {
            self.close_forgotten(deadline)?;
            let mut call = OpenCall::new(watched);
            let mut others = self.open_calls()?;
            call.gap = self.take_snapshots(&call, &mut others, None, deadline)?;
            if others.iter().all(|other| other.call != call.call) {
                for other in &mut others {
                    if other.overlaps(&call) {
                        other.overlaps.insert(call.call.clone());
                        call.overlaps.insert(other.call.clone());
                    }
                }
                self.execute(
                    "INSERT INTO open_calls VALUES (?, ?)",
                    (&call.call, self.seal(&call)),
                )?;
            }
            self.update(&others)
        })
    }

    /// Leaves the lists of the calls that have ended to be sent.
    pub(crate) fn end(&self, run: &str, ending: &Ending, deadline: Instant) -> Result<(), Error> {
        let has_ended = |call: &OpenCall| match ending {
            Ending::Call { likeness, .. } => call.likeness == *likeness,
            Ending::Turn { subagent } => call.subagent == *subagent,
            Ending::EarlierTurn => call.subagent.is_empty(),
            Ending::Run => true,
        };
        let ended = || {
            let calls =
                self.open_calls()?.into_iter().filter(|call| call.run == run && has_ended(call));
            let most = if matches!(ending, Ending::Call { .. }) { 1 } else { usize::MAX };
            Ok::<Vec<OpenCall>, Error>(calls.take(most).collect())
        };
        // So a hook that ends nothing waits for no other's snapshot.
        if ended()?.is_empty() {
            return Ok(());
        }
        self.write(|| ended()?.iter().try_for_each(|call| self.close(call, ending, deadline)))
    }

    fn close_forgotten(&self, deadline: Instant) -> Result<(), Error> {
        let calls = self.open_calls()?;
        let mut forgotten =
            calls.iter().filter(|call| time::now_us() - call.began_us > LONGEST_OPEN_US);
        forgotten.try_for_each(|call| self.close(call, &Ending::Run, deadline))
    }

    fn close(&self, call: &OpenCall, ending: &Ending, deadline: Instant) -> Result<(), Error> {
        let mut open = self.open_calls()?;
        let Some(at) = open.iter().position(|other| other.call == call.call) else { return Ok(()) };
        // An edit that is known to have run owns the files that it names, whatever command is open.
        let editor = (matches!(ending, Ending::Call { has_run: true, .. })
            && !call.is_whole_workspace)
            .then_some(at);
        self.take_snapshots(call, &mut open, editor, deadline)?;
        let call = open.remove(at);
        self.update(&open)?;
        self.execute("DELETE FROM open_calls WHERE call = ?", [&call.call])?;

        let workspace = Root { path: call.workspace.clone(), is_deep: true };
        for root in call.roots.iter().filter(|root| **root != workspace) {
            let tree = self.tree_of(root);
            let is_watched = open.iter().any(|other| other.roots.contains(root));
            // `status` tells what it has left out.
            let has_left_out =
                self.tree(tree)?.is_some_and(|tree| !tree.omitted.left_out.is_empty());
            if !is_watched && !has_left_out {
                self.delete_tree(tree)?;
            }
        }
        self.queue_lists(&call, call.is_whole_workspace.then(|| self.tree_of(&workspace)), ending)
    }

    fn queue_lists(
        &self,
        call: &OpenCall,
        tree: Option<i64>,
        ending: &Ending,
    ) -> Result<(), Error> {
        let head = call
            .head
            .clone()
            .and_then(|from| Some(HeadMove { from, to: head::read(&call.workspace)? }));
        let heading = Heading {
            call: &call.call,
            by: MadeBy::Call,
            base: &call.workspace,
            is_whole_workspace: call.is_whole_workspace,
            gap: call.gap,
            head: head.filter(|head| head.from != head.to),
        };
        for (mut list, changes) in self.lists(&heading, &call.changes) {
            list.overlaps = call.overlaps.iter().take(MAX_OVERLAPS).cloned().collect();
            list.is_late = matches!(ending, Ending::EarlierTurn | Ending::Run);

            self.keep(&list, &call.run, tree, changes.iter().flat_map(Change::needs))?;
            self.queue(&list, &call.run)?;
        }
        Ok(())
    }

    /// Of the roots of `call`, whose gap it gives, and of the `open` calls that overlap it. Those that
    /// watch a root get its changes.
    fn take_snapshots(
        &self,
        call: &OpenCall,
        open: &mut [OpenCall],
        editor: Option<usize>,
        deadline: Instant,
    ) -> Result<Option<LeftOut>, Error> {
        let overlapping = open.iter().filter(|other| other.overlaps(call));
        let roots: BTreeSet<Root> =
            overlapping.chain([call]).flat_map(|call| call.roots.clone()).collect();
        let mut gap = None;
        let mut found = BTreeMap::new();
        // What lies in another goes first, since that one may take all of the time.
        for root in roots.iter().rev() {
            let snapshot = self.scan(root, deadline)?;
            gap = gap.or(snapshot.gap.filter(|_| call.roots.contains(root)));
            let watchers: Vec<usize> =
                (0..open.len()).filter(|at| open[*at].roots.contains(root)).collect();
            for &at in &watchers {
                open[at].gap = open[at].gap.or(snapshot.gap);
            }
            // An edit may write a draft beside its file, and rename that after another call's snapshot.
            let edits =
                watchers.iter().map(|at| &open[*at]).filter(|call| !call.is_whole_workspace);
            let drafts_from_ns =
                edits.map(|edit| edit.began_ns - TICK_NS).min().unwrap_or(i64::MAX);
            for mut difference in snapshot.differences.into_iter().filter(|_| !watchers.is_empty())
            {
                difference.is_old &= difference.after.stamp.identity.born_ns < drafts_from_ns;
                let (_, known) =
                    found.entry(difference.path.clone()).or_insert((difference, BTreeSet::new()));
                known.extend(&watchers);
            }
        }

        let (differences, watchers): (Vec<_>, Vec<BTreeSet<usize>>) = found.into_values().unzip();
        let changes = numbering::changes(&differences, self.take_numbers(differences.len())?);
        for (change, watchers) in changes.into_iter().zip(watchers) {
            let Some(change) = change else { continue };
            let is_edited = editor.is_some_and(|editor| watchers.contains(&editor));
            for at in watchers {
                if !is_edited || !open[at].is_whole_workspace {
                    open[at].changes.push(change.clone());
                }
            }
        }
        Ok(gap)
    }

    fn update(&self, calls: &[OpenCall]) -> Result<(), Error> {
        let update = |call: &OpenCall| {
            self.execute(
                "UPDATE open_calls SET body = ? WHERE call = ?",
                (self.seal(call), &call.call),
            )
        };
        calls.iter().try_for_each(update)
    }
}
