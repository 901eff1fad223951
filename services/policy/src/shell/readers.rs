//! The commands that are known to only read.

use std::sync::LazyLock;

use regex::Regex;

use super::{Command, git, is_in};

/// Whatever their arguments. Some change the shell's own state, and nothing else.
const ALWAYS: &str = "ls cat tac head tail wc grep egrep fgrep zgrep zcat echo printf pwd cd pushd popd \
    true false : test [ sleep which whereis type stat du df basename dirname realpath readlink cut tr paste \
    join comm diff cmp nl rev fold fmt expand column seq expr od hexdump strings md5sum sha1sum sha256sum \
    sha512sum shasum cksum b3sum jq id whoami groups uname uptime nproc free ps pgrep lsof netstat printenv \
    locale getconf tty who lscpu lsblk nm objdump readelf cloc tokei read set shift wait exit return break \
    continue more man dig nslookup";

/// Each reads unless it has one of these options.
const UNLESS: [(&str, &str); 12] = [
    ("sort", "-o --output --compress-program"),
    ("tree", "-o"),
    ("rg", "--pre --hostname-bin"),
    ("ag", "--pager"),
    ("fd", ""),
    ("fdfind", ""),
    ("date", "--set"),
    ("yq", "-i -s --inplace --in-place --split-exp"),
    ("base64", "-o"),
    ("file", "-C --compile"),
    ("less", "-o -O --log-file"),
    ("bat", "--pager"),
];

/// Each reads where its first operands are one of these. A colon joins two operands.
const SUBCOMMANDS: [(&str, &str); 9] = [
    (
        "docker podman",
        "ps images logs inspect version info top compose:ps compose:logs image:ls container:ls volume:ls",
    ),
    (
        "kubectl",
        "get describe logs top version explain api-resources config:view config:current-context",
    ),
    (
        "gh",
        "status search auth:status pr:view pr:list pr:diff pr:checks pr:status issue:view issue:list \
        repo:view repo:list run:view run:list release:view release:list workflow:list",
    ),
    ("npm pnpm yarn", "ls list view info outdated why"),
    ("pip pip3", "list show freeze"),
    ("go", "version doc"),
    ("systemctl", "status show cat is-active is-enabled list-units"),
    ("helm", "list ls status history"),
    ("brew", "list info"),
];

/// Asked only for its version, each of these reads.
const TOOLCHAINS: &str = "node npm npx pnpm yarn bun deno python python3 pip pip3 uv cargo rustc rustup \
    java ruby perl php gcc g++ cc clang make cmake docker git gh terraform psql sqlite3 curl";

/// A script of sed that only selects, prints and substitutes: no `w`, and no `e`.
static PLAIN_SED: LazyLock<Regex> = LazyLock::new(|| {
    let address = r"(?:[0-9]+(?:~[0-9]+)?|\+[0-9]+|\$\{?\w*\}?|/(?:[^/\\]|\\.)*/I?)";
    let substitute = ['/', '|', '#', ',', ':', '@'].map(|mark| {
        let part = format!(r"(?:[^{mark}\\]|\\.)*[{mark}]");
        format!("s[{mark}]{part}{part}[gipI0-9]*")
    });
    let substitute = substitute.join("|");
    let command =
        format!(r"(?:{address}(?:,{address})?)?\s*!?\s*(?:[pdqnN=lPDhHgGx{{}}]|{substitute})");
    Regex::new(&format!(r"^(?:[\s;]*{command})*[\s;]*$")).expect("a valid pattern")
});

/// A program of awk that runs a command, or prints into a file or a pipe.
static ACTING_AWK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"system|getline|@|printf?\b[^;}]*[>|]").expect("a valid pattern"));

pub(super) fn only_reads(command: &Command) -> bool {
    let program = command.program();
    let operands = command.operands().count();
    match program {
        _ if command.args() == ["--version"] && is_in(TOOLCHAINS, program) => true,
        "git" => git::only_reads(command),
        "find" => !command.has_word("-delete -fprint -fprint0 -fprintf -fls"),
        "sed" | "gsed" => sed_only_reads(command),
        "awk" | "gawk" | "mawk" => {
            !command.has_option("-f -i -o -p -d -l -E --file --include --load --exec")
                && !command.args().iter().any(|arg| ACTING_AWK.is_match(arg))
        }
        // A second operand is where they write.
        "uniq" | "xxd" => operands <= 1,
        "hostname" | "tee" => command.operands().all(|operand| operand == "/dev/null"),
        "date" if command.has_word("-s") => false,
        "tar" => {
            command.args().first().is_some_and(|mode| is_in("-tf -tvf -tzf -tzvf tf tvf tzf", mode))
                && command.args().len() == 2
        }
        "unzip" | "crontab" => command.args().first().is_some_and(|mode| mode == "-l"),
        _ if is_in(ALWAYS, program) => true,
        _ => match UNLESS.iter().find(|(name, _)| *name == program) {
            Some((_, options)) => options.is_empty() || !command.has_option(options),
            None => is_reading_subcommand(command),
        },
    }
}

fn is_reading_subcommand(command: &Command) -> bool {
    let listed = SUBCOMMANDS.iter().find(|(names, _)| is_in(names, command.program()));
    let verb = command.after_options("-n -C -R --namespace --context --prefix --repo");
    listed.zip(verb).is_some_and(|((_, reading), verb)| {
        let pair = format!("{}:{}", verb.argv[0], verb.operands().next().unwrap_or_default());
        is_in(reading, &verb.argv[0]) || is_in(reading, &pair)
    })
}

fn sed_only_reads(command: &Command) -> bool {
    let args = command.args();
    let gives_script =
        |arg: &str| arg.starts_with('-') && !arg.starts_with("--") && arg.contains('e');
    let after_e =
        args.windows(2).filter(|pair| gives_script(&pair[0])).map(|pair| pair[1].as_str());
    let mut scripts = command.operands().take(1).chain(after_e);
    let has_attached_script = args.iter().any(|arg| gives_script(arg) && !arg.ends_with('e'));
    !command.has_option("-i -I -f --in-place --file --expression")
        && !has_attached_script
        && scripts.all(|script| PLAIN_SED.is_match(script))
}
