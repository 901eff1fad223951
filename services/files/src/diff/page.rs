//! A page of a diff, and what a diff cannot show.

use deedlog_client::proto::{DiffRequest, DiffResponse, DiffedFile, UndoPlan, UndoStep};
use deedlog_events::undo::Obstacle;
use deedlog_policy::secrets::Masker;

use super::{Diff, Group, Pair};

const PAGE_FILES: usize = 100;
const PAGE_BYTES: usize = 1024 * 1024;
const MAX_PATCH_BYTES: usize = 64 * 1024;

impl Diff {
    /// Only the files of the page are compared.
    pub fn page(&self, masker: &Masker, request: &DiffRequest) -> DiffResponse {
        let most_files = if request.whole { 1 } else { PAGE_FILES };
        let mut page = DiffResponse::default();
        let mut bytes = 0;
        for (group, pair) in self.pairs() {
            page.total += 1;
            if page.total > request.offset.into()
                && page.files.len() < most_files
                && bytes < PAGE_BYTES
            {
                let mut file = self.message(&group, pair, masker);
                file.patch.take_if(|patch| !request.whole && patch.len() > MAX_PATCH_BYTES);
                bytes += file.patch().len();
                page.files.push(file);
            }
        }
        page
    }

    fn message(&self, group: &Group<'_>, pair: Pair, masker: &Masker) -> DiffedFile {
        let absolute_path =
            pair.new.0.to_str().filter(|path| masker.text(path) == *path).map(str::to_owned);
        let file = self.file(group, pair, masker, false);
        DiffedFile {
            path: file.path,
            old_path: file.old_path,
            absolute_path,
            change: file.change.to_string(),
            added: file.added as u64,
            removed: file.removed as u64,
            is_binary: file.is_binary,
            patch: Some(String::from_utf8_lossy(&file.patch).into_owned()),
            left_out: file.left_out,
            has_others_edit: file.has_others_edit,
            undoable: group.undoable,
            redoable: group.redoable,
        }
    }
}

/// Names each call of `plan` whose changes cannot be shown. There is no diff where there is no store.
pub fn unseen(plan: &UndoPlan, diff: Option<&Diff>) -> Vec<String> {
    let own = diff.map(|diff| String::from(diff.machine.store_id()));
    let why = |step: &UndoStep| {
        let has_none =
            [Obstacle::Erased, Obstacle::NoSnapshot].iter().any(|it| it.as_str() == step.reason());
        if step.store.is_some() && step.store != own {
            Some(
                "its files are in another store; run `deedlog diff` on the agent's machine"
                    .to_owned(),
            )
        } else {
            (step.is_incomplete || has_none && step.store.is_none() && !step.beyond_recipe)
                .then(|| step.message.clone())
        }
    };
    let calls = plan.steps.iter().filter(|step| step.memory_id.is_none());
    let calls = calls.filter_map(|step| Some(format!("the call {}: {}", step.id, why(step)?)));
    let damaged = diff.into_iter().flat_map(Diff::damaged_calls);
    calls
        .chain(damaged.map(|call| format!("the call {call}, whose list of files is damaged")))
        .collect()
}
