//! git, whose subcommands read, write or destroy by their options.

use super::{Command, is_in};

const VALUED_OPTIONS: &str = "-C -c --git-dir --work-tree --namespace";
const READING: &str = "status log diff show blame annotate shortlog describe grep ls-files ls-tree ls-remote \
    rev-parse rev-list cat-file merge-base name-rev show-ref show-branch for-each-ref diff-tree diff-index \
    diff-files check-ignore check-attr count-objects whatchanged cherry range-diff version";
const LISTING_OPTIONS: &str = "-l --list --contains --merged --no-merged --points-at";

pub(super) fn only_reads(git: &Command) -> bool {
    let Some(command) = git.after_options(VALUED_OPTIONS) else { return true };
    // A setting may name a program for git to run.
    let leading = &git.args()[..git.args().len() - command.argv.len()];
    let is_setting = |arg: &String| {
        arg == "-c" || arg.starts_with("--config-env") || arg.starts_with("--exec-path")
    };
    if leading.iter().any(is_setting)
        || command.has_option("--output --open-files-in-pager --upload-pack")
    {
        return false;
    }
    let first = command.operands().next();
    let begins_with = |words| first.is_some_and(|first| is_in(words, first));
    match command.program() {
        "grep" => !command.has_option("-O"),
        "branch" | "tag" => {
            let changes = command.has_option("-m -M -c -C -u --move --copy --set-upstream-to --unset-upstream --edit-description");
            !changes && (first.is_none() || command.has_option(LISTING_OPTIONS))
        }
        "remote" => first.is_none() || begins_with("show get-url"),
        "reflog" => !begins_with("expire delete drop"),
        "stash" | "worktree" | "notes" => begins_with("list show"),
        "submodule" => first.is_none() || begins_with("status"),
        "config" => {
            let is_one_name = command.operands().count() == 1
                && !command.has_option("-e --unset-all --remove-section");
            is_one_name && !begins_with("edit")
                || begins_with("get list")
                || command.has_option("-l --list --get-all --get-regexp")
        }
        "clean" => cleans_nothing(&command),
        other => is_in(READING, other),
    }
}

pub(super) fn destroys(git: &Command) -> bool {
    let Some(command) = git.after_options(VALUED_OPTIONS) else { return false };
    let begins_with = |words| command.operands().next().is_some_and(|first| is_in(words, first));
    match command.program() {
        "clean" => !cleans_nothing(&command),
        "reset" => command.has_option("--hard"),
        "checkout" => {
            let names_files =
                command.operands().count() > 1 && !command.has_option("-b -B -t --track");
            command.has_option("-f --force")
                || command.has_word(". --")
                || names_files
                || command.operands().any(is_file_name)
        }
        "switch" => command.has_option("-f --force --discard-changes"),
        "restore" => !command.has_option("-S --staged") || command.has_option("-W --worktree"),
        "rm" => !command.has_option("-n --cached --dry-run"),
        "push" => {
            command.has_option("-f -d --force-with-lease --delete --mirror --prune")
                || command.operands().any(|refspec| refspec.starts_with(['+', ':']))
        }
        "branch" | "tag" | "update-ref" => command.has_option("-d -D --delete"),
        "stash" | "reflog" => begins_with("drop clear expire delete"),
        "worktree" | "submodule" => begins_with("remove deinit"),
        "gc" => command.has_option("--prune"),
        other => is_in("filter-branch filter-repo prune", other),
    }
}

pub(super) fn pushes(git: &Command) -> bool {
    git.after_options(VALUED_OPTIONS)
        .is_some_and(|command| command.program() == "push" && !command.has_option("-n --dry-run"))
}

/// Whether it pushes so that the remote's commits may be lost.
pub(super) fn pushes_by_force(git: &Command) -> bool {
    let is_forced = |push: Command| {
        let deletes = push.has_option("-d --delete") && push.has_word("main master")
            || push.has_word(":main :master");
        deletes
            || push.has_option("-f --force-with-lease --mirror")
            || push.operands().any(|refspec| refspec.starts_with('+'))
    };
    pushes(git) && git.after_options(VALUED_OPTIONS).is_some_and(is_forced)
}

/// The folder that it clones into.
pub(super) fn cloned_into(git: &Command) -> Option<String> {
    let clone = git.after_options(VALUED_OPTIONS).filter(|it| it.program() == "clone")?;
    let last = clone.operands().last()?.trim_end_matches('/');
    let of_address = || last.rsplit(['/', ':']).next().unwrap_or_default().trim_end_matches(".git");
    Some(if last.contains(':') { of_address() } else { last }.to_owned())
}

/// Whether it deletes the files that are not tracked.
pub(super) fn cleans(git: &Command) -> bool {
    git.after_options(VALUED_OPTIONS)
        .is_some_and(|it| it.program() == "clean" && !cleans_nothing(&it))
}

/// What follows `-e` is a pattern, and no more options.
fn cleans_nothing(clean: &Command) -> bool {
    let mut letters = clean
        .args()
        .iter()
        .filter(|arg| !arg.starts_with("--"))
        .filter_map(|arg| arg.strip_prefix('-')?.split('e').next());
    clean.has_option("--dry-run") || letters.any(|letters| letters.contains('n'))
}

/// `src/main.rs`, `src/` or `Makefile`, and not `main` or `v1.2`.
fn is_file_name(operand: &str) -> bool {
    if operand.ends_with('/')
        || operand.starts_with("./")
        || is_in("Makefile Dockerfile Gemfile LICENSE", operand)
    {
        return true;
    }
    let extension = operand.rsplit_once('.').map(|(_, extension)| extension);
    extension.is_some_and(|it| it != "x" && !it.is_empty() && it.chars().all(char::is_alphabetic))
}
