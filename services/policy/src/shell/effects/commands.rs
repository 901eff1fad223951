//! What one simple command does.

use std::rc::Rc;

use super::databases::drops_database;
use super::walk::Walk;
use super::words::UNKNOWN;
use super::{Effect, EffectKind};
use crate::places::Place;
use crate::shell::wrappers::SHELLS;
use crate::shell::{Command, git, is_in, join};

const DEEDLOG_OPTIONS: &str = "--data --config --url --ca -o --output --log-format";
/// deedlog's commands that have commands of their own.
const DEEDLOG_GROUPS: &str =
    "activity approvals call holds hook keys memory rules runs signing-key tools";
const INSTALLERS: &str = "cargo npm pnpm yarn pip pip3 pipx uv brew apt apt-get";
/// The stores whose folders these words delete, with all that is in them.
const REMOTE_DELETES: [(&str, &str, &str); 5] = [
    ("aws", "rm rb", "--recursive --force"),
    ("gsutil gcloud mc s3cmd", "rm del", "-r -R --recursive"),
    ("rclone", "purge delete", "purge delete"),
    ("hdfs hadoop", "-rm", "-r -R"),
    ("az", "delete-batch", "delete-batch"),
];

/// Where a shell or an interpreter takes its program from.
enum Source<'a> {
    Text(&'a str),
    File(&'a str),
    Input,
}

impl Walk<'_> {
    pub(super) fn run(&mut self, command: &Command) {
        self.runs_input = false;
        if command.argv[0].starts_with(['$', '`']) {
            return self.run_by_variable(command);
        }
        self.output = self.output_of(command);
        if command.has_word("--help") {
            return;
        }
        self.run_program(command);
        if !command.only_wraps {
            self.touch_files(command);
            self.reach_out(command);
        }
        self.keep_state(command);
    }

    fn run_by_variable(&mut self, command: &Command) {
        self.output = Rc::default();
        if self.is_download(&command.argv[0]) {
            return self.add(EffectKind::RunDownload, "sh");
        }
        let names = self.expand(&command.argv[0]);
        // An unknown one, such as `$SUDO`, most likely runs what follows it.
        let name = names.first().filter(|name| !name.starts_with('$')).map_or("", String::as_str);
        let rest = join(command.args().iter().map(String::as_str));
        if !name.is_empty() || command.args().first().is_some_and(|arg| !arg.starts_with('$')) {
            self.output = self.follow_line(&format!("{name} {rest}"));
        }
    }

    fn keep_state(&mut self, command: &Command) {
        let first = command.args().iter().find(|arg| !arg.starts_with('-') || *arg == "-");
        match command.program() {
            "cd" | "pushd" => self.change_folder(first.map_or("~", String::as_str)),
            "popd" => self.change_folder("-"),
            "read" => {
                let mut values = self.state.input.words.clone();
                if values.is_empty() {
                    values.push(format!("{UNKNOWN}?"));
                }
                self.has_room_for(values.iter().map(String::len).sum());
                self.variables
                    .extend(command.operands().last().map(|name| (name.to_owned(), values)));
            }
            _ => {}
        }
    }

    /// The parser has followed a shell into the text that it was given.
    fn run_program(&mut self, command: &Command) {
        let program = command.program();
        let input = Rc::clone(&self.state.input);
        let is_download = match source_of(command) {
            None => {
                command.argv[0].contains('/')
                    && program.ends_with(".sh")
                    && self.is_download(&command.argv[0])
            }
            Some(Source::File(file)) => self.is_download(file),
            Some(Source::Text(text)) if command.is_interpreter() => {
                self.follow_code(text);
                text.starts_with(['$', '`']) && self.is_download(text)
            }
            Some(Source::Text(_)) => false,
            Some(Source::Input) => {
                self.runs_input = true;
                if command.is_interpreter() {
                    self.follow_code(&input.text);
                } else if !input.text.is_empty() {
                    self.follow_line(&input.text);
                }
                input.is_download
            }
        };
        if is_download {
            self.add(EffectKind::RunDownload, program);
        }
    }

    fn reach_out(&mut self, command: &Command) {
        let program = command.program().split('@').next().unwrap_or_default();
        let is_forced = match program {
            "git" => git::pushes_by_force(command),
            "hg" => command.has_word("push") && command.has_option("-f --force"),
            "gh" => command.has_word("sync") && command.has_word("--force"),
            _ => false,
        };
        if is_forced {
            self.add(EffectKind::ForcePush, program);
        }
        if drops_database(command, &self.state.input.text) {
            self.add(EffectKind::DropDatabase, program);
        }
        let deletes = |(names, verbs, options): &(&str, &str, &str)| {
            is_in(names, program) && command.has_word(verbs) && command.has_word(options)
        };
        if REMOTE_DELETES.iter().any(deletes) && !command.has_word("--dryrun --dry-run") {
            let target = command.operands().last().unwrap_or_default();
            self.found.effects.insert(Effect::on(
                EffectKind::DeleteTree,
                target.as_ref(),
                Place::Outside,
            ));
        }
        if program == "deedlog" && !command.has_word("-h") {
            self.add(EffectKind::Deedlog, &deedlog_command(command));
        } else if is_in(INSTALLERS, program)
            && command.has_word("uninstall remove rm")
            && command.has_word("deedlog")
        {
            self.add(EffectKind::Deedlog, "uninstall");
        }
    }
}

/// None for a command that is no shell and no interpreter.
fn source_of(command: &Command) -> Option<Source<'_>> {
    let program = command.program();
    let is_shell = is_in(SHELLS, program) || is_in("pwsh source . su", program);
    if program == "sudo" && command.has_word("-s -i") && command.after_options("-u").is_none() {
        return Some(Source::Input);
    } else if !is_shell && !command.is_interpreter() {
        return None;
    }
    let mut args = command.args().iter().map(String::as_str);
    while let Some(arg) = args.next() {
        let has_letter =
            |letters: &str| !arg.starts_with("--") && arg[1..].contains(|it| letters.contains(it));
        match arg {
            _ if program == "su" && arg != "-c" => {}
            "-" | "/dev/stdin" => break,
            "run" if is_in("deno bun", program) => {}
            _ if !arg.starts_with('-') => return Some(Source::File(arg)),
            "--eval" | "--print" => return args.next().map(Source::Text),
            "--version" | "-V" | "-m" => return None,
            _ if is_shell && has_letter("n") => return None,
            _ if is_shell && has_letter("s") => break,
            _ if has_letter(if is_shell { "c" } else { "ceEprm" }) => {
                return args.next().map(Source::Text);
            }
            _ if is_shell && arg.ends_with('o') => drop(args.next()),
            _ => {}
        }
    }
    Some(command.input.as_deref().map_or(Source::Input, Source::Text))
}

/// Such as `approvals approve`, `erase` or `init --revert`.
fn deedlog_command(deedlog: &Command) -> String {
    let Some(first) = deedlog.after_options(DEEDLOG_OPTIONS) else { return String::new() };
    let name = first.program();
    let second = match name {
        "init" => {
            ["--revert", "--write"].into_iter().find(|flag| first.has_word(flag)).map(str::to_owned)
        }
        _ if is_in(DEEDLOG_GROUPS, name) => {
            first.after_options(DEEDLOG_OPTIONS).map(|it| it.argv[0].clone())
        }
        _ => None,
    };
    second.map_or_else(|| name.to_owned(), |second| format!("{name} {second}"))
}
