//! A line, taken apart.

use std::sync::Arc;

use super::is_in;

const INTERPRETERS: &str = "python node bun deno perl ruby php";
const SYSTEM_FOLDERS: &str = "/bin /usr/bin /usr/local/bin /sbin /usr/sbin /opt/homebrew/bin";

#[derive(Debug, Default)]
pub struct Script {
    /// Each simple command, and each command that one of those runs, as `sudo` or `sh -c` does.
    pub commands: Vec<Command>,
    /// The files that output is redirected to.
    pub outputs: Vec<String>,
    /// Each as `NAME=value`.
    pub assignments: Vec<String>,
    /// Whether a part cannot be parsed, or runs text that is known only when it runs.
    pub is_opaque: bool,
    /// Whether it is too long, or nests too deeply, for all of its commands to be found.
    pub is_partial: bool,
    /// All of it, in the order in which it is written.
    pub(super) steps: Vec<Step>,
}

#[derive(Debug)]
pub(super) enum Step {
    /// One of the commands.
    Run(usize),
    /// A variable, with each value that it takes.
    Assign(String, Vec<String>),
    /// A redirection from this word, or to it.
    Input(String),
    Output(String),
    Enter(Scope),
    Leave,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Scope {
    Subshell,
    /// What it prints becomes a word.
    Substitution,
    /// It reads what was printed last.
    Piped,
    /// One of the commands runs it, as `sudo` does.
    RunBy(usize),
}

#[derive(Debug, Clone, Default)]
pub struct Command {
    /// Without quotes, and never empty. An expansion stays as it is written.
    pub argv: Vec<String>,
    /// Its here-document or here-string.
    pub input: Option<Arc<str>>,
    /// Whether all that it does is to run other commands, which are listed too.
    pub only_wraps: bool,
}

impl Command {
    /// Without its folder.
    pub fn program(&self) -> &str {
        self.argv[0].rsplit('/').next().unwrap_or_default()
    }

    pub fn args(&self) -> &[String] {
        &self.argv[1..]
    }

    /// Its arguments, and then its input.
    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        self.args().iter().map(String::as_str).chain(self.input.as_deref())
    }

    /// Such as `node` or `python3.12`.
    pub(super) fn is_interpreter(&self) -> bool {
        is_in(
            INTERPRETERS,
            self.program().trim_end_matches(|char: char| char.is_ascii_digit() || char == '.'),
        )
    }

    /// `./ls` may be anything.
    pub(super) fn is_system_program(&self) -> bool {
        self.argv[0].rsplit_once('/').is_none_or(|(folder, _)| is_in(SYSTEM_FOLDERS, folder))
    }

    /// The arguments that are no options. The values of options are among them.
    pub(super) fn operands(&self) -> impl Iterator<Item = &str> {
        self.args().iter().map(String::as_str).filter(|arg| !arg.starts_with('-'))
    }

    /// Whether it has one of these options. `-i` is found in `-ni` too, and `--in-place` in `--in=.bak`.
    pub(super) fn has_option(&self, options: &str) -> bool {
        let pairs = self.argv.windows(2).take_while(|pair| pair[1] != "--");
        // Its value may begin with a dash.
        let mut given = pairs.filter(|pair| pair[0] != "--sort").map(|pair| &pair[1]);
        given.any(|arg| options.split(' ').any(|option| is_option(arg, option)))
    }

    /// Whether one of these words is an argument, exactly.
    pub(super) fn has_word(&self, words: &str) -> bool {
        self.args().iter().any(|arg| is_in(words, arg))
    }

    /// The value of one of these options, as the next word or after `=`.
    pub(super) fn value_of(&self, options: &str) -> Option<&str> {
        self.args().iter().zip(2..).find_map(|(arg, next)| match arg.split_once('=') {
            Some((option, value)) if is_in(options, option) => Some(value),
            _ => self.argv.get(next).filter(|_| is_in(options, arg)).map(String::as_str),
        })
    }

    /// The command that begins at its first operand. The options in `valued` each take the next word.
    pub(super) fn after_options(&self, valued: &str) -> Option<Self> {
        let mut rest = self.args();
        while let Some(option) = rest.first().filter(|arg| arg.starts_with('-')) {
            // In `-euo pipefail` the last letter takes the next word, and in `-uroot` the first has its value.
            let is_valued = |letter: char| is_in(valued, &format!("-{letter}"));
            let ends_in_valued =
                !option.starts_with("--") && option.find(is_valued) == Some(option.len() - 1);
            let takes_value = is_in(valued, option) || ends_in_valued;
            rest = rest.get(1 + usize::from(takes_value)..)?;
            if option == "--" {
                break;
            }
        }
        self.with_argv(rest)
    }

    /// Another command on the same input.
    pub(super) fn with_argv(&self, argv: &[String]) -> Option<Self> {
        (!argv.is_empty()).then(|| Self {
            argv: argv.to_vec(),
            input: self.input.clone(),
            only_wraps: false,
        })
    }
}

fn is_option(arg: &str, option: &str) -> bool {
    match (arg.strip_prefix("--"), option.strip_prefix("--")) {
        (Some(given), Some(long)) => {
            let given = given.split('=').next().unwrap_or_default();
            !given.is_empty() && long.starts_with(given)
        }
        (None, None) => arg.strip_prefix('-').is_some_and(|letters| letters.contains(&option[1..])),
        _ => false,
    }
}
