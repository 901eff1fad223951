//! The folder that a run works in, and the project that its memories belong to.

use std::path::{Path, PathBuf};
use std::{env, fs};

use deedlog_client::proto::AgentSession;
use deedlog_events::Id;
use deedlog_events::origin::Client;

use crate::call::{NAME_BYTES, start};

const PROJECT_NAME_CHARS: usize = 40;

pub fn session(client: Client, id: String, folder: &Path) -> AgentSession {
    let text = |path: &Path| start(path.display().to_string(), NAME_BYTES);
    AgentSession {
        client: client.to_string(),
        id: start(id, NAME_BYTES),
        folder: text(folder),
        workspace: text(&of(folder)),
        project: project(folder).map(String::from).unwrap_or_default(),
    }
}

/// The top of the repository around `folder`, or else `folder`. A home that is kept in git is no workspace.
pub fn of(folder: &Path) -> PathBuf {
    let folder = real(folder);
    let top = below_home(&folder).find(|around| around.join(".git").exists());
    top.unwrap_or(&folder).to_owned()
}

/// Where a run that concerns `folder` may have its workspace, the nearest first.
pub fn around(folder: &Path) -> Vec<PathBuf> {
    let folder = real(folder);
    let workspace = of(&folder);
    if workspace.join(".git").exists() {
        return vec![workspace];
    }
    let mut folders: Vec<PathBuf> = below_home(&folder).skip(1).map(Path::to_owned).collect();
    folders.insert(0, workspace);
    folders
}

/// Such as `shop-3fa81c09`. All worktrees of a repository have the same. None in a home folder, or in `/`.
pub fn project(folder: &Path) -> Option<Id> {
    let workspace = of(folder);
    let link = fs::read_to_string(workspace.join(".git")).unwrap_or_default();
    let main = link.strip_prefix("gitdir: ").and_then(|path| path.split_once("/.git/worktrees/"));
    let top = main.map_or_else(|| workspace.clone(), |(main, _)| real(&workspace.join(main)));
    let name = below_home(&top).next()?.file_name()?.to_string_lossy();
    let hash = blake3::hash(top.as_os_str().as_encoded_bytes()).to_hex();
    Id::lossy(&format!(
        "{}-{}",
        name.chars().take(PROJECT_NAME_CHARS).collect::<String>(),
        &hash[..8]
    ))
}

/// `folder` and those around it, up to the home or the root, which are left out.
fn below_home(folder: &Path) -> impl Iterator<Item = &Path> {
    let home = env::home_dir().map(|home| real(&home));
    folder
        .ancestors()
        .take_while(move |around| around.file_name().is_some() && Some(*around) != home.as_deref())
}

fn real(folder: &Path) -> PathBuf {
    fs::canonicalize(folder).unwrap_or_else(|_| folder.to_owned())
}
