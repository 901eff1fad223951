//! Commands that run other commands.

use super::{Command, is_in};

pub(super) const SHELLS: &str = "sh bash zsh dash ksh ash fish";

pub(super) const CONTAINERS: &str = "docker podman nerdctl docker-compose kubectl oc";
const CONTAINER_OPTIONS: &str =
    "-e -u -w -v -p --env --env-file --user --name --network --volume --workdir --mount --platform";
const RUNNERS: &str = "uv poetry pipenv pipx pnpm yarn bundle";
/// Each runs the command that follows: its name, its options that take a value, and how many operands come first.
const PREFIXES: [(&str, &str, usize); 14] = [
    ("sudo", "-u -g -h -p -C -D -R -T -U -r -t --user --group --chdir", 0),
    ("doas", "-u -C", 0),
    ("nice", "-n --adjustment", 0),
    ("ionice", "-c -n", 0),
    ("nohup", "", 0),
    ("setsid", "", 0),
    ("stdbuf", "-i -o -e", 0),
    ("time", "-f -o --format --output", 0),
    ("timeout", "-s -k --signal --kill-after", 1),
    ("command", "", 0),
    ("builtin", "", 0),
    ("exec", "-a", 0),
    ("busybox", "", 0),
    ("xargs", "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs", 0),
];

/// As [`PREFIXES`], for those that also do something of their own.
const LAUNCHERS: [(&str, &str, usize); 13] = [
    ("npx", "-p --package", 0),
    ("bunx", "-p --package", 0),
    ("pnpx", "", 0),
    ("uvx", "-p --from --with --python", 0),
    ("shx", "", 0),
    ("pkexec", "--user", 0),
    ("runuser", "-u -g", 0),
    ("caffeinate", "-t -w", 0),
    ("dotenv", "-e -f", 0),
    ("flock", "-w -E --timeout", 1),
    ("chroot", "", 1),
    ("strace", "-o -e -p -s", 0),
    ("parallel", "-j -n -I --jobs", 0),
];

pub(super) enum Inner {
    Command(Command),
    Line(String),
    Assignment(String),
    /// Text that the line does not show, such as what is piped into a shell.
    Unknown,
}

#[derive(Default)]
pub(super) struct Wrapped {
    pub(super) inner: Vec<Inner>,
    /// Whether the command does nothing but this.
    pub(super) is_all: bool,
}

impl Wrapped {
    fn all(inner: impl IntoIterator<Item = Inner>) -> Self {
        Self { is_all: true, ..Self::besides(inner) }
    }

    fn besides(inner: impl IntoIterator<Item = Inner>) -> Self {
        Self { inner: inner.into_iter().collect(), is_all: false }
    }
}

pub(super) fn look_inside(command: &Command) -> Wrapped {
    let program = command.program();
    let following = |table: &[(&str, &str, usize)]| {
        let (_, valued, operands) = table.iter().find(|(name, ..)| *name == program)?;
        after_operands(command, valued, *operands)
    };
    let as_line = |inner: Command| Inner::Line(inner.argv.join(" "));
    match program {
        "command" if command.args().first().is_some_and(|arg| is_in("-v -V", arg)) => {
            Wrapped::all([])
        }
        "env" => env(command),
        "eval" => Wrapped::all([Inner::Line(command.args().join(" "))]),
        "trap" => Wrapped::all(command.operands().take(1).map(|line| Inner::Line(line.into()))),
        "watch" => Wrapped::all(command.after_options("-n --interval").map(as_line)),
        "su" => {
            Wrapped::besides(command.value_of("-c --command").map(|line| Inner::Line(line.into())))
        }
        "git" if command.has_word("foreach") => {
            let start = command.argv.iter().position(|arg| arg == "foreach").unwrap_or_default();
            let each =
                command.with_argv(&command.argv[start..]).and_then(|it| it.after_options(""));
            Wrapped::besides(each.map(as_line))
        }
        "ssh" => {
            let remote = after_operands(command, "-b -D -F -i -J -l -L -o -p -R -S -W", 1);
            Wrapped::besides(remote.map(as_line).or(input_line(command)))
        }
        "find" => Wrapped::besides(executed(command, "-exec -execdir -ok -okdir")),
        "fd" | "fdfind" => Wrapped::besides(executed(command, "-x -X --exec --exec-batch")),
        _ if is_in(CONTAINERS, program) || is_in(RUNNERS, program) => {
            Wrapped::besides(launched(command))
        }
        "source" | "." => Wrapped::besides(
            command.args().first().filter(|it| is_piped(it)).map(|_| Inner::Unknown),
        ),
        // After `time`, the grammar takes a loop or a condition for simple commands.
        "do" | "then" | "else" | "elif" | "if" | "while" | "until" => {
            Wrapped::besides(command.with_argv(command.args()).map(Inner::Command))
        }
        _ if command.is_interpreter() && command.input.is_none() => Wrapped::besides(
            command.args().first().is_none_or(|script| is_piped(script)).then_some(Inner::Unknown),
        ),
        _ if is_in(SHELLS, program) => shell(command),
        _ => match following(&PREFIXES) {
            Some(inner) => with_assignments(&inner),
            None => Wrapped::besides(following(&LAUNCHERS).map(Inner::Command)),
        },
    }
}

fn after_operands(command: &Command, valued: &str, operands: usize) -> Option<Command> {
    command.with_argv(command.after_options(valued)?.argv.get(operands..)?)
}

fn env(command: &Command) -> Wrapped {
    let inner = command.after_options("-u -C --unset --chdir");
    match inner {
        Some(inner) if command.args()[0] == "-S" => {
            Wrapped::all([Inner::Line(inner.argv.join(" "))])
        }
        Some(inner) => with_assignments(&inner),
        None => Wrapped::all([]),
    }
}

/// A command with variables in front, as `env` and `sudo` take it.
fn with_assignments(inner: &Command) -> Wrapped {
    let count = inner.argv.iter().take_while(|word| word.contains('=')).count();
    let (assignments, argv) = inner.argv.split_at(count);
    let assignments = assignments.iter().cloned().map(Inner::Assignment);
    Wrapped::all(assignments.chain(inner.with_argv(argv).map(Inner::Command)))
}

fn shell(command: &Command) -> Wrapped {
    let rest = command.after_options("-o -O --rcfile").map(|rest| rest.argv).unwrap_or_default();
    let options =
        command.with_argv(&command.argv[..command.argv.len() - rest.len()]).unwrap_or_default();
    match rest.first() {
        _ if options.has_option("-n --version") => Wrapped::all([]),
        Some(line) if options.has_option("-c") => Wrapped::all([Inner::Line(line.clone())]),
        Some(script) if !options.has_option("-s") && !is_piped(script) => Wrapped::default(),
        _ => Wrapped::all([input_line(command).unwrap_or(Inner::Unknown)]),
    }
}

fn input_line(command: &Command) -> Option<Inner> {
    command.input.as_deref().map(|line| Inner::Line(line.into()))
}

fn is_piped(script: &str) -> bool {
    script.starts_with("<(") || is_in("- /dev/stdin", script)
}

/// The commands that begin after one of `options`, and end at a `;` or a `+`.
fn executed(command: &Command, options: &str) -> Vec<Inner> {
    let actions = command.args().split(|arg| arg == ";" || arg == "+");
    let inner = actions.filter_map(|action| {
        let start = action.iter().position(|arg| is_in(options, arg))?;
        command.with_argv(&action[start + 1..])
    });
    inner.map(Inner::Command).collect()
}

/// What `docker exec`, `uv run` and their like run.
fn launched(command: &Command) -> Option<Inner> {
    let args = command.args();
    let verb =
        command.with_argv(&args[args.iter().position(|arg| is_in("exec run dlx", arg))?..])?;
    let inner = match command.program() {
        "kubectl" | "oc" => {
            command.with_argv(&args[args.iter().position(|arg| arg == "--")? + 1..])
        }
        program if is_in(CONTAINERS, program) => after_operands(&verb, CONTAINER_OPTIONS, 1),
        _ => verb.after_options("-p --with --python --project"),
    };
    inner.map(Inner::Command)
}
