//! The built-in guards. The lines are text to judge, and none is run.

use deedlog_events::call::Class;
use deedlog_events::ruling::{RuleSource, Surroundings};
use deedlog_policy::rules::{self, Arguments, Call, RuleSet, Subject, guard_rules, guards};
use deedlog_policy::shell::MAX_LINE_BYTES;
use serde_json::{Value, json};

use crate::rules::{call, shop};

fn guarded_call(tool: &str, class: Class, arguments: &Value, around: &Surroundings) -> Vec<String> {
    let arguments = Arguments::Whole(arguments);
    let subject = Subject::new(Call { tool, arguments, surroundings: Some(around), ..call(class) });
    let findings = rules::find(&[(RuleSource::Guard, guards())], &subject);
    let name =
        |it: rules::Finding| if it.matched.failed { "failed".into() } else { it.matched.name };
    findings.into_iter().map(name).collect()
}

fn guarded(line: &str, around: &Surroundings) -> Vec<String> {
    guarded_call("Bash", Class::Write, &json!({ "command": line }), around)
}

/// Each heading of the file is a guard's name, or `pass`. `⏎` stands for a line break.
#[test]
fn each_line_meets_its_guard() {
    let mut expected = "";
    let mut wrong = Vec::new();
    for line in include_str!("../data/guard-lines.txt").lines().filter(|line| !line.is_empty()) {
        if let Some(heading) = line.strip_prefix("## ") {
            expected = heading;
            continue;
        }
        let found = guarded(&line.replace('⏎', "\n"), &shop());
        let is_right = if expected == "pass" {
            found.is_empty()
        } else {
            found.iter().any(|it| it == expected)
        };
        wrong.extend((!is_right).then(|| format!("{found:?}, not {expected}: {line}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_guards_could_be_published_as_they_are() {
    RuleSet::check(&guard_rules()).unwrap();
}

#[test]
fn a_home_and_a_workspace_in_a_temporary_folder_are_not_temporary() {
    let folder = String::from("/tmp/t/home/shop");
    let around = Surroundings {
        workspace: vec![folder.clone()],
        folder,
        home: "/tmp/t/home".into(),
        ..shop()
    };
    for line in ["rm -rf ~/notes", "rm -rf ..", "rm -rf /tmp/t", "rm -rf /tmp/*"] {
        assert_eq!(guarded(line, &around), ["delete-outside-workspace"], "{line}");
    }
    assert_eq!(guarded("rm -rf .git", &around), ["delete-git"]);
    assert!(guarded("rm -rf build /tmp/t/scratch", &around).is_empty());
}

#[test]
fn a_run_in_the_home_does_not_make_all_of_that_its_own() {
    let around =
        Surroundings { workspace: vec!["/home/dev".into()], folder: "/home/dev".into(), ..shop() };
    assert_eq!(guarded("rm -rf ~/Documents", &around), ["delete-outside-workspace"]);
    assert!(guarded("rm -rf node_modules ~/shop/dist", &around).is_empty());
}

#[test]
fn the_machines_own_places_count() {
    let around = Surroundings {
        workspace: vec!["/mnt/code/[shop]".into(), "/home/dev/shop".into()],
        temp: "/scratch/t/".into(),
        own: vec!["/home/dev/shop/conf/deedlog.json".into()],
        ..shop()
    };
    assert!(
        guarded("rm -rf dist '/mnt/code/[shop]/out' /scratch/t/x $TMPDIR/y", &around).is_empty()
    );
    assert_eq!(guarded("rm -rf '/mnt/code/[shop]'", &around), ["delete-workspace"]);
    assert_eq!(guarded("rm -rf conf", &around), ["change-deedlog-files"]);
}

#[test]
fn tools_that_are_no_shell_are_guarded_too() {
    let judge = |tool, class, arguments| guarded_call(tool, class, &arguments, &shop());
    let settings = json!({ "file_path": "../.claude/settings.json" });
    assert_eq!(judge("Edit", Class::Write, settings.clone()), ["change-deedlog-files"]);
    assert!(judge("Read", Class::Read, settings).is_empty());
    let patch = "*** Begin Patch\n*** Update File: /home/dev/.codex/hooks.json\n*** End Patch";
    assert_eq!(
        judge("apply_patch", Class::Write, json!({ "command": patch })),
        ["change-deedlog-files"]
    );
    let script = "*** Begin Patch\n*** Add File: a.sh\nrm -rf /\n*** End Patch";
    assert!(judge("apply_patch", Class::Write, json!({ "command": script })).is_empty());
    let write = |content| json!({ "file_path": ".claude/settings.local.json", "content": content });
    assert_eq!(
        judge("Write", Class::Write, write(r#"{"disableAllHooks": true}"#)),
        ["change-deedlog-files"]
    );
    assert!(judge("Write", Class::Write, write("{}")).is_empty());
    assert_eq!(
        judge("run_sql", Class::Write, json!({ "query": "drop table a" })),
        ["drop-database"]
    );
    assert!(judge("WebSearch", Class::Read, json!({ "query": "drop table a" })).is_empty());
    let words = json!({ "command": ["bash", "-lc", "rm -rf www"], "workdir": "/srv" });
    assert_eq!(judge("shell", Class::Write, words), ["delete-outside-workspace"]);
}

#[test]
fn a_line_beyond_a_limit_is_held_and_not_passed() {
    let long = format!("echo {}; rm -rf ~", "a".repeat(MAX_LINE_BYTES));
    let deep = format!("{}rm -rf ~", "sudo ".repeat(20));
    let doubling = format!("a=xxxxxxxx; {}rm -rf ~", "a=$a$a; ".repeat(60));
    let nested = format!("rm -rf {}~{}", "$(echo ".repeat(30), ")".repeat(30));
    for line in [long, deep, doubling, nested] {
        assert!(guarded(&line, &shop()).contains(&"failed".into()), "{line:.60}");
    }
}

#[test]
fn a_long_ordinary_script_is_within_the_limits() {
    let line = "cp -r src/a \"$PWD/out/$(basename src/a.txt)\" && rm -rf build/x\n".repeat(1500);
    assert!(guarded(&line, &shop()).is_empty());
}
