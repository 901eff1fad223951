//! What a line would do, as far as its words tell. It is followed step by step, with its folder,
//! its variables and its pipes, and nothing is run.

mod changers;
mod code;
mod commands;
mod databases;
mod disks;
mod files;
mod named;
mod output;
mod walk;
mod words;

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use deedlog_events::words;
use serde::Serialize;

use self::walk::Walk;
use super::{Command, Script};
use crate::places::{Place, Places};

pub(super) use self::changers::changed_files;
pub(crate) use self::databases::drops_data;

words! {
    pub enum EffectKind { Write, Move, Delete, DeleteTree, ForcePush, DropDatabase, RunDownload, Deedlog }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Effect {
    pub kind: EffectKind,
    /// A path, a program, or one of deedlog's commands.
    pub target: String,
    /// `unknown` where the target is no path.
    pub place: Place,
}

#[derive(Debug, Default)]
pub struct Reading {
    pub commands: Vec<Command>,
    /// The files of this machine that it names, absolute and normalised.
    pub paths: BTreeSet<String>,
    pub effects: BTreeSet<Effect>,
    /// Whether a limit was met, so that there may be more of each.
    pub is_partial: bool,
}

impl Effect {
    pub(crate) fn new(kind: EffectKind, target: &str) -> Self {
        Self { kind, target: target.to_owned(), place: Place::Unknown }
    }

    pub(crate) fn on(kind: EffectKind, path: &Path, place: Place) -> Self {
        Self { kind, target: path.display().to_string(), place }
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.target)?;
        if self.place == Place::Unknown { Ok(()) } else { write!(f, " ({})", self.place) }
    }
}

impl Reading {
    pub(crate) fn of_line(line: &str, places: &Places, folder: PathBuf) -> Self {
        let script = Script::parse(line);
        let mut walk = Walk::new(places, folder);
        walk.follow(&script);
        Self { commands: script.commands, ..walk.found }
    }
}
