//! Conditions in CEL: their faults, and the limit on their cost.

use deedlog_policy::conditions::{Conditions, Outcome, Vocabulary};
use serde_json::{Value, json};

const VOCABULARY: Vocabulary =
    Vocabulary { variables: &["args", "absent", "items"], fields: &[], words: &[] };

fn evaluate(text: &str, args: &Value) -> Outcome {
    let mut conditions = Conditions::over(&VOCABULARY);
    conditions.add(text).expect("it compiles");
    conditions.evaluate(&json!({ "args": args, "items": args["items"] })).remove(0)
}

#[test]
fn a_fault_is_found_where_it_stands() {
    let faults = [
        ("args.a == ", 10, "mismatched end"),
        ("\"é\" == args.a &&\n  arg.b", 19, "\"arg\" is no variable"),
        ("args.a.starts(\"x\")", 13, "\"starts\" is no function"),
        ("items.exists(i, i == 1) && i == 2", 27, "\"i\" is no variable"),
        ("args.a.matches(\"(\")", 14, "unclosed group"),
        ("args.a.matches(args.b)", 14, "must be a constant"),
        ("args.a.replace(\"\", args.a) == \"\"", 14, "only a constant"),
        ("\"é\" == ) ", 7, "mismatched input ')'"),
    ];
    for (text, offset, problem) in faults {
        let error = Conditions::over(&VOCABULARY).add(text).unwrap_err();
        assert!(error.problem.contains(problem), "{text}: {error:?}");
        assert_eq!(error.offset, offset, "{text}");
    }
    for text in [String::new(), "(".repeat(2000), "!".repeat(5000), "1+".repeat(2000) + "1"] {
        assert!(Conditions::over(&VOCABULARY).add(&text).is_err());
    }
}

#[test]
fn numbers_compare_however_json_writes_them() {
    for (amount, is_over) in [
        ("501", true),
        ("500.01", true),
        ("5e2", false),
        ("1e999", true),
        ("18446744073709551615", true),
        ("-7", false),
    ] {
        let args = serde_json::from_str(&format!(r#"{{"amount": {amount}}}"#)).unwrap();
        assert_eq!(evaluate("args.amount > 500", &args), Outcome::Is(is_over), "{amount}");
    }
}

#[test]
fn each_function_that_is_offered_works() {
    let args = json!({ "sql": " Drop Table a ", "items": ["x", "y"] });
    let conditions = [
        r#"args.sql.matches("(?i)drop\\s+table") && matches(args.sql, "a $")"#,
        r#"args.sql.trim().lowerAscii().startsWith("drop") && args.sql.upperAscii().contains("TABLE")"#,
        r#"args.sql.split(" ")[1] == "Drop" && args.sql.substring(1, 2) == args.sql.charAt(1)"#,
        r#"items.map(i, i + "!").join(" ").replace("!", "").endsWith("x y") && size(items) == 2"#,
        r#"items.filter(i, i != "x") == ["y"] && items.exists_one(i, i == "y") && items.all(i, i in items)"#,
        r#"args.?amount.orValue(0) == 0 && args.?a.or(args.?sql).value() != "" && !args.?a.hasValue() && !has(args.a)"#,
        r#"int("7") + int(uint(1)) == 8 && double("1.5") > 1.0 && string(1) == "1" && bool("true") && type(dyn(1)) == int"#,
    ];
    for text in conditions {
        assert_eq!(evaluate(text, &args), Outcome::Is(true), "{text}");
    }
}

#[test]
fn a_failure_says_why_and_shows_no_value() {
    let args = json!({ "password": "hunter2", "items": [] });
    let failures = [
        ("args.amount > 5", "there is no key \"amount\""),
        ("args.password > 5", "> does not take (string, int)"),
        ("args[args.password] == 1", "a key is missing"),
        ("int(args.password) == 1", "int() cannot use its value"),
        ("args.password + 1 == 1", "a value has the wrong type"),
        ("items[0] == 1", "an index is beyond the end of its list"),
        ("args.password", "its result is neither true nor false"),
    ];
    for (text, why) in failures {
        assert_eq!(evaluate(text, &args), Outcome::Failed(why.into()), "{text}");
    }
}

#[test]
fn a_variable_is_lacking_only_where_it_would_matter() {
    let args = json!({});
    assert_eq!(evaluate("absent > 1 && false", &args), Outcome::Is(false));
    assert_eq!(evaluate("absent > 1 || true", &args), Outcome::Is(true));
    assert_eq!(evaluate("absent > 1 && args.missing", &args), Outcome::Lacks("absent"));
}

#[test]
fn work_beyond_the_limit_is_stopped_whatever_its_form() {
    let args = json!({ "text": "a".repeat(1 << 20), "items": (0..2000).collect::<Vec<_>>() });
    let costly = [
        "items.all(a, items.all(b, a + b >= 0)) || true".into(),
        "items.exists(a, args.text.contains(\"b\"))".into(),
        "items.exists(a, args.text.matches(\"b\"))".into(),
        "items.all(a, args == args)".into(),
        "items.all(a, args.?text.hasValue())".into(),
        "size(args.text.split(\"\")) > 0".into(),
        format!("size([args.text]{}) > 0", ".map(a, a + a)".repeat(25)),
        format!("size([1]{}) > 0", ".map(a, [a, a, a, a])".repeat(25)),
    ];
    for text in costly {
        assert_eq!(
            evaluate(&text, &args),
            Outcome::Failed("it is over the limit of cost".into()),
            "{text}"
        );
    }
    assert_eq!(
        evaluate("items.map(a, a * 2).all(a, a >= 0) && !args.text.contains(\"b\")", &args),
        Outcome::Is(true)
    );
}

#[test]
fn a_costly_condition_leaves_the_next_its_share() {
    let mut conditions = Conditions::over(&VOCABULARY);
    conditions.add("items.all(a, items.all(b, true))").unwrap();
    conditions.add("items.exists(a, a == 1999)").unwrap();
    let outcomes = conditions.evaluate(&json!({ "items": (0..2000).collect::<Vec<_>>() }));
    assert!(matches!(outcomes[..], [Outcome::Failed(_), Outcome::Is(true)]));
}

/// `|| false` hides a condition from the shortcut, and changes nothing else.
#[test]
fn the_shortcut_changes_no_outcome() {
    let conditions = [
        r#"items.exists(c, c.argv[0] == "a" && c.argv[1] == "b")"#,
        r#"items.exists(c, c.argv[1] == "b") && args.missing"#,
        r#"items.exists(c, c.name in ["a", "b"])"#,
        r#"items.exists(c, c.name == "a" || c.name == "z")"#,
        r#"items.exists(c, args.name == "a")"#,
        r#"items.all(c, c.name == "a")"#,
        r#"items.exists(c, c == "a") && args.missing"#,
        r#"items.exists(c, c.name.startsWith("z"))"#,
        r#"args.missing && args.name == "b""#,
        r#"args.name in ["a", "b"] && items[0] == "a""#,
        r#"args.missing == "a""#,
        r#"items[0] == "a""#,
        r#"has(args.missing) && args.other"#,
        r#"has(args.name) && has(items.name)"#,
        r#"!items.exists(c, c.name == "a")"#,
    ];
    let lists = [
        json!([]),
        json!([{ "argv": ["a"], "name": "a" }]),
        json!([{ "argv": ["z", "b"], "name": "z" }]),
        json!([{}, 1]),
        json!(["a"]),
        json!(["b"]),
        json!(null),
    ];
    for text in conditions {
        for items in &lists {
            let args = json!({ "items": items, "name": "a" });
            assert_eq!(
                evaluate(text, &args),
                evaluate(&format!("({text}) || false"), &args),
                "{text} on {items}"
            );
        }
    }
}

#[test]
fn the_deepest_condition_that_compiles_can_be_evaluated() {
    let args = json!({ "items": [1], "text": "a" });
    let forms = [
        ("items.exists(i, ", "true", ")"),
        ("size([", "args.text", "]) + 1"),
        ("string(", "args.text", " + args.text).trim()"),
    ];
    for (open, middle, close) in forms {
        let nested = |depth| format!("{}{middle}{} != 0", open.repeat(depth), close.repeat(depth));
        let compiles = |text: &String| Conditions::over(&VOCABULARY).add(text).is_ok();
        let deepest = (8..100).map(nested).take_while(compiles).last().unwrap();
        assert_eq!(evaluate(&deepest, &args), Outcome::Is(true));
    }
}
