//! What a line for a shell does: its simple commands, and the class of the whole.

mod destroyers;
mod effects;
mod git;
mod grammar;
mod parse;
mod reach;
mod readers;
mod script;
mod wrappers;

use deedlog_events::call::Class;

pub(crate) use self::effects::drops_data;
pub use self::effects::{Effect, EffectKind, Reading};
pub use self::grammar::MAX_LINE_BYTES;
pub use self::reach::beyond_workspace;
pub use self::script::{Command, Script};

/// Output that goes here changes nothing.
const SINKS: [&str; 4] = ["/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty"];
const DISKS: [&str; 8] = [
    "/dev/sd",
    "/dev/hd",
    "/dev/vd",
    "/dev/xvd",
    "/dev/nvme",
    "/dev/mmcblk",
    "/dev/disk",
    "/dev/mapper/",
];
/// With one of these set, a program that only reads can be made to run another.
const STEERING_VARIABLES: [&str; 12] = [
    "PATH",
    "LD_",
    "DYLD_",
    "GIT_",
    "BASH_ENV",
    "ENV",
    "PAGER",
    "LESS",
    "RIPGREP_",
    "PS4",
    "PROMPT_COMMAND",
    "NODE_OPTIONS",
];

/// `read` if every part is known to only read, and `destructive` if any destroys or cannot be parsed.
pub fn class(line: &str) -> Class {
    let script = Script::parse(line);
    if script.is_opaque || destroyers::feeds_a_database(&script) {
        return Class::Destructive;
    }
    let commands = script.commands.iter().map(class_of_command);
    let outputs = script.outputs.iter().map(|path| class_of_output(path));
    let is_steered = script.assignments.iter().any(|assignment| steers(assignment));
    let least = if is_steered { Class::Write } else { Class::Read };
    commands.chain(outputs).fold(least, Class::max)
}

fn class_of_command(command: &Command) -> Class {
    if destroyers::destroys(command) {
        Class::Destructive
    } else if command.is_system_program() && (command.only_wraps || readers::only_reads(command)) {
        Class::Read
    } else {
        Class::Write
    }
}

fn class_of_output(path: &str) -> Class {
    if SINKS.contains(&path) || path.starts_with("/dev/fd/") {
        Class::Read
    } else if DISKS.iter().any(|disk| path.starts_with(disk)) {
        Class::Destructive
    } else {
        Class::Write
    }
}

fn steers(assignment: &str) -> bool {
    let (name, value) = assignment.split_once('=').unwrap_or((assignment, ""));
    let is_named = |known: &&str| name == *known || known.ends_with('_') && name.starts_with(known);
    let turns_pager_off = name.ends_with("PAGER") && ["", "cat"].contains(&value);
    STEERING_VARIABLES.iter().any(is_named) && !turns_pager_off
}

/// The line whose words these are.
pub(crate) fn join<'a>(words: impl Iterator<Item = &'a str>) -> String {
    shlex::Quoter::new().allow_nul(true).join(words).expect("only a NUL could be refused")
}

/// Whether `word` is in a list of words with spaces between them.
pub(crate) fn is_in(list: &str, word: &str) -> bool {
    list.contains(word) && list.split(' ').any(|listed| listed == word)
}
