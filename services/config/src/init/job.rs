//! One run of `init` on one client's file.

use super::document::Document;
use super::{Launcher, Plan};
use crate::ConfigError;
use crate::client::ClientFile;
use crate::journal::Journal;
use crate::listing::{List, lists};
use crate::source::Source;

/// One run of `init` on one client's file: the files as they are, and as they are to be.
pub(super) struct Job<'a> {
    pub(super) launcher: &'a Launcher,
    pub(super) file: ClientFile,
    pub(super) client: &'a Source,
    pub(super) client_after: Document,
    pub(super) config: &'a Source,
    pub(super) config_after: Document,
    pub(super) journal: Journal,
    pub(super) plan: Plan,
}

impl Job<'_> {
    /// In this order, after any file of a project's servers, a crash between two writes loses no server.
    pub(super) fn write_config_and_client(&mut self) -> Result<(), ConfigError> {
        self.plan.keep(&self.journal);
        self.plan.change_private(self.config, self.config_after.to_string())?;
        self.plan.change(self.client, self.client_after.to_string())
    }

    /// Where a new entry for deedlog goes.
    pub(super) fn main_list(&self) -> List<'static> {
        let usual: &[&str] = match self.file.client.name {
            "vscode" if self.file.path.ends_with("settings.json") => &["mcp", "servers"],
            _ => self.file.client.list,
        };
        let lists = lists(&self.client.path, &self.client.root);
        let own = lists
            .iter()
            .find(|list| *list == usual)
            .or(lists.iter().find(|list| self.file.client.reads(list)));
        own.cloned().unwrap_or(usual.into())
    }
}
