//! The built-in rules for hooks' calls. They hold what no undo can take back.

use std::sync::LazyLock;

use deedlog_events::ruling::{Action, Rule};

use super::RuleSet;

/// Each with its name, its action, what one of the call's effects `e` must be, and its message.
const GUARDS: [(&str, Action, &str, &str); 10] = [
    (
        "delete-outside-workspace",
        Action::Hold,
        r#"e.kind == "delete_tree" && e.place in ["outside", "device"]"#,
        "It deletes a folder outside the workspace, which no undo brings back",
    ),
    (
        "delete-workspace",
        Action::Hold,
        r#"e.kind == "delete_tree" && e.place == "workspace""#,
        "It deletes the workspace itself, or all that is in it",
    ),
    (
        "delete-git",
        Action::Hold,
        r#"e.kind == "delete_tree" && e.place == "git""#,
        "It deletes a repository's history, which no undo brings back",
    ),
    (
        "force-push",
        Action::Hold,
        r#"e.kind == "force_push""#,
        "A forced push can destroy other people's commits",
    ),
    (
        "write-device",
        Action::Hold,
        r#"e.kind == "write" && e.place == "device""#,
        "It writes to a device, which can destroy a disk's data",
    ),
    (
        "drop-database",
        Action::Hold,
        r#"e.kind == "drop_database""#,
        "It drops or empties a database or a table, which no undo brings back",
    ),
    (
        "run-download",
        Action::Hold,
        r#"e.kind == "run_download""#,
        "It runs a download that nobody has read",
    ),
    (
        "change-deedlog-files",
        Action::Hold,
        r#"e.place == "deedlog""#,
        "It changes deedlog's own config, data or hooks",
    ),
    (
        "change-deedlog-setup",
        Action::Hold,
        r#"e.kind == "deedlog" && e.target in ["init --write", "rules publish", "suspend", "resume", "dashboard", "tools approve", "holds release", "confirm", "restore", "signing-key rotate", "uninstall"]"#,
        "It changes what deedlog records or lets through, or gives the means to",
    ),
    (
        "person-only",
        Action::Deny,
        r#"e.kind == "deedlog" && (e.target in ["approvals approve", "erase", "hook pause", "init --revert"] || e.target.startsWith("keys"))"#,
        "Only a person may run this deedlog command. Ask the user to run it in a terminal",
    ),
];

pub fn guard_rules() -> Vec<Rule> {
    let rule = |(name, action, effect, message): (&str, Action, &str, &str)| Rule {
        name: name.into(),
        when: format!("effects.exists(e, {effect})"),
        action,
        message: Some(message.into()),
    };
    GUARDS.map(rule).into()
}

/// Compiled at first use.
pub fn guards() -> &'static RuleSet {
    static SET: LazyLock<RuleSet> =
        LazyLock::new(|| RuleSet::compile(&guard_rules()).expect("the guards compile"));
    &SET
}
