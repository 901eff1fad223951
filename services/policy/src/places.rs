//! Where a path lies: in the workspace, in a temporary folder, or among deedlog's own files.
//!
//! A path may hold a shell's wildcards. No file system is asked, so no link is followed.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use deedlog_events::ruling::Surroundings;
use deedlog_events::words;
use glob::{MatchOptions, Pattern};

use crate::client_tools::normalise;
use crate::shell::is_in;

const TEMP_FOLDERS: &str =
    "/tmp /var/tmp /dev/shm /private/tmp /private/var/tmp /var/folders /private/var/folders";
/// deedlog's config, its data, and the files that hold its hooks, under a home.
const USUAL_OWN: &str = ".config/deedlog .local/share/deedlog .local/state/deedlog .claude/settings.json \
    .codex/hooks.json .codex/config.toml .gemini/settings.json .cursor/hooks.json .copilot/hooks/deedlog.json";
/// What is written to these is on no disk.
const HARMLESS_DEVICES: &str = "null zero full random urandom std tty cu. pts ptmx console fd shm mqueue tcp udp \
    kmsg log clipboard serial";
const UNKNOWN_HOME: &str = "/home/~";
const MAX_NAME_BYTES: usize = 255;

words! {
    /// `workspace` is the workspace itself, or all that is in it.
    pub enum Place { Inside, Workspace, Git, Temp, Deedlog, Device, Outside, Unknown }
}

pub struct Places {
    pub(crate) folder: PathBuf,
    pub(crate) home: PathBuf,
    /// The first is its real path.
    pub(crate) workspace: Vec<PathBuf>,
    /// The first is that of `TMPDIR`.
    pub(crate) temp: Vec<PathBuf>,
    own: Vec<PathBuf>,
}

/// Whether one of deedlog's own files lies where it is looked for anyway.
pub fn is_usual(own: &Path, home: &Path) -> bool {
    USUAL_OWN.split(' ').any(|usual| own.starts_with(home.join(usual)))
}

impl Places {
    pub fn new(around: &Surroundings) -> Self {
        let absolute = |path: &str| normalise(&Path::new("/").join(path));
        let folder = absolute(&around.folder);
        let home = absolute(if around.home.is_empty() { UNKNOWN_HOME } else { &around.home });
        let mut workspace: Vec<PathBuf> = around.workspace.iter().map(|it| absolute(it)).collect();
        if workspace.is_empty() {
            workspace.push(folder.clone());
        }
        let named_temp = Some(absolute(&around.temp)).filter(|temp| temp.parent().is_some());
        let usual_own = USUAL_OWN.split(' ').map(|usual| home.join(usual));
        Self {
            temp: named_temp
                .into_iter()
                .chain(TEMP_FOLDERS.split(' ').map(PathBuf::from))
                .collect(),
            own: usual_own.chain(around.own.iter().map(|it| absolute(it))).collect(),
            folder,
            home,
            workspace,
        }
    }

    /// Those of another machine, where nothing is the workspace.
    pub(crate) fn elsewhere() -> Self {
        Self { workspace: Vec::new(), own: Vec::new(), ..Self::new(&Surroundings::default()) }
    }

    /// A path that no shell has read, in which only `~` is special.
    pub(crate) fn resolve(&self, path: &str) -> PathBuf {
        let at_home = Path::new(path).strip_prefix("~").map(|rest| self.home.join(rest));
        normalise(&at_home.unwrap_or_else(|_| self.folder.join(path)))
    }

    /// Of one file. A relative path begins in a folder that is not known.
    pub(crate) fn of(&self, path: &Path) -> Place {
        let in_workspace = self.workspace.iter().find_map(|top| path.strip_prefix(top).ok());
        if self.own.iter().any(|own| may_lie_in(path, own)) {
            Place::Deedlog
        } else if let Some(rest) = in_workspace {
            if is_history(rest) { Place::Git } else { Place::Inside }
        } else if path.is_relative() {
            if is_history(path) { Place::Git } else { Place::Unknown }
        } else if self.is_temporary(path) {
            Place::Temp
        } else if path.ends_with("bin/deedlog") || path.ends_with("bin/deedlog-hook") {
            Place::Deedlog
        } else if is_device(path) {
            Place::Device
        } else {
            Place::Outside
        }
    }

    /// Of a folder with all that is in it.
    pub(crate) fn of_tree(&self, path: &Path) -> Place {
        // `!(name)` is all but that.
        let is_all = |name: &str| is_in("* ** ?*", name) || name.starts_with("!(");
        let ends_in_all =
            |path: &Path| path.file_name().and_then(OsStr::to_str).is_some_and(is_all);
        let emptied = path.ancestors().find(|folder| !ends_in_all(folder));
        if self.workspace.iter().any(|top| Some(top.as_path()) == emptied) {
            Place::Workspace
        } else if self.workspace.iter().any(|top| may_hold(path, top)) {
            Place::Outside
        } else if self.own.iter().any(|own| may_hold(path, own)) {
            Place::Deedlog
        } else {
            self.of(path)
        }
    }

    /// Whether a path is one of the machine's or the home's own folders, though a workspace is around them.
    pub(crate) fn is_beyond_any_project(&self, path: &Path) -> bool {
        let is_too_wide = self.workspace.iter().any(|top| self.home.starts_with(top));
        let depth = path.strip_prefix(&self.home).map(|rest| rest.iter().count() + 1);
        is_too_wide && depth.unwrap_or(path.iter().count() - 1) <= 2 && !self.is_temporary(path)
    }

    /// A home is not temporary for lying in a temporary folder.
    fn is_temporary(&self, path: &Path) -> bool {
        let is_spared = |temp| path.starts_with(&self.home) && self.home.starts_with(temp);
        self.temp.iter().any(|temp| path.starts_with(temp) && path != temp && !is_spared(temp))
    }
}

fn is_device(path: &Path) -> bool {
    let name = path.strip_prefix("/dev").ok().and_then(Path::to_str).unwrap_or_default();
    !name.is_empty() && !HARMLESS_DEVICES.split(' ').any(|harmless| name.starts_with(harmless))
}

/// A lock, a hook, and a rebase that was given up are cleared away in ordinary work.
fn is_history(path: &Path) -> bool {
    let mut from_git = path.iter().skip_while(|name| !may_be(name, ".git".as_ref()));
    let is_leftover = |name: &OsStr| {
        name.to_str().is_some_and(|name| {
            name.ends_with(".lock") || name.starts_with("rebase-") || name == "hooks"
        })
    };
    from_git.next().is_some() && !from_git.any(is_leftover)
}

fn may_lie_in(pattern: &Path, folder: &Path) -> bool {
    pattern.iter().count() >= folder.iter().count() && may_agree(pattern, folder)
}

fn may_hold(pattern: &Path, path: &Path) -> bool {
    pattern.is_absolute()
        && pattern.iter().count() <= path.iter().count()
        && may_agree(pattern, path)
}

fn may_agree(pattern: &Path, path: &Path) -> bool {
    pattern.iter().zip(path).all(|(pattern, name)| may_be(pattern, name))
}

fn may_be(pattern: &OsStr, name: &OsStr) -> bool {
    let as_a_shell = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let wild =
        pattern.to_str().filter(|it| it.len() <= MAX_NAME_BYTES && it.contains(['*', '?', '[']));
    let wild =
        wild.and_then(|wild| Pattern::new(&wild.replace("**", "*").replace("[^", "[!")).ok());
    pattern == name
        || wild.is_some_and(|wild| wild.matches_with(&name.to_string_lossy(), as_a_shell))
}
