//! What rules need to know of the machine that a hook runs on.

use std::path::{Path, PathBuf};
use std::{env, fs};

use deedlog_client::proto::HookMachine;
use deedlog_config::{HOOK_FILES, hook_files};
use deedlog_policy::places::is_usual;

use crate::call::{NAME_BYTES, start};
use crate::{Places, workspace};

/// `folder` is where the conversation began. `key_file` is the hook's, where it has one.
pub fn machine(places: &Places, folder: &Path, key_file: Option<&Path>) -> HookMachine {
    let text = |path: &Path| start(path.display().to_string(), NAME_BYTES);
    let home = env::home_dir().unwrap_or_default();
    let config = places.config_path();
    let notes = config.as_ref().map(|config| config.with_extension(HOOK_FILES));
    let named = [config, notes, places.data_dir(), key_file.map(PathBuf::from)];
    let own = named.into_iter().flatten().chain(hook_files()).filter(|path| !is_usual(path, &home));
    let real = workspace::of(folder);
    let linked =
        folder.ancestors().find(|around| fs::canonicalize(around).is_ok_and(|it| it == real));
    HookMachine {
        own: own.map(|path| text(&path)).collect(),
        home: text(&home),
        temp: env::var_os("TMPDIR").map(|temp| text(temp.as_ref())).unwrap_or_default(),
        linked_workspace: linked.filter(|linked| *linked != real).map(text).unwrap_or_default(),
    }
}
