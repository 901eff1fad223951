//! What is at a path now.

use std::fs;
use std::path::{Path, PathBuf};

use deedlog_events::files::LeftOut;

use crate::Store;
use crate::state::{self, Stamp, State, is_gone};

/// The first folder above `path` that is now a link or a file.
pub(super) fn obstruction(path: &Path) -> Option<PathBuf> {
    let above: Vec<&Path> = path.ancestors().skip(1).collect();
    let is_no_folder =
        |folder: &&Path| fs::symlink_metadata(folder).is_ok_and(|found| !found.is_dir());
    above.into_iter().rev().find(is_no_folder).map(Path::to_owned)
}

impl Store {
    /// Where `expected` was left out and is still there, it is left out for the same reason.
    pub(super) fn look_at(&self, path: &Path, expected: State) -> State {
        let found = match fs::symlink_metadata(path) {
            _ if obstruction(path).is_some() => return State::Absent,
            Ok(found) => found,
            Err(error) if is_gone(&error) => return State::Absent,
            Err(_) => return Stamp::default().left_out(LeftOut::Unreadable),
        };
        let stamp = Stamp::of(&found);
        match expected {
            State::LeftOut { why, identity, .. } if identity == stamp.identity => {
                stamp.left_out(why)
            }
            _ if found.is_dir() => State::Folder { mode: stamp.permissions() },
            _ if !found.is_file() && !found.is_symlink() => stamp.left_out(LeftOut::Special),
            _ if found.len() > self.limits.max_file_bytes() => stamp.left_out(LeftOut::TooLarge),
            _ => match state::read(path, &found) {
                Ok(bytes) => state::holding(&found, self.name_of(&bytes)),
                // Its owner can have neither read nor written it since it got that mode.
                Err(_) if matches!(expected, State::File { mode, .. } if mode == stamp.permissions() && mode & 0o600 == 0) => {
                    expected
                }
                Err(_) => stamp.left_out(LeftOut::Unreadable),
            },
        }
    }
}
