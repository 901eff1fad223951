//! The MCP clients that deedlog knows: whose a file is, and how that client reads it.

mod pattern;
mod restrictions;
mod settings;
mod table;

use std::env;
use std::path::{Path, PathBuf};

pub(crate) use self::restrictions::Restrictions;
pub(crate) use self::settings::Projects;
use self::table::CLIENTS;
pub(crate) use self::table::{Client, Kind};

/// Folders in which other clients keep a project's file.
const OTHER_PROJECT_FOLDERS: [&str; 6] =
    [".amazonq", ".junie", ".kilocode", ".kiro", ".qwen", ".roo"];

/// A file that lists servers.
#[derive(Clone)]
pub(crate) struct ClientFile {
    /// Absolute.
    pub(crate) path: PathBuf,
    pub(crate) client: &'static Client,
    /// The project whose servers it lists. None where they are its user's, in every folder.
    pub(crate) project: Option<PathBuf>,
}

impl ClientFile {
    pub(crate) fn at(path: &Path, home: Option<&Path>) -> Self {
        let file = |client, project| Self { path: path.to_owned(), client, project };
        for client in &CLIENTS {
            let project = client.project_files.iter().find_map(|name| folder_of(path, name));
            let is_home = |folder: &Path| {
                let moved_home = client.home_variable.and_then(env::var_os).map(PathBuf::from);
                home.into_iter().chain(moved_home.as_deref()).any(|home| is_same(home, folder))
            };
            // As where the user's file is a link into a repository of dotfiles.
            let is_linked =
                |home: &Path| client.user_files.iter().any(|name| is_same(&home.join(name), path));
            // The name of its user's file ends as a project's does.
            let is_in_settings = client.name == "opencode";
            if client.has_user_file(path)
                && (is_in_settings || project.is_none_or(is_home) || home.is_some_and(is_linked))
            {
                return file(client, None);
            }
            if let Some(project) = project {
                return file(client, Some(project.to_owned()));
            }
        }
        file(Client::by_content(path), other_project(path, home))
    }

    /// A file that is known to be a user's, wherever that user's home is.
    pub(crate) fn of_user(path: &Path) -> Self {
        let client = CLIENTS.iter().find(|client| client.has_user_file(path));
        Self {
            path: path.to_owned(),
            client: client.unwrap_or_else(|| Client::by_content(path)),
            project: None,
        }
    }

    pub(crate) fn dir(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("/"))
    }

    pub(crate) fn is_known(&self) -> bool {
        self.client.kind != Kind::Other
    }

    /// The client's name, or else one made of the file's.
    pub(crate) fn agent(&self) -> String {
        if self.is_known() {
            return self.client.name.to_owned();
        }
        let mut folders = self.path.ancestors().skip(1).take(2).filter_map(Path::file_name);
        let folder = folders.find(|name| OTHER_PROJECT_FOLDERS.iter().any(|other| name == other));
        let name = folder.or(self.path.file_stem()).unwrap_or_default().to_string_lossy();
        let is_plain = |char: &char| char.is_ascii_alphanumeric() || "_-".contains(*char);
        let plain: String = name.chars().filter(is_plain).take(32).collect();
        match plain.trim_matches('-') {
            "" => "client".to_owned(),
            plain => plain.to_owned(),
        }
    }
}

/// The folder in which `path` has the relative path `name`.
fn folder_of<'a>(path: &'a Path, name: &str) -> Option<&'a Path> {
    let depth = Path::new(name).components().count();
    path.ancestors().nth(depth).filter(|_| path.ends_with(name))
}

/// Another client's file is a project's if it is in that client's folder there, or in a repository.
fn other_project(path: &Path, home: Option<&Path>) -> Option<PathBuf> {
    let is_clients =
        |folder: &&Path| OTHER_PROJECT_FOLDERS.iter().any(|name| folder.ends_with(name));
    let by_folder = path.ancestors().skip(1).take(2).find(is_clients).and_then(Path::parent);
    let by_repository = || path.ancestors().skip(1).find(|folder| folder.join(".git").exists());
    let project = by_folder.or_else(by_repository)?;
    home.is_none_or(|home| !is_within(home, project)).then(|| project.to_owned())
}

/// Past any symbolic link.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

pub(crate) fn is_same(one: &Path, other: &Path) -> bool {
    real_path(one) == real_path(other)
}

pub(crate) fn is_within(path: &Path, folder: &Path) -> bool {
    real_path(path).starts_with(real_path(folder))
}

/// Claude Code's project is the repository that it runs in, with its worktrees, or else the folder itself.
pub(crate) fn is_project_of(project: &Path, folder: &Path) -> bool {
    let root = folder.ancestors().find(|folder| folder.join(".git").exists());
    let is_worktree = |root: &Path| {
        let link = std::fs::read_to_string(root.join(".git")).unwrap_or_default();
        let kept_in = link.strip_prefix("gitdir:").map(|path| root.join(path.trim()));
        kept_in.is_some_and(|it| is_within(&it, &project.join(".git/worktrees")))
    };
    is_same(project, folder) || root.is_some_and(|root| is_same(project, root) || is_worktree(root))
}
