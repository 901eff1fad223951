//! Where git's HEAD stands, read from its files alone.

use std::fs;
use std::path::{Path, PathBuf};

use deedlog_events::files::Head;

/// What HEAD names in a repository that keeps its branches in a table, which is not read.
const IN_REFTABLE: &str = "refs/heads/.invalid";

/// None outside a repository.
pub(super) fn read(workspace: &Path) -> Option<Head> {
    let is_hash = |text: &String| text.bytes().all(|digit| digit.is_ascii_hexdigit());
    let head = line(&git_dir(workspace).join("HEAD"))?;
    let Some(branch) = head.strip_prefix("ref: ") else {
        return is_hash(&head).then_some(Head { branch: None, commit: Some(head) });
    };
    let common = common_dir(workspace).filter(|_| branch != IN_REFTABLE)?;
    let packed = || {
        let packed = fs::read_to_string(common.join("packed-refs")).ok()?;
        packed
            .lines()
            .find_map(|line| Some(line.strip_suffix(branch)?.strip_suffix(' ')?.to_owned()))
    };
    let commit = line(&common.join(branch)).or_else(packed).filter(is_hash);
    Some(Head { branch: Some(branch.to_owned()), commit })
}

/// The folder that all worktrees of a repository share.
pub(super) fn common_dir(workspace: &Path) -> Option<PathBuf> {
    let own = git_dir(workspace);
    own.is_dir().then(|| own.join(line(&own.join("commondir")).unwrap_or_default()))
}

fn git_dir(workspace: &Path) -> PathBuf {
    let link = line(&workspace.join(".git")).unwrap_or_default();
    workspace.join(link.strip_prefix("gitdir: ").unwrap_or(".git"))
}

fn line(file: &Path) -> Option<String> {
    Some(fs::read_to_string(file).ok()?.lines().next()?.to_owned())
}
