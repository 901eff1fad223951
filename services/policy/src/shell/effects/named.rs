//! The files that a command names, whatever it does to them.

use std::path::Path;

use super::changers::{COPIERS, is_remote};
use super::walk::{Machine, Walk};
use crate::shell::{Command, is_in};

/// Each of their operands is a file, whatever it looks like.
const READERS: &str = "cat less more head tail ls stat wc du file diff source . cd pushd tree bat";

/// Most words are none, so only one that looks like a path is taken for one.
fn looks_like_path(word: &str) -> bool {
    let has_extension =
        word.rsplit_once('.').is_some_and(|(_, end)| end.starts_with(char::is_alphabetic));
    let is_plain = !word.contains(char::is_whitespace) && !word.contains("://") && !is_remote(word);
    word.starts_with(['/', '~'])
        || is_plain && (word.contains('/') || word.starts_with(['.', '$']) || has_extension)
}

impl Walk<'_> {
    pub(super) fn name_files(&mut self, command: &Command) {
        let program = command.program();
        if is_in("echo printf", program) {
            return;
        }
        let takes_files = is_in(READERS, program) || is_in(COPIERS, program);
        for word in command.args() {
            let value = word
                .split_once('=')
                .map_or(word.as_str(), |(_, value)| value)
                .trim_start_matches('@');
            if !value.starts_with('-')
                && (looks_like_path(value)
                    || takes_files && word.parse::<u64>().is_err() && !is_remote(word))
            {
                self.name_file(value);
            }
        }
        if command.argv[0].contains('/') {
            self.name_file(&command.argv[0]);
        }
    }

    pub(super) fn name_file(&mut self, word: &str) {
        self.resolve(word).iter().for_each(|resolved| self.note_path(&resolved.path));
    }

    pub(super) fn note_path(&mut self, path: &Path) {
        if self.state.machine == Machine::This && path.is_absolute() {
            self.found.paths.insert(path.display().to_string());
        }
    }
}
