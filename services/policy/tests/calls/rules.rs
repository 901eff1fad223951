//! What rules see of a call, and what follows from those that match.

use deedlog_events::call::{Class, ClassSource, Decision};
use deedlog_events::ruling::{Action, Matched, Rule, RuleSource, Surroundings};
use deedlog_policy::class::Classes;
use deedlog_policy::rules::{self, Arguments, Call, RuleSet, Subject};
use serde_json::{Value, json};

pub(crate) fn shop() -> Surroundings {
    let shop = String::from("/home/dev/shop");
    Surroundings {
        workspace: vec![shop.clone()],
        folder: shop,
        home: "/home/dev".into(),
        ..Default::default()
    }
}

pub(crate) fn call<'a>(class: Class) -> Call<'a> {
    Call {
        agent: "bot",
        server: "claude",
        tool: "Bash",
        classes: Classes { local: class, in_force: (class, ClassSource::Command) },
        project: None,
        arguments: Arguments::Gone,
        surroundings: None,
        run: None,
    }
}

pub(crate) fn matched(source: RuleSource, action: Action) -> Matched {
    Matched { name: "a rule".into(), source, action, failed: false }
}

fn rule(name: &str, when: &str, action: Action) -> Rule {
    Rule { name: name.into(), when: when.into(), action, message: None }
}

fn find(rules: &[Rule], call: Call<'_>) -> Vec<rules::Finding> {
    rules::find(
        &[(RuleSource::Config, &RuleSet::check(rules).expect("they compile"))],
        &Subject::new(call),
    )
}

fn is_true(when: &str, arguments: Value) -> bool {
    let around = shop();
    let call = Call {
        arguments: Arguments::Whole(&arguments),
        surroundings: Some(&around),
        ..call(Class::Write)
    };
    let found = find(&[rule("r", when, Action::Deny)], call);
    assert!(found.iter().all(|it| !it.matched.failed), "{found:?}");
    !found.is_empty()
}

#[test]
fn commands_are_found_wherever_they_stand() {
    let when = r#"commands.exists(c, c.argv[0] == "terraform" && "destroy" in c.argv)"#;
    for line in [
        "terraform destroy",
        "cd infra && sudo terraform 'destroy' -auto-approve",
        "sh -c 'terraform destroy'",
        "echo $(terraform destroy)",
    ] {
        assert!(is_true(when, json!({ "command": line })), "{line}");
    }
    assert!(is_true(when, json!({ "cmd": "terraform", "args": ["destroy"] })));
    for arguments in
        [json!({ "command": "echo terraform destroy" }), json!({ "command": 7 }), json!(null)]
    {
        assert!(!is_true(when, arguments));
    }
}

#[test]
fn paths_are_absolute_and_normalised() {
    let paths = |arguments| rules::paths("tool", &arguments, &shop());
    let line = "cd src && grep -n 'a b' --file=../.env ~/.ssh/id > ./out.txt < /etc//passwd; git commit -m fix; echo /not/this";
    assert_eq!(
        paths(json!({ "command": line })),
        [
            "/etc/passwd",
            "/home/dev/.ssh/id",
            "/home/dev/shop/.env",
            "/home/dev/shop/src",
            "/home/dev/shop/src/out.txt"
        ]
    );
    let named = json!({ "paths": ["a/../b", "~/c"], "files": [{ "path": "/d/./e" }], "destination": "../f", "uri": "file:///g", "target": "https://example.com/h", "text": "/i" });
    assert_eq!(paths(named), ["/d/e", "/g", "/home/dev/c", "/home/dev/f", "/home/dev/shop/b"]);
}

#[test]
fn an_allow_lifts_a_guard_or_its_own_require_for_and_nothing_else() {
    use Action::*;
    use RuleSource::*;
    let cases: [(&[_], &[_], _); 11] = [
        (&[(Config, Hold), (Config, Deny)], &[], Decision::Denied),
        (&[(Config, Allow), (Config, Deny)], &[], Decision::Denied),
        (&[(Config, Allow), (Config, Hold)], &[], Decision::Held),
        (&[(Config, Allow), (Guard, Hold)], &[Config], Decision::Allowed),
        (&[(Machine, Allow), (Guard, Hold)], &[Machine], Decision::Allowed),
        (&[(Config, Allow), (Guard, Deny)], &[], Decision::Denied),
        (&[(Config, Allow)], &[Published], Decision::Held),
        (&[(Machine, Allow)], &[Config], Decision::Held),
        (&[(Published, Allow)], &[Config], Decision::Held),
        (&[(Published, Allow), (Guard, Hold)], &[], Decision::Held),
        (&[(Published, Allow)], &[Published], Decision::Allowed),
    ];
    for (rules, listing, decision) in cases {
        let matched: Vec<Matched> =
            rules.iter().map(|(source, action)| matched(*source, *action)).collect();
        assert_eq!(rules::decision(&matched, listing), decision, "{rules:?} {listing:?}");
    }
}

#[test]
fn a_rule_that_fails_holds_whatever_its_action() {
    let arguments = json!({});
    for action in Action::ALL {
        let call = Call { arguments: Arguments::Whole(&arguments), ..call(Class::Read) };
        let found = find(&[rule("refunds", "args.amount > 500", *action)], call);
        assert_eq!(rules::stops(&rules::facts(&found)), Some(Action::Hold));
        let said =
            "The rule 'refunds' cannot be evaluated, and so holds it: there is no key \"amount\".";
        assert_eq!(rules::explain(&found).unwrap(), said);
    }
}

#[test]
fn arguments_that_were_cut_pass_no_rule_that_reads_them() {
    let arguments = json!({ "content": "the start" });
    let call = Call { arguments: Arguments::Cut(&arguments), ..call(Class::Write) };
    let found = find(&[rule("r", "args.content.contains('the end')", Action::Deny)], call);
    assert_eq!(rules::stops(&rules::facts(&found)), Some(Action::Hold));
}

#[test]
fn deedlogs_own_tools_are_only_denied() {
    let rules = [
        rule("held", "true", Action::Hold),
        rule("fails", "1 / 0 == 1", Action::Deny),
        rule("denied", "true", Action::Deny),
    ];
    let names = |tool| -> Vec<String> {
        let found = find(&rules, Call { server: "deedlog", tool, ..call(Class::Read) });
        found.into_iter().map(|it| it.matched.name).collect()
    };
    assert_eq!(names("retrieve_tools"), ["denied"]);
    assert_eq!(names("apply_undo"), ["held", "fails", "denied"]);
}

#[test]
fn the_last_of_many_rules_that_match_still_decides() {
    let mut rules: Vec<Rule> =
        (0..499).map(|number| rule(&format!("{number:0>100}"), "true", Action::Hold)).collect();
    rules.push(rule("last", "true", Action::Deny));
    let facts = rules::facts(&find(&rules, call(Class::Read)));
    assert_eq!((facts.len(), rules::stops(&facts)), (9, Some(Action::Deny)));
}

#[test]
fn a_rule_may_speak_of_secrets_but_hold_none() {
    let check = |when: &str| {
        RuleSet::check(&[rule("r", when, Action::Deny)]).map(drop).map_err(|it| it.problem)
    };
    let harmless = [
        r#"has(args.password) && args.password != """#,
        r#"args.token.startsWith("ghp_") || args.api_key == args.secret"#,
        r#"commands.exists(c, c.argv.exists(a, a.startsWith("--password=")))"#,
        r#"args.command.matches("AKIA[0-9A-Z]{16}") || args.command.contains("Authorization: Bearer ")"#,
        r#"tool == "get_secret" && args.key == "production""#,
        r#"args.content.contains("BEGIN RSA PRIVATE KEY")"#,
    ];
    for when in harmless {
        assert_eq!(check(when), Ok(()), "{when}");
    }
    let token = ["ghp_", &"aB3dE5gH7jK9".repeat(3)].concat();
    for when in [
        format!("args.a == '{token}'"),
        "args.url == 'postgres://app:s3cr3tPw9@db/shop'".into(),
        "args.password == 'Tr0ub4dor&3x'".into(),
    ] {
        assert!(check(&when).unwrap_err().contains("holds a secret"), "{when}");
    }
}

#[test]
fn a_slip_in_a_fixed_field_or_word_does_not_compile() {
    let check =
        |when| RuleSet::check(&[rule("r", when, Action::Deny)]).map(drop).map_err(|it| it.problem);
    let slips = [
        "run.destrutive > 1",
        "commands.exists(c, c.programm == 'x')",
        "class == 'destrutive'",
        "effects.exists(e, e.place in ['git', 'outsde'])",
    ];
    for when in slips {
        assert!(check(when).unwrap_err().contains("is none of"), "{when}");
    }
    assert_eq!(
        check(
            "args.class == 'x' && args.items.exists(run, run.any == 1) && 'x' in commands[0].argv"
        ),
        Ok(())
    );
}
