//! Which calls `diff` and `undo` are about, and the store that has their files.

use std::path::PathBuf;

use deedlog_client::proto::UndoRequest;
use deedlog_client::{Client, Code};
use deedlog_files::{Machine, real_path, shown};

use super::run_name;
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Selector {
    /// A run: its id, or the start of that [default: last, the newest in this folder]
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    /// Only this turn of the run, from 1
    #[arg(long, value_name = "N", conflicts_with = "call")]
    turn: Option<u32>,
    /// One call or memory change
    #[arg(long, value_name = "ID")]
    call: Option<String>,
    /// Only the steps from this time on: RFC 3339, a date, or an age such as 2h
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Only this file, or those in this folder
    #[arg(long, value_name = "PATH")]
    file: Option<PathBuf>,
}

impl Selector {
    /// The request for a plan by the record, and the file's exact path.
    pub(super) async fn resolve(self, node: &Client) -> Outcome<(UndoRequest, Option<PathBuf>)> {
        let run = self.run.or_else(|| self.call.is_none().then(|| "last".into()));
        let file = self
            .file
            .map(|path| std::path::absolute(&path).map_err(Exit::file(&path)))
            .transpose()?;
        let file = file.map(|path| real_path(&path));
        let request = UndoRequest {
            run_id: run_name::resolve_option(node, run).await?,
            call_id: self.call.unwrap_or_default(),
            since: self.since.unwrap_or_default(),
            turn: self.turn,
            file: file.as_deref().map(shown).unwrap_or_default(),
            record_only: true,
            ..UndoRequest::default()
        };
        Ok((request, file))
    }
}

/// This machine's store, once it has sent the lists that a hook could not, and has carried out the erasures that wait.
pub(super) async fn caught_up_store(
    node: &Client,
    context: &Context,
    request: &UndoRequest,
) -> Outcome<Option<Machine>> {
    let machine =
        match Machine::existing(node, context.local.dir.path(), context.snapshot_limits()).await {
            // A caller who may read no content can still be shown the plan.
            Err(deedlog_files::Error::Node(error)) if error.code == Code::PermissionDenied => None,
            opened => opened?,
        };
    if let Some(machine) = &machine {
        let run = request.run_id.split('@').next().unwrap_or_default();
        if let Err(error) = machine.catch_up(run).await {
            output::note(format!("warning: the store of files is behind the ledger: {error}"));
        }
    }
    Ok(machine)
}
