//! What a command does to files, and where those lie.

use std::rc::Rc;

use super::changers::{COPIERS, changed_files};
use super::disks::overwrites_a_disk;
use super::output::DOWNLOADERS;
use super::walk::{Machine, Walk};
use super::words::Resolved;
use super::{Effect, EffectKind};
use crate::places::Place;
use crate::shell::{Command, git, is_in};

impl Walk<'_> {
    pub(super) fn touch_files(&mut self, command: &Command) {
        let program = command.program();
        for (kind, word) in changed_files(command) {
            self.change(kind, word);
            if is_in(DOWNLOADERS, program) {
                self.note_download(word);
            }
        }
        if is_in(COPIERS, program) {
            self.copy_into_folder(command);
        } else if program == "find" && command.has_word("-delete") {
            let found = Rc::clone(&self.output);
            found.words.iter().for_each(|path| self.change_path(EffectKind::DeleteTree, path));
        } else if program == "git" && git::cleans(command) {
            self.clean(command.value_of("-C").unwrap_or("."));
        } else if program == "git"
            && let Some(folder) = git::cloned_into(command)
        {
            let histories = self.resolve(&format!("{folder}/.git"));
            self.cloned.extend(histories.into_iter().map(|it| it.path));
        } else if overwrites_a_disk(command) {
            self.overwrite_disks(command);
        }
        // With no word that stands for them, the paths that are handed to it come last.
        if let Some((handed, None)) = self.state.handed.clone()
            && let Some(rest) = command.with_argv(&[&command.argv[..], &["{}".to_owned()]].concat())
        {
            self.state.handed = Some((handed, Some("{}".into())));
            changed_files(&rest).into_iter().for_each(|(kind, word)| self.change(kind, word));
        }
        self.name_files(command);
    }

    pub(super) fn write_to(&mut self, word: &str) {
        self.change(EffectKind::Write, word);
        if self.output.is_download {
            self.note_download(word);
        }
    }

    pub(super) fn read_from(&mut self, word: &str) {
        if self.runs_input && self.is_download(word) {
            self.add(EffectKind::RunDownload, word);
        }
        self.name_file(word);
    }

    pub(super) fn change(&mut self, kind: EffectKind, word: &str) {
        let handed = self.state.handed.clone();
        let handed = handed
            .and_then(|(flow, mark)| Some((flow, mark?)))
            .filter(|(_, mark)| word.contains(mark));
        let Some((flow, mark)) = handed else { return self.change_path(kind, word) };
        // A file at a time, a walk deletes the tree all the same.
        let kind = if flow.is_walked && kind == EffectKind::Delete {
            EffectKind::DeleteTree
        } else {
            kind
        };
        flow.words.iter().for_each(|path| self.change_path(kind, &word.replace(&mark, path)));
    }

    fn change_path(&mut self, kind: EffectKind, word: &str) {
        if self.state.machine == Machine::Fresh {
            return;
        }
        for resolved in self.resolve(word) {
            let place = self.place_of(kind, &resolved);
            self.found.effects.insert(Effect::on(kind, &resolved.path, place));
            self.note_path(&resolved.path);
        }
    }

    fn place_of(&self, kind: EffectKind, resolved: &Resolved) -> Place {
        let places = self.places();
        if !matches!(kind, EffectKind::DeleteTree | EffectKind::Move) {
            return places.of(&resolved.path);
        }
        match places.of_tree(&resolved.path) {
            Place::Git if self.cloned.contains(&resolved.path) => Place::Temp,
            Place::Unknown if resolved.may_be_root => Place::Outside,
            Place::Inside
                if resolved.is_written_absolute && places.is_beyond_any_project(&resolved.path) =>
            {
                Place::Outside
            }
            place => place,
        }
    }

    /// The target may be a folder, and then a file of the same name in it is written.
    fn copy_into_folder(&mut self, command: &Command) {
        let Some((EffectKind::Write, target)) = changed_files(command).pop() else { return };
        for source in command.operands().filter(|word| *word != target) {
            let name = source.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
            self.change_if_own(&format!("{target}/{name}"));
        }
    }

    /// For a word that only may name a file which is written.
    pub(super) fn change_if_own(&mut self, word: &str) {
        if self.resolve(word).iter().any(|it| self.places().of(&it.path) == Place::Deedlog) {
            self.change_path(EffectKind::Write, word);
        }
    }

    /// In the workspace, a snapshot has what git does not.
    fn clean(&mut self, folder: &str) {
        let within = format!("{folder}/…");
        if self.resolve(&within).iter().any(|it| self.places().of(&it.path) == Place::Outside) {
            self.change_path(EffectKind::DeleteTree, &within);
        }
    }

    fn note_download(&mut self, word: &str) {
        let files = self.resolve(word).into_iter().map(|it| it.path);
        self.downloaded.extend(files.filter(|path| !path.starts_with("/dev")));
    }
}
