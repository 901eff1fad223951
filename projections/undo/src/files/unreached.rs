//! What the calls of a plan did that no undo takes back.

use std::collections::HashSet;
use std::path::Path;

use deedlog_activity::view::Row;
use deedlog_events::call::DecisionContent;
use deedlog_events::content_of;
use deedlog_events::files::{Head, HeadMove};
use deedlog_events::origin::Source;
use deedlog_policy::{client_tools, shell};
use deedlog_store::{Detail, ReadError, Reader};
use serde_json::Value;

use super::RunFiles;

const MAX_LISTED: usize = 200;
const SHORT_HASH_CHARS: usize = 12;

#[derive(Default)]
pub(crate) struct Unreached {
    found: Vec<String>,
    workspace: String,
    /// The newest first.
    moves: Vec<HeadMove>,
}

impl Unreached {
    /// Give it the newest call first. Gives what the call is about, and whether it did more than change files.
    pub(crate) fn add(
        &mut self,
        ledger: &Reader,
        files: &RunFiles,
        row: &Row,
    ) -> Result<(Option<Value>, bool), ReadError> {
        let decision: DecisionContent =
            content_of(&ledger.get(row.seq, Detail::Content)?).unwrap_or_default();
        let arguments: Option<Value> =
            decision.arguments.and_then(|json| serde_json::from_str(json.get()).ok());
        let content = files.of_call(row).first().and_then(|list| list.content.as_ref());
        let Some((content, workspace)) =
            content.and_then(|content| Some((content, content.workspace.as_ref()?)))
        else {
            return Ok((arguments, false));
        };
        let [server, tool] =
            [&row.server, &row.tool].map(|name| name.as_deref().unwrap_or_default());
        let is_clients_own = row.source == Some(Source::Hook)
            && row.client.is_some_and(|client| client.as_str() == server);
        let known = self.found.len();
        match arguments
            .as_ref()
            .filter(|_| is_clients_own)
            .and_then(|it| Some((it, client_tools::shell_line(tool, it)?)))
        {
            Some((arguments, line)) => {
                // The workspace has no link in it, and the client's folder may have.
                let folder = decision
                    .folder
                    .as_ref()
                    .filter(|folder| Path::new(folder).starts_with(workspace))
                    .unwrap_or(workspace);
                self.found.extend(shell::beyond_workspace(
                    line,
                    folder.as_ref(),
                    workspace.as_ref(),
                ));
                if ["run_in_background", "is_background"].iter().any(|key| arguments[key] == true) {
                    self.found
                        .push(format!("what the call {} went on to do in the background", row.id));
                }
            }
            None => self.found.push(format!("whatever {server}:{tool} did outside the workspace")),
        }
        if let Some(moved) = &content.head {
            self.workspace.clone_from(workspace);
            self.moves.push(moved.clone());
        }
        Ok((arguments, self.found.len() > known || content.head.is_some()))
    }

    pub(crate) fn into_list(self) -> Vec<String> {
        let head = moved_head(&self.workspace, &self.moves);
        let mut seen = HashSet::new();
        let mut list: Vec<String> =
            head.into_iter().chain(self.found).filter(|it| seen.insert(it.clone())).collect();
        if list.len() > MAX_LISTED {
            let more = list.drain(MAX_LISTED..).count();
            list.push(format!("and {more} more"));
        }
        list
    }
}

/// The command moves HEAD and the index, and leaves the files as they are. It rewinds a branch only
/// where the calls have moved that, and fails if it has moved again since.
fn moved_head(workspace: &str, moves: &[HeadMove]) -> Option<String> {
    let (from, to) = (&moves.last()?.from, &moves.first()?.to);
    let quoted = |word: &Option<String>| {
        shlex::try_quote(word.as_deref().unwrap_or_default()).unwrap_or_default().into_owned()
    };
    let (branch, commit) = (quoted(&from.branch), quoted(&from.commit));
    let tip = moves
        .iter()
        .map(|moved| &moved.to)
        .find(|head| head.branch == from.branch)
        .filter(|tip| *tip != from);
    let mut commands = Vec::new();
    match (&from.branch, tip) {
        _ if from == to => return None,
        (None, _) => commands.push(format!("update-ref --no-deref HEAD {commit}")),
        (_, Some(tip)) if from.commit.is_none() => {
            commands.push(format!("update-ref -d {branch} {}", quoted(&tip.commit)))
        }
        (_, Some(tip)) => {
            commands.push(format!("update-ref {branch} {commit} {}", quoted(&tip.commit)))
        }
        (_, None) => {}
    }
    if from.branch.is_some() && from.branch != to.branch {
        commands.push(format!("symbolic-ref HEAD {branch}"));
    }
    commands.push("reset --quiet".into());
    let git = format!("git -C {}", quoted(&Some(workspace.to_owned())));
    let commands: Vec<String> = commands.iter().map(|command| format!("{git} {command}")).collect();
    Some(format!(
        "HEAD moved from {} to {}. To move it back: {}",
        name(from),
        name(to),
        commands.join(" && ")
    ))
}

fn name(head: &Head) -> String {
    let commit = head
        .commit
        .as_ref()
        .map_or("no commit".into(), |hash| hash.chars().take(SHORT_HASH_CHARS).collect::<String>());
    match &head.branch {
        Some(branch) => format!("{} at {commit}", branch.trim_start_matches("refs/heads/")),
        None => commit,
    }
}
