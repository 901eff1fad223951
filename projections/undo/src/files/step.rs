//! The step of a call that has lists of files.

use std::collections::HashSet;
use std::path::Path;

use deedlog_activity::view::Row;
use deedlog_events::files::{ChangeKind, ListedFile};
use deedlog_events::undo::{Obstacle, StepStatus, Verdict};
use deedlog_proto::UndoStep;

use super::{List, RunFiles};
use crate::step::with_verdict;

const NAMED_FILES: usize = 3;

/// What is asked of each step.
pub(crate) struct StepScope<'a> {
    /// Where only some files are: their paths.
    pub(crate) names: Option<HashSet<&'a str>>,
    pub(crate) is_redo: bool,
    pub(crate) reads_content: bool,
}

impl RunFiles {
    pub(crate) fn has_lists(&self, row: &Row) -> bool {
        self.by_call.contains_key(&row.id)
    }

    /// None where the scope has nothing of it. `reaches_further` says that the call did more than change files.
    pub(crate) fn step(
        &self,
        row: &Row,
        step: UndoStep,
        scope: &StepScope<'_>,
        reaches_further: bool,
    ) -> Option<UndoStep> {
        let lists = self.of_call(row);
        let is_asked = |file: &&ListedFile| {
            scope.names.as_ref().is_none_or(|names| names.contains(&*file.path))
        };
        let mut files: Vec<&ListedFile> =
            lists.iter().flat_map(|list| list.files()).filter(is_asked).collect();
        if scope.is_redo {
            files.retain(|file| self.ever_undone.contains(&file.number));
        }
        if files.is_empty() && (scope.is_redo || scope.names.is_some()) {
            return None;
        }

        let gap = lists.iter().find_map(|list| list.content.as_ref()?.gap);
        let is_erased = lists.iter().any(|list| list.content.is_none() && list.facts.count > 0);
        let mut notes = vec![describe(&lists, &files, scope.reads_content)];
        notes.extend(overlaps(lists[0]));
        notes.extend(gap.map(|why| format!("it may have changed more, since {}", why.describe())));
        notes.extend(reaches_further.then(|| "what else it did is not undone".to_owned()));
        let message = notes.join("; ");

        let is_undone = |file: &&ListedFile| self.taken_back.contains(&file.number);
        let has_undone = files.iter().any(is_undone);
        let (left_out, kept): (Vec<&ListedFile>, Vec<_>) =
            files.iter().filter(|file| !is_undone(file)).partition(|file| file.left_out.is_some());
        // A folder that the call made stays for as long as others have files in it.
        let is_open = |file: &&ListedFile| {
            !(has_undone && file.is_folder && file.change == ChangeKind::Created)
        };
        let is_lost =
            left_out.iter().filter_map(|file| file.left_out).any(|why| !why.is_by_design());
        let mut beyond_recipe = false;
        let verdict = if scope.is_redo {
            Verdict::new(if has_undone { StepStatus::Ready } else { StepStatus::Redone }, message)
        } else if is_erased {
            Obstacle::Erased.into()
        } else if kept.iter().any(is_open) {
            Verdict::ready(message)
        } else if is_lost || gap.is_some() && !has_undone {
            Verdict::blocked(Obstacle::NoSnapshot, message)
        } else if has_undone {
            Verdict::new(StepStatus::Undone, message)
        } else if reaches_further || !left_out.is_empty() {
            beyond_recipe = true;
            Verdict::blocked(
                if reaches_further { Obstacle::NoInverse } else { Obstacle::NoSnapshot },
                message,
            )
        } else {
            Verdict::skipped(&message)
        };
        let store = (!files.is_empty()).then(|| lists[0].facts.store.to_string());
        Some(with_verdict(
            UndoStep {
                store,
                beyond_recipe,
                redoable: has_undone,
                is_incomplete: gap.is_some() && !scope.is_redo,
                ..step
            },
            verdict,
        ))
    }
}

fn describe(lists: &[&List], files: &[&ListedFile], reads_content: bool) -> String {
    let workspace = lists[0].content.as_ref().and_then(|content| content.workspace.as_deref());
    let name = |file: &&ListedFile| {
        let path = Path::new(&file.path);
        let short = workspace
            .map_or(path.file_name().map(Path::new), |workspace| path.strip_prefix(workspace).ok());
        let name = short.filter(|short| !short.as_os_str().is_empty()).unwrap_or(path).display();
        if file.left_out.is_some() { format!("{name} (left out)") } else { name.to_string() }
    };
    let names = files.iter().take(NAMED_FILES).map(name).collect::<Vec<_>>().join(", ");
    let what = match files.len() {
        0 => {
            return if workspace.is_some() {
                "no change was seen in the workspace"
            } else {
                "it changed no file"
            }
            .into();
        }
        1 if !reads_content => "1 file".into(),
        count if !reads_content => format!("{count} files"),
        count if count <= NAMED_FILES => names,
        count => format!("{names} and {} more", count - NAMED_FILES),
    };
    match (lists[0].facts.is_late, workspace) {
        (true, _) => format!("changed since this call began, whose end was never heard: {what}"),
        (false, Some(_)) => format!("changed during this command: {what}"),
        (false, None) => format!("it changed {what}"),
    }
}

fn overlaps(list: &List) -> Option<String> {
    let (first, more) = list.facts.overlaps.split_first().filter(|_| list.facts.count > 0)?;
    let more = if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
    Some(format!("it overlaps the call {first}{more}, and their changes cannot be told apart"))
}
