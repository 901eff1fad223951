//! The files that a command names, and what it does to them.

use std::path::Path;

use super::output::DOWNLOADERS;
use super::walk::{Machine, Walk};
use super::words::Resolved;
use super::{Effect, EffectKind};
use crate::places::Place;
use crate::shell::{Command, git, is_in};

/// They write their last operand, and only read the others.
const COPIERS: &str = "cp ln install rsync scp mv";
const WRITERS: &str = "tee sponge truncate shred ddrescue";
/// They change a file, and never a device's data.
const EDITORS: &str = "touch mkdir chmod chown chgrp chattr vi vim nvim nano emacs ed ex patch sd";
const IN_PLACE: &str = "sed gsed perl ruby yq awk gawk";
/// Each takes a disk, or an image of one, and overwrites it.
const FORMATTERS: &str =
    "mkfs mke2fs mkswap mkdosfs mkntfs newfs blkdiscard pvcreate pvremove nwipe scrub";
/// Each only shows a disk where it has one of these words.
const PARTITIONERS: (&str, &str) = (
    "fdisk sfdisk cfdisk gdisk sgdisk parted",
    "-l --list -p --print print -d --dump -J --json -i --info -V --verify",
);
/// Each overwrites a disk where one of its words begins with one of these.
const DISK_TOOLS: [(&str, &str); 11] = [
    ("wipefs", "-a --all -o --offset -fa"),
    ("badblocks", "-w -sw -svw -vw"),
    ("cryptsetup", "luksFormat luksErase erase reencrypt"),
    ("hdparm", "--security-erase --write-sector --trim-sector"),
    ("nvme", "format sanitize write"),
    ("mdadm", "--create -C --zero-superblock"),
    ("zpool", "create labelclear destroy"),
    ("diskutil", "erase partitionDisk zeroDisk randomDisk secureErase reformat"),
    ("bmaptool", "copy"),
    ("qemu-img", "convert dd"),
    ("lvremove", "/dev/"),
];
/// Each of their operands is a file, whatever it looks like.
const READERS: &str = "cat less more head tail ls stat wc du file diff source . cd pushd tree bat";

/// The words that name what it changes.
pub(in crate::shell) fn changed_files(command: &Command) -> Vec<(EffectKind, &str)> {
    let program = command.program();
    let all = |kind| command.operands().map(|word| (kind, word)).collect();
    let written = |word| (EffectKind::Write, word);
    let edited = || command.operands().filter(|word| !word.starts_with("/dev/")).map(written);
    match program {
        "rm" | "srm" if command.has_option("-r -R --recursive") => all(EffectKind::DeleteTree),
        "rm" | "srm" | "rmdir" | "unlink" | "trash" | "trash-put" => all(EffectKind::Delete),
        "rimraf" | "del-cli" => all(EffectKind::DeleteTree),
        "dd" | "dcfldd" | "dc3dd" => {
            command.operands().filter_map(|word| word.strip_prefix("of=")).map(written).collect()
        }
        "ddrescue" => command.operands().skip(1).map(written).collect(),
        "curl" | "wget" => saved_as(command).into_iter().map(written).collect(),
        "tar" if command.has_option("-x --extract") => {
            command.value_of("-C --directory").into_iter().map(written).collect()
        }
        _ if is_in(COPIERS, program) => copied(command),
        _ if is_in(WRITERS, program) => all(EffectKind::Write),
        _ if is_in(EDITORS, program) => edited().collect(),
        _ if is_in(IN_PLACE, program) && command.has_option("-i --in-place") => {
            edited().skip(1).collect()
        }
        _ => Vec::new(),
    }
}

fn copied(command: &Command) -> Vec<(EffectKind, &str)> {
    let is_rsync = command.program() == "rsync";
    let named = command.value_of("-t --target-directory").filter(|_| !is_rsync);
    let Some(target) = named.or(command.operands().last()).filter(|it| !is_remote(it)) else {
        return Vec::new();
    };
    let deletes = is_rsync && command.args().iter().any(|arg| arg.starts_with("--del"));
    let of_target = match deletes {
        _ if is_rsync && command.has_option("-n --dry-run") => return Vec::new(),
        true => EffectKind::DeleteTree,
        false => EffectKind::Write,
    };
    let of_sources = if target == "/dev/null" { EffectKind::DeleteTree } else { EffectKind::Move };
    let sources = command.operands().filter(|word| command.program() == "mv" && *word != target);
    sources.map(|word| (of_sources, word)).chain([(of_target, target)]).collect()
}

/// Such as `host:folder`.
fn is_remote(word: &str) -> bool {
    word.split('/').next().is_some_and(|start| start.contains(':') && !start.contains('$'))
}

/// The file that a download goes to.
fn saved_as(command: &Command) -> Option<&str> {
    let is_curl = command.program() == "curl";
    let letter = if is_curl { 'o' } else { 'O' };
    let names_it =
        |arg: &str| arg.starts_with('-') && !arg.starts_with("--") && arg.ends_with(letter);
    let named =
        command.args().windows(2).find(|pair| names_it(&pair[0])).map(|pair| pair[1].as_str());
    let keeps_name = is_curl == command.has_option("-O --remote-name");
    let of_url = || command.operands().find(|word| word.contains("://"))?.rsplit('/').next();
    let file = named
        .or(command.value_of("--output --output-document"))
        .or_else(|| of_url().filter(|_| keeps_name));
    file.filter(|file| *file != "-")
}

fn overwrites_a_disk(command: &Command) -> bool {
    let program = command.program();
    let has_verb = |(name, verbs): &(&str, &str)| {
        *name == program
            && command.args().iter().any(|arg| verbs.split(' ').any(|verb| arg.starts_with(verb)))
    };
    let is_formatter = is_in(FORMATTERS, program.split(['.', '_']).next().unwrap_or_default());
    let partitions = is_in(PARTITIONERS.0, program) && !command.has_word(PARTITIONERS.1);
    (is_formatter || partitions || DISK_TOOLS.iter().any(has_verb))
        && !command.has_word("--no-act --dry-run")
}

/// Most words are none, so only one that looks like a path is taken for one.
fn looks_like_path(word: &str) -> bool {
    let has_extension =
        word.rsplit_once('.').is_some_and(|(_, end)| end.starts_with(char::is_alphabetic));
    let is_plain = !word.contains(char::is_whitespace) && !word.contains("://") && !is_remote(word);
    word.starts_with(['/', '~'])
        || is_plain && (word.contains('/') || word.starts_with(['.', '$']) || has_extension)
}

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
            self.delete_handed(&self.output.clone());
        } else if program == "git" && git::cleans(command) {
            self.clean(command.value_of("-C").unwrap_or("."));
        } else if overwrites_a_disk(command) {
            self.overwrite_disks(command);
        }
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

    fn delete_handed(&mut self, flow: &super::output::Flow) {
        flow.words.iter().for_each(|path| self.change_path(EffectKind::DeleteTree, path));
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

    fn overwrite_disks(&mut self, command: &Command) {
        let takes_names = is_in("diskutil zpool", command.program());
        let disks = command.operands().filter(|word| word.starts_with(['/', '$']) || takes_names);
        // What `qemu-img` and `bmaptool` name first, they only read.
        let skipped = if is_in("qemu-img bmaptool", command.program()) {
            command.operands().last()
        } else {
            None
        };
        for word in disks.filter(|word| skipped.is_none_or(|last| last == *word)) {
            for Resolved { path, .. } in self.resolve(word) {
                let place = if takes_names || path.is_relative() {
                    Place::Device
                } else {
                    self.places().of(&path)
                };
                self.found.effects.insert(Effect::on(EffectKind::Write, &path, place));
            }
        }
    }

    fn note_download(&mut self, word: &str) {
        let files = self.resolve(word).into_iter().map(|it| it.path);
        self.downloaded.extend(files.filter(|path| !path.starts_with("/dev")));
    }

    fn name_files(&mut self, command: &Command) {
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

    fn name_file(&mut self, word: &str) {
        self.resolve(word).iter().for_each(|resolved| self.note_path(&resolved.path));
    }

    fn note_path(&mut self, path: &Path) {
        if self.state.machine == Machine::This && path.is_absolute() {
            self.found.paths.insert(path.display().to_string());
        }
    }
}
