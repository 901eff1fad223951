//! The commands that destroy: files, history, processes, data, or things elsewhere.

use std::sync::LazyLock;

use regex::Regex;

use super::{Command, Script, class_of_output, git, is_in};
use deedlog_events::call::Class;

const ALWAYS: &str = "rm rmdir unlink shred srm wipe rimraf trash trash-put truncate mkfs mke2fs mkswap wipefs \
    blkdiscard fdisk sfdisk sgdisk parted lvremove vgremove kill pkill killall reboot shutdown halt poweroff \
    dropdb dropuser userdel groupdel deluser";

/// Each destroys where one of these words is among its arguments.
const WITH_WORD: [(&str, &str); 10] = [
    ("find", "-delete"),
    ("crontab", "-r"),
    ("docker podman docker-compose", "rmi prune kill down"),
    ("kubectl oc helm", "delete drain uninstall"),
    ("terraform tofu terragrunt pulumi cdk", "destroy -destroy"),
    ("npm pnpm yarn cargo gem", "unpublish yank"),
    ("apt apt-get dnf yum apk brew", "remove purge autoremove uninstall del"),
    ("zfs zpool", "destroy rollback"),
    ("prisma supabase", "reset"),
    ("rails rake", "db:drop db:reset"),
];

/// The clients of services, whose subcommands say what they do.
const SERVICES: &str = "docker podman aws gcloud gsutil az gh glab doctl fly flyctl heroku vercel wrangler rclone s3cmd";
const REMOVALS: &str = "rm rb delete destroy terminate purge";
pub(super) const DATABASES: &str = "psql pgcli mysql mycli mariadb mysqladmin mariadb-admin sqlite3 sqlite litecli duckdb mongo \
    mongosh redis-cli valkey-cli clickhouse clickhouse-client sqlcmd sqlplus cqlsh cockroach snowsql influx cypher-shell usql";

static DROPS_DATA: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?i)\b(drop|dropDatabase|truncate|delete\s+from|delete(One|Many)|flush(all|db))\b|^del$",
    )
    .expect("a valid pattern")
});
static DELETES_FILES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\b(rmtree|os\.remove|unlink(Sync)?|rmdir(Sync)?|rmSync|rm_rf)\b")
        .expect("a valid pattern")
});

static DELETES_BY_PATCH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^\*{3} Delete File:").expect("a valid pattern"));

/// Whether it prints a statement that drops data, and has a database's client that may be given that.
pub(super) fn feeds_a_database(script: &Script) -> bool {
    let printers = script.commands.iter().filter(|it| is_in("echo printf cat", it.program()));
    let mut printed = printers
        .flat_map(|it| it.texts().skip(if it.program() == "cat" { it.args().len() } else { 0 }));
    script.commands.iter().any(|it| is_in(DATABASES, it.program()))
        && printed.any(|text| DROPS_DATA.is_match(text))
}

pub(super) fn destroys(command: &Command) -> bool {
    let program = command.program();
    let says = |pattern: &Regex| command.texts().any(|text| pattern.is_match(text));
    let has_word = |(names, words): &(&str, &str)| is_in(names, program) && command.has_word(words);
    match program {
        _ if command.args() == ["--help"] || command.args() == ["--version"] => false,
        "git" => git::destroys(command),
        "kill" => !command.has_word("-0 -l"),
        "dd" => command
            .operands()
            .any(|it| it.strip_prefix("of=").is_some_and(|to| class_of_output(to) > Class::Read)),
        "cp" | "tee" if command.operands().any(|it| class_of_output(it) == Class::Destructive) => {
            true
        }
        "cp" => command.operands().next() == Some("/dev/null"),
        "mv" => command.operands().last() == Some("/dev/null"),
        "rsync" | "tar" => command
            .args()
            .iter()
            .any(|arg| arg.starts_with("--del") || arg.starts_with("--remove-")),
        "curl" | "http" | "xh" => command.has_word("DELETE -XDELETE --request=DELETE"),
        _ if is_in(ALWAYS, program)
            || program.starts_with("mkfs.")
            || WITH_WORD.iter().any(has_word) =>
        {
            true
        }
        _ if is_in(SERVICES, program) => {
            command.operands().any(is_removal) || command.has_word("DELETE --delete")
        }
        _ if is_in(DATABASES, program) => says(&DROPS_DATA),
        "apply_patch" | "applypatch" => says(&DELETES_BY_PATCH),
        _ if command.is_interpreter() => says(&DELETES_FILES),
        _ => false,
    }
}

/// Such as `delete`, `delete-bucket` or `apps:destroy`.
fn is_removal(operand: &str) -> bool {
    let verb = operand.rsplit(':').next().and_then(|it| it.split('-').next());
    verb.is_some_and(|verb| is_in(REMOVALS, verb))
}
