//! The programs that change files, and which of their words name those.

use super::EffectKind;
use crate::shell::{Command, is_in};

/// They write their last operand, and only read the others.
pub(super) const COPIERS: &str = "cp ln install rsync scp mv";
const WRITERS: &str = "tee sponge truncate shred ddrescue";
/// They change a file, and never a device's data.
const EDITORS: &str = "touch mkdir chmod chown chgrp chattr vi vim nvim nano emacs ed ex patch sd";
const IN_PLACE: &str = "sed gsed perl ruby yq awk gawk";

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
pub(super) fn is_remote(word: &str) -> bool {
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
