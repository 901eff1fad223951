//! The commands and the statements that drop a database or a table, or empty one.

use std::sync::LazyLock;

use regex::Regex;

use crate::shell::destroyers::DATABASES;
use crate::shell::{Command, is_in};

/// Each drops one where its words, with a space between each, hold one of these.
const TOOLS: [(&str, &str); 22] = [
    ("dropdb pg_dropcluster", ""),
    ("mysqladmin mariadb-admin dbmate migrate", "drop"),
    ("mongorestore", "--drop"),
    (
        "rails rake sequelize sequelize-cli",
        "db:drop|db:drop:all|db:reset|db:purge|db:migrate:reset|db:truncate_all",
    ),
    ("prisma", "migrate reset|--force-reset"),
    ("supabase", "db reset"),
    ("manage.py django-admin", "flush|reset_db"),
    ("artisan", "migrate:fresh|migrate:reset|migrate:refresh|db:wipe"),
    ("console", "doctrine:database:drop|doctrine:schema:drop"),
    ("typeorm", "schema:drop"),
    ("mix", "ecto.drop|ecto.reset"),
    ("dotnet sqlx diesel cargo", "database drop|database reset|db drop|db reset"),
    ("flyway liquibase", "clean|dropAll|drop-all"),
    ("wp drush", "db drop|db reset|sql-drop|sql:drop"),
    ("heroku", "pg:reset"),
    ("aws", "delete-db-instance|delete-db-cluster|delete-table|delete-database|delete-keyspace"),
    ("gcloud", "databases delete|sql instances delete|spanner instances delete"),
    ("az", "db delete|database delete|cosmosdb delete|flexible-server delete|sql server delete"),
    ("bq", "rm"),
    ("turso pscale neonctl doctl", "db destroy|database delete|databases delete"),
    ("wrangler influx", "d1 delete|bucket delete"),
    ("firebase", "firestore:delete|database:remove"),
];
/// These take a statement among other things.
const OTHER_CLIENTS: &str = "bq wrangler turso heroku supabase prisma";

static TEXT_OR_COMMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"'[^']*'|-- [^\n]*|/\*(?s:.)*?\*/").expect("a valid pattern"));
static DROPS: LazyLock<Regex> = LazyLock::new(|| {
    let statement = r"drop\s+(database|schema|table|keyspace|owned|tablespace)\s|truncate\s+[\w`\x22]|delete\s+from\s+[\w.`\x22]+\s*(;|$)|flush(all|db)\b";
    let method = r"\.(dropDatabase|drop)\s*\(|dropDatabase\s*:";
    Regex::new(&format!(r"(?i-u)(^|[;\n])\s*({statement})|{method}")).expect("a valid pattern")
});

/// Whether a text in SQL, or in another database's language, drops or empties one.
pub(crate) fn drops_data(statements: &str) -> bool {
    DROPS.is_match(&TEXT_OR_COMMENT.replace_all(statements, "''").replace("''", " "))
}

/// `piped` is the text on its input.
pub(super) fn drops_database(command: &Command, piped: &str) -> bool {
    // In `php artisan` and `yarn prisma`, the second word is the tool.
    let script = command
        .after_options("")
        .filter(|_| command.is_interpreter() || is_in("pnpm yarn", command.program()));
    let tool = script.as_ref().unwrap_or(command);
    let program = tool.program();
    if let Some((_, verbs)) = TOOLS.iter().find(|(names, _)| is_in(names, program)) {
        let words = format!(" {} ", tool.args().join(" "));
        if verbs.is_empty() || verbs.split('|').any(|verb| words.contains(&format!(" {verb} "))) {
            return true;
        }
    }
    let is_client =
        is_in(DATABASES, program) || is_in(OTHER_CLIENTS, program) || tool.has_word("dbshell");
    let is_scratch = is_in("sqlite3 duckdb", program)
        && tool
            .operands()
            .next()
            .is_none_or(|file| file == ":memory:" || file.starts_with("/tmp/"));
    let is_a_key = is_in("redis-cli valkey-cli", program)
        && tool.args().iter().any(|it| is_in("get set del", &it.to_lowercase()));
    is_client
        && !is_scratch
        && !is_a_key
        && tool.texts().map(without_option).chain([piped]).any(drops_data)
}

/// The statement in `--command=…` or `-e…`.
fn without_option(arg: &str) -> &str {
    match arg.strip_prefix("--") {
        Some(long) => long
            .split_once('=')
            .filter(|(name, _)| !name.contains(' '))
            .map_or(arg, |(_, value)| value),
        None if arg.starts_with('-') => arg.get(2..).unwrap_or_default(),
        None => arg,
    }
}
