//! A tool's class, and what decides it.

use deedlog_events::call::Class::{Destructive, Read, Write};
use deedlog_events::call::{ClassSource, Hints};
use deedlog_events::rules::{Rules, ToolRules, Unannotated};
use deedlog_policy::Version;
use deedlog_policy::class;

#[test]
fn hints_decide_before_the_name() {
    let cases = [
        ("delete", Some(true), Some(true), Read, ClassSource::ReadOnlyHint),
        ("get", None, Some(true), Destructive, ClassSource::DestructiveHint),
        ("get", Some(false), Some(true), Destructive, ClassSource::DestructiveHint),
        ("delete", None, Some(false), Write, ClassSource::DestructiveHint),
        ("get", Some(false), None, Destructive, ClassSource::ReadOnlyHint),
        ("create_issue", Some(false), None, Destructive, ClassSource::ReadOnlyHint),
    ];
    for (name, read_only, destructive, class, source) in cases {
        let hints = Hints { read_only, destructive };
        assert_eq!(
            class::of(Version::CURRENT, &Rules::default(), "s", name, hints),
            (class, source),
            "{name} {hints:?}"
        );
    }
}

#[test]
fn the_operator_overrides_hints_for_that_server_alone() {
    let mut rules = Rules::default();
    let hints = Hints { read_only: Some(true), destructive: None };
    let tool = ToolRules { class: Some(Destructive), ..ToolRules::default() };
    rules.servers.entry("s".into()).or_default().tools.insert("get".into(), tool);
    assert_eq!(
        class::of(Version::CURRENT, &rules, "s", "get", hints),
        (Destructive, ClassSource::Operator)
    );
    assert_eq!(class::of(Version::CURRENT, &rules, "other", "get", hints).0, Read);
}

#[test]
fn without_hints_only_a_name_that_plainly_reads_or_adds_is_less_than_destructive() {
    let cases = [
        (
            Read,
            "git_status listTables get-user repo.search getHTTPStatus READ_FILE get_settings s3List \
             git_log get_commit get_pull_request slack_list_channels read_query get_command_output",
        ),
        (
            Write,
            "create_issue get_or_create log_event add_comment append_insight create_pull_request \
             jira_create_ticket insert_row",
        ),
        (
            Destructive,
            "execute_sql unpublish_list kick_list lookup_eval bash run_command shell eval query write_query write_file update_user forget \
             target 检索 mark_read find_and_fix log_in check_status_and_notify delete_repo dropTable \
             list_and_remove git_reset DBPurge s3Delete find_and_obliterate search_replace run_search \
             bash_history create_or_update_file create_shell insert_sql empty_list rollback_history \
             send_email merge_diff 123",
        ),
    ];
    for (class, names) in cases {
        for name in names.split(' ') {
            let found = class::of(Version::CURRENT, &Rules::default(), "s", name, Hints::default());
            assert_eq!(found, (class, ClassSource::Name), "{name}");
        }
    }
}

#[test]
fn the_first_version_still_takes_half_a_hint_for_a_write() {
    let hints = Hints { read_only: Some(false), destructive: None };
    let class = |name| class::of(Version::V1, &Rules::default(), "s", name, hints);
    assert_eq!(class("get"), (Write, ClassSource::ReadOnlyHint));
    assert_eq!(class("delete"), (Destructive, ClassSource::Name));
}

#[test]
fn the_first_version_still_goes_by_its_own_words() {
    let cases = [
        (
            Read,
            "git_status listTables get-user repo.search getHTTPStatus READ_FILE get_settings s3List",
        ),
        (
            Write,
            "create_issue get_or_create query forget target write_query 检索 mark_read find_and_fix log_in log_event check_status_and_notify",
        ),
        (Destructive, "delete_repo list_and_remove dropTable git_reset DBPurge s3Delete"),
    ];
    for (class, names) in cases {
        for name in names.split(' ') {
            let found = class::of(Version::V1, &Rules::default(), "s", name, Hints::default());
            assert_eq!(found, (class, ClassSource::Name), "{name}");
        }
    }
}

#[test]
fn the_unannotated_setting_replaces_the_guess_but_not_a_hint() {
    for (setting, class) in [(Unannotated::Write, Write), (Unannotated::Destructive, Destructive)] {
        let mut rules = Rules::default();
        rules.intent_declaration.unannotated = setting;
        assert_eq!(
            class::of(Version::CURRENT, &rules, "s", "get", Hints::default()),
            (class, ClassSource::Unannotated)
        );
        let hints = Hints { read_only: Some(true), destructive: None };
        assert_eq!(class::of(Version::CURRENT, &rules, "s", "get", hints).0, Read);
    }
}
