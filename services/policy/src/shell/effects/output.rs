//! What a command prints, for the few of which that is known.

use std::rc::Rc;

use super::walk::Walk;
use super::words::{DOWNLOAD, text};
use crate::shell::{Command, is_in};

pub(super) const DOWNLOADERS: &str = "curl wget wget2 fetch http https xh aria2c lynx nc ncat";
const PASSERS: &str = "cat tee sort uniq tr tac";
const FILTERS: &str = "grep egrep rg head tail awk sed cut";
/// With one of these, `find` gives only some of what it walks.
const FIND_TESTS: &str = "-name -iname -path -ipath -wholename -regex -iregex -mtime -mmin -atime -ctime -cmin \
    -newer -newermt -size -empty -user -perm -xtype -lname -inum";
/// Stands for some of a folder's files.
const SOME: &str = "…";

#[derive(Default)]
pub(super) struct Flow {
    pub(super) is_download: bool,
    /// Whether its words come from a walk through folders.
    pub(super) is_walked: bool,
    pub(super) words: Vec<String>,
    pub(super) text: String,
}

impl Flow {
    fn of_words(words: Vec<String>) -> Self {
        Self { words, ..Self::default() }
    }
}

impl Walk<'_> {
    pub(super) fn output_of(&mut self, command: &Command) -> Rc<Flow> {
        let input = Rc::clone(&self.state.input);
        let places = self.places();
        let first = command.operands().next();
        Rc::new(match command.program() {
            "echo" | "printf" => self.echoed(command),
            "pwd" => Flow::of_words(vec![text(&self.state.folder)]),
            "whoami" => Flow::of_words(self.expand("$USER")),
            "mktemp" => Flow::of_words(vec![text(&places.temp[0].join("tmp.XXXX"))]),
            "git" if command.has_word("--show-toplevel") => {
                Flow::of_words(places.workspace.iter().take(1).map(|top| text(top)).collect())
            }
            "git" if command.has_word("--git-dir --absolute-git-dir") => {
                Flow::of_words(vec![".git".into()])
            }
            "which" | "command" => {
                Flow::of_words(first.iter().map(|name| format!("/usr/bin/{name}")).collect())
            }
            "realpath" | "readlink" => Flow::of_words(self.absolute(command.operands(), "")),
            "dirname" => Flow::of_words(self.absolute(command.operands(), "/..")),
            "ls" if first.is_none() => Flow::of_words(self.absolute(["*"].into_iter(), "")),
            "ls" => Flow::of_words(self.absolute(command.operands(), "")),
            "find" => self.found_by_find(command),
            "fd" | "fdfind" => self.found_by_fd(command),
            "cat" if command.input.is_some() => Flow {
                text: command.input.as_deref().unwrap_or_default().into(),
                ..Flow::default()
            },
            "cat" if first.is_some_and(|file| self.is_download(file)) => {
                Flow { is_download: true, ..Flow::default() }
            }
            program if is_in(DOWNLOADERS, program) => Flow { is_download: true, ..Flow::default() },
            program if is_in(PASSERS, program) => return input,
            "grep" | "egrep" | "rg" if command.has_option("-v --invert-match") => return input,
            program if is_in(FILTERS, program) => {
                let narrowed = |word: &String| {
                    word.strip_suffix('*').map_or(word.clone(), |it| format!("{it}{SOME}"))
                };
                self.has_room_for(input.words.iter().map(String::len).sum());
                Flow {
                    words: input.words.iter().map(narrowed).collect(),
                    text: String::new(),
                    ..*input
                }
            }
            _ => Flow { is_download: input.is_download, ..Flow::default() },
        })
    }

    /// Whether a word is text from the network, or names a file that this line has fetched.
    pub(super) fn is_download(&mut self, word: &str) -> bool {
        let is_printed = self.expand(word.trim()).iter().any(|text| text.starts_with(DOWNLOAD));
        is_printed
            || !self.downloaded.is_empty()
                && self.resolve(word).iter().any(|it| self.downloaded.contains(&it.path))
    }

    fn echoed(&mut self, command: &Command) -> Flow {
        let is_printf = command.program() == "printf";
        let said: Vec<&str> =
            command.operands().filter(|word| !is_printf || !word.starts_with('%')).collect();
        let words = self.expand_all(
            said.iter().copied().filter(|word| !word.contains(' ') || word.starts_with('$')),
        );
        Flow {
            is_download: words.iter().any(|word| word.starts_with(DOWNLOAD)),
            text: said.join(if is_printf { "\n" } else { " " }).replace("\\n", "\n"),
            ..Flow::of_words(words)
        }
    }

    fn absolute<'w>(&mut self, words: impl Iterator<Item = &'w str>, suffix: &str) -> Vec<String> {
        words
            .flat_map(|word| self.resolve(&format!("{word}{suffix}")))
            .map(|it| text(&it.path))
            .collect()
    }

    fn found_by_find(&mut self, find: &Command) -> Flow {
        let args =
            find.args().iter().map(String::as_str).skip_while(|arg| is_in("-H -L -P -E -x", arg));
        let starts: Vec<&str> = args.take_while(|arg| !arg.starts_with(['-', '(', '!'])).collect();
        let mut names = Vec::new();
        let padded: Vec<&str> = find.argv.iter().map(String::as_str).chain(["", ""]).collect();
        for window in padded.windows(4) {
            let &[before, test, value, after] = window else { continue };
            let is_test = is_in(FIND_TESTS, test) || (test, value) == ("-type", "l");
            let is_pruned = after == "-prune" && find.has_word("-o");
            if is_test && value != "*" && !is_in("! -not", before) && !is_pruned {
                names.push(if test.ends_with("name") {
                    value.rsplit('/').next().unwrap_or(SOME)
                } else {
                    SOME
                });
            }
        }
        self.walked(starts, names)
    }

    fn found_by_fd(&mut self, fd: &Command) -> Flow {
        let own =
            fd.argv.split(|arg| is_in("-x -X --exec --exec-batch", arg)).next().unwrap_or_default();
        let pairs =
            own.windows(2).filter(|pair| !is_in("-e -t -d -E --extension --type", &pair[0]));
        let mut operands = pairs.map(|pair| pair[1].as_str()).filter(|arg| !arg.starts_with('-'));
        let has_pattern = operands.next().is_some_and(|pattern| !is_in(". .*", pattern));
        let is_narrowed = has_pattern || fd.has_word("-e --extension");
        self.walked(operands.collect(), Vec::from_iter(is_narrowed.then_some(SOME)))
    }

    /// With no starts it is the folder, and with no names it is everything.
    fn walked(&mut self, starts: Vec<&str>, names: Vec<&str>) -> Flow {
        let starts = if starts.is_empty() { vec!["."] } else { starts };
        let mut words = Vec::new();
        for name in if names.is_empty() { vec!["*"] } else { names } {
            words.extend(self.absolute(starts.iter().copied(), &format!("/{name}")));
        }
        Flow { is_walked: true, ..Flow::of_words(words) }
    }
}
