//! Makes changes of the differences that were found at one time, and pairs the halves of renames.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::scan::Difference;
use crate::change::{Change, ExactPath};
use crate::state::{Identity, State};

/// One for each difference, which are in the order of their paths, and numbered from `first`. None for
/// what is in a folder that was left out and has only moved.
pub(super) fn changes(differences: &[Difference], first: u64) -> Vec<Option<Change>> {
    let kept = differences.iter().filter(|it| it.before.state.left_out().is_none());
    let were_kept: HashSet<Identity> = kept.map(|it| it.before.stamp.identity).collect();
    let change =
        |(Difference { path, before, after, is_old }, number): (&Difference, u64)| Change {
            number,
            path: ExactPath(path.clone()),
            before: before.state,
            after: after.state,
            other_half: None,
            is_moved_in: *is_old
                && after.stamp.identity != before.stamp.identity
                && !were_kept.contains(&after.stamp.identity),
            reverts: Vec::new(),
        };
    let mut changes: Vec<Change> = differences.iter().zip(first..).map(change).collect();

    // A folder that is kept moves as its files, which each move.
    let gone = differences
        .iter()
        .enumerate()
        .filter(|(_, it)| it.after.state.is_absent() && !it.before.state.is_folder());
    let mut gone: HashMap<Identity, usize> =
        gone.map(|(at, it)| (it.before.stamp.identity, at)).collect();
    let mut moved_whole: HashSet<&Path> = HashSet::new();
    for (at, Difference { path, after, .. }) in
        differences.iter().enumerate().filter(|(_, it)| it.before.state.is_absent())
    {
        let as_it_was =
            |was: State| was.left_out().map_or(after.state, |why| after.stamp.left_out(why));
        let source = gone.get(&after.stamp.identity).copied();
        let Some(source) =
            source.filter(|source| as_it_was(changes[*source].before) == changes[*source].before)
        else {
            continue;
        };
        gone.remove(&after.stamp.identity);
        changes[source].other_half = Some(changes[at].number);
        changes[at].other_half = Some(changes[source].number);
        changes[at].after = changes[source].before;
        changes[at].is_moved_in = false;
        moved_whole.extend(after.state.is_folder().then_some(path.as_path()));
    }
    let is_within_moved =
        |change: &Change| change.path.ancestors().skip(1).any(|above| moved_whole.contains(above));
    changes
        .into_iter()
        .map(|change| Some(change).filter(|change| !is_within_moved(change)))
        .collect()
}
