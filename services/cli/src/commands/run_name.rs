//! A run as a person names it: by its id, by the start of that, or as `last`.

use deedlog_client::proto::FindRunRequest;
use deedlog_client::{Client, Code};
use deedlog_events::run::RunName;
use deedlog_hook::workspace;

use crate::exit::Outcome;
use crate::output;

pub(super) const HELP: &str = "Its id, the start of that, or `last` for the newest in this folder";

/// The id of the run that is meant. A name that means none stays as it is, for the command to judge.
pub(super) async fn resolve(node: &Client, name: String) -> Outcome<String> {
    if name.parse::<RunName>().is_err() {
        return Ok(name);
    }
    let around = std::env::current_dir().map(|here| workspace::around(&here)).unwrap_or_default();
    let folders = around.iter().map(|folder| folder.display().to_string()).collect();
    let is_whole = |id: &str| name.split('@').next() == id.split('@').next();
    match node.find_run(FindRunRequest { name: name.clone(), folders }).await {
        Ok(run) if is_whole(&run.id) => Ok(name),
        Ok(run) => {
            output::note(format!("{name} is the run {}", run.id));
            Ok(run.id)
        }
        Err(error) if error.code == Code::NotFound && name != "last" => Ok(name),
        Err(error) => Err(error.into()),
    }
}

pub(super) async fn resolve_option(node: &Client, name: Option<String>) -> Outcome<String> {
    match name {
        Some(name) => resolve(node, name).await,
        None => Ok(String::new()),
    }
}
