//! Which calls `diff` and `undo` are about.

use std::path::PathBuf;

use deedlog_client::Client;
use deedlog_client::proto::UndoRequest;
use deedlog_files::{real_path, shown};

use super::run_name;
use crate::exit::{Exit, Outcome};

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
