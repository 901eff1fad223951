//! A fault names its line and its cause, and never a credential.

use crate::Folder;

#[test]
fn an_error_names_its_line() {
    let cases = [
        ("{\n\"a\": 1\n\"b\": 2 }", 2, "comma"),
        ("[]", 1, "must be a JSON object"),
        ("{\n\"surface\": \"tiny\" }", 2, "`intent`, `compact`, `direct`"),
        (
            "{ \"results\": {\n\n\"preview_over_char\": 1 } }",
            3,
            "did you mean \"preview_over_chars\"",
        ),
        ("{ \"results\": {\r\n\"preview_over_chars\": \"5\" } }", 2, "must be a whole number"),
        ("{ \"results\": {\n\"preview_over_chars\": -5 } }", 2, "must be a whole number"),
        ("{ \"intent_declaration\": {\n\"colour\": 1 } }", 2, "the keys here are required"),
        ("{\n\"mcpServers\": 3 }", 2, "a map of servers"),
        ("{ \"mcpServers\": [{ \"name\": \"s\",\n\"context\": \"team\" }] }", 2, "`project`"),
        (
            "{ \"servers\": { \"s\": { \"tools\": { \"t\": {\n\"clas\": \"read\" } } } } }",
            2,
            "\"class\"",
        ),
    ];
    for (text, line, words) in cases {
        let error = Folder::new().load("c.json", text).unwrap_err().to_string();
        assert!(
            error.contains(&format!("c.json:{line}: ")) && error.contains(words),
            "{text}: {error}"
        );
    }
}

#[test]
fn a_near_miss_of_one_of_our_keys_is_a_warning() {
    let text = "{ \"theme\": 1,\n\"surfac\": \"direct\", \"mcpServers\": { \"s\": { \"command\": \"x\", \"autoApprove\": [],\n\"tool\": {} } } }";
    let warnings = Folder::new().load("c.json", text).unwrap().warnings;
    assert_eq!(warnings.len(), 2, "{warnings:?}");
    assert!(warnings[0].ends_with(r#":2: "surfac" is ignored; did you mean "surface"?"#));
    assert!(warnings[1].ends_with(r#":3: "tool" is ignored; did you mean "tools"?"#));
}

#[test]
fn nothing_that_is_printed_of_a_config_holds_a_credential() {
    let folder = Folder::new();
    folder.write(".env", "not a line canary\n");
    let text = r#"{ "mcpServers": {
        "a": { "command": "x", "env": "KEY=canary" },
        "b": { "command": "x", "envFile": ".env" },
        "c": { "command": "x", "args": ["canary"], "env": { "KEY": "canary" } }
    } }"#;
    let config = folder.load("c.json", text).unwrap();
    assert_eq!(config.unusable.len(), 2);
    assert!(!format!("{config:?} {:?}", config.rules()).contains("canary"));
}

#[test]
fn a_key_that_hides_an_earlier_one_is_a_warning() {
    let text = r#"{ "theirs": 1, "theirs": 2, "mcpServers": { "a": { "command": "x" } },
        "mcpServers": { "b": { "command": "x", "tools": { "t": { "class": "destructive" },
        "t": {} } } } }"#;
    let warnings = Folder::new().load("c.json", text).unwrap().warnings;
    assert_eq!(warnings.len(), 2, "{warnings:?}");
    assert!(warnings[0].contains(r#":2: "mcpServers" is given twice"#));
    assert!(warnings[1].contains(r#":3: "t" is given twice"#));
}
