//! Goes through a line's steps, and keeps what a shell would: the folder, the variables and the pipes.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::LazyLock;

use super::output::Flow;
use super::words::UNKNOWN;
use super::{Effect, EffectKind, Reading};
use crate::places::Places;
use crate::shell::script::{Scope, Step};
use crate::shell::wrappers::CONTAINERS;
use crate::shell::{Command, Script, is_in};

/// Of all the text that one line's words expand to.
const MAX_EXPANDED_BYTES: usize = 16 * 1024 * 1024;
/// Of the lines that turn up only on the way, such as what is echoed into a shell.
const MAX_LINES: usize = 10_000;
const MAX_LINE_DEPTH: usize = 8;

static ELSEWHERE: LazyLock<Places> = LazyLock::new(Places::elsewhere);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Machine {
    This,
    Another,
    /// A new container, which is thrown away with its files.
    Fresh,
}

/// What a subshell inherits.
#[derive(Clone)]
pub(super) struct State {
    /// Relative where it is not known.
    pub(super) folder: Rc<Path>,
    pub(super) folder_before: Rc<Path>,
    pub(super) machine: Machine,
    pub(super) input: Rc<Flow>,
    /// Under `xargs` or `find`: the paths that it hands on, and the word that stands for them.
    pub(super) handed: Option<(Rc<Flow>, Option<String>)>,
}

pub(super) struct Walk<'a> {
    places: &'a Places,
    pub(super) state: State,
    pub(super) variables: HashMap<String, Vec<String>>,
    /// What the last command printed.
    pub(super) output: Rc<Flow>,
    /// Whether the last command runs its input as a program.
    pub(super) runs_input: bool,
    pub(super) downloaded: HashSet<PathBuf>,
    /// The `.git` of each repository that the line has cloned.
    pub(super) cloned: HashSet<PathBuf>,
    pub(super) found: Reading,
    expanded_bytes: usize,
    lines: usize,
    line_depth: usize,
}

impl<'a> Walk<'a> {
    pub(super) fn new(places: &'a Places, folder: PathBuf) -> Self {
        let folder: Rc<Path> = folder.into();
        let state = State {
            folder_before: Rc::clone(&folder),
            folder,
            machine: Machine::This,
            input: Rc::default(),
            handed: None,
        };
        Self {
            places,
            state,
            variables: HashMap::new(),
            output: Rc::default(),
            runs_input: false,
            downloaded: HashSet::new(),
            cloned: HashSet::new(),
            found: Reading::default(),
            expanded_bytes: 0,
            lines: 0,
            line_depth: 0,
        }
    }

    pub(super) fn places(&self) -> &'a Places {
        if self.state.machine == Machine::This { self.places } else { &ELSEWHERE }
    }

    pub(super) fn add(&mut self, kind: EffectKind, target: &str) {
        self.found.effects.insert(Effect::new(kind, target));
    }

    /// False once the line has had its share.
    pub(super) fn has_room_for(&mut self, bytes: usize) -> bool {
        self.expanded_bytes += bytes;
        self.found.is_partial |= self.expanded_bytes > MAX_EXPANDED_BYTES;
        !self.found.is_partial
    }

    pub(super) fn follow(&mut self, script: &Script) {
        self.found.is_partial |= script.is_partial;
        let mut around = Vec::new();
        for step in &script.steps {
            match step {
                _ if self.found.is_partial => return,
                Step::Run(index) => self.run(&script.commands[*index]),
                Step::Assign(name, words) => {
                    let values = self.expand_all(words.iter().map(String::as_str));
                    self.variables.insert(name.clone(), values);
                }
                Step::Input(word) => self.read_from(word),
                Step::Output(word) => self.write_to(word),
                Step::Enter(scope) => {
                    around.push((
                        *scope,
                        self.state.clone(),
                        Rc::clone(&self.output),
                        self.runs_input,
                    ));
                    self.enter(*scope, script);
                }
                Step::Leave => {
                    let Some((scope, state, output, runs_input)) = around.pop() else { continue };
                    self.state = state;
                    if matches!(scope, Scope::Substitution) {
                        self.output = output;
                        self.runs_input = runs_input;
                    }
                }
            }
        }
    }

    /// Follows a line in a subshell, and gives what it prints.
    pub(super) fn follow_line(&mut self, line: &str) -> Rc<Flow> {
        self.lines += 1;
        self.found.is_partial |= self.lines > MAX_LINES || self.line_depth >= MAX_LINE_DEPTH;
        if !self.has_room_for(line.len()) {
            return Rc::default();
        }
        let state = self.state.clone();
        let output = std::mem::take(&mut self.output);
        let runs_input = self.runs_input;
        self.state.input = Rc::default();
        self.line_depth += 1;
        self.follow(&Script::parse(line));
        self.line_depth -= 1;
        self.state = state;
        self.runs_input = runs_input;
        std::mem::replace(&mut self.output, output)
    }

    fn enter(&mut self, scope: Scope, script: &Script) {
        match scope {
            Scope::Subshell | Scope::Substitution => {}
            Scope::Piped => self.state.input = Rc::clone(&self.output),
            Scope::RunBy(index) => self.enter_wrapper(&script.commands[index]),
        }
    }

    fn enter_wrapper(&mut self, wrapper: &Command) {
        match wrapper.program() {
            "find" | "fd" | "fdfind" => {
                let mark = wrapper.args().iter().any(|arg| arg.contains("{}")).then(|| "{}".into());
                self.state.handed = Some((Rc::clone(&self.output), mark));
            }
            "xargs" | "parallel" => {
                let joined = wrapper.args().iter().find_map(|arg| arg.strip_prefix("-I"));
                let mark = joined.filter(|mark| !mark.is_empty()).or(wrapper.value_of("-I"));
                let input = std::mem::take(&mut self.state.input);
                self.state.handed = Some((input, mark.map(str::to_owned)));
            }
            "env" | "sudo" => {
                let own = wrapper.args().iter().take(2).position(|arg| is_in("-C -D --chdir", arg));
                if let Some(folder) = own.and_then(|at| wrapper.args().get(at + 1)) {
                    self.change_folder(folder);
                }
            }
            program if program == "ssh" || is_in(CONTAINERS, program) => {
                let is_fresh = program != "ssh" && !wrapper.has_word("exec -v --volume --mount");
                self.state.machine = if is_fresh { Machine::Fresh } else { Machine::Another };
                self.state.folder = Path::new(UNKNOWN).into();
            }
            _ => {}
        }
    }

    pub(super) fn change_folder(&mut self, word: &str) {
        let folder = match word {
            "-" => Rc::clone(&self.state.folder_before),
            _ => self
                .resolve(word)
                .pop()
                .map_or_else(|| Path::new(UNKNOWN).into(), |it| it.path.into()),
        };
        self.state.folder_before = std::mem::replace(&mut self.state.folder, folder);
    }
}
