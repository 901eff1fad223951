//! Makes changes of the differences that were found at one time, and pairs the halves of renames.

use std::collections::{HashMap, HashSet};

use super::scan::Difference;
use crate::change::{Change, ExactPath};
use crate::state::{Identity, State};

/// One for each difference, in order, and numbered from `first`.
pub(super) fn changes(differences: &[Difference], first: u64) -> Vec<Change> {
    let were_here: HashSet<Identity> =
        differences.iter().map(|it| it.before.stamp.identity).collect();
    let change = |(difference, number): (&Difference, u64)| Change {
        number,
        path: ExactPath(difference.path.clone()),
        before: difference.before.state,
        after: difference.after.state,
        other_half: None,
        is_moved_in: difference.is_old
            && difference.before.state.is_absent()
            && !were_here.contains(&difference.after.stamp.identity),
        reverts: Vec::new(),
    };
    let mut changes: Vec<Change> = differences.iter().zip(first..).map(change).collect();

    // A folder that moves is its files, which each move.
    let mut gone: HashMap<(Identity, State), usize> = HashMap::new();
    for (at, Difference { before, after, .. }) in differences.iter().enumerate() {
        if after.state.is_absent() && !before.state.is_folder() {
            gone.insert((before.stamp.identity, before.state), at);
        }
    }
    for (at, Difference { before, after, .. }) in differences.iter().enumerate() {
        if before.state.is_absent()
            && let Some(source) = gone.remove(&(after.stamp.identity, after.state))
        {
            changes[at].other_half = Some(changes[source].number);
            changes[source].other_half = Some(changes[at].number);
        }
    }
    changes
}
