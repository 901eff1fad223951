use deedlog_events::call::Class;
use deedlog_policy::{client_tools, cut};
use serde_json::{Value, json};

#[test]
fn a_tool_has_its_class_and_a_shell_that_of_its_command() {
    let patch =
        |line: &str| json!({ "command": format!("*** Begin Patch\n{line}\n*** End Patch\n") });
    for (tool, arguments, expected) in [
        ("Read", json!({}), Some(Class::Read)),
        ("read_many_files", json!({}), Some(Class::Read)),
        ("replace", json!({}), Some(Class::Write)),
        ("Bash", json!({ "command": "ls" }), Some(Class::Read)),
        ("Bash", json!({ "command": 7 }), Some(Class::Destructive)),
        ("apply_patch", patch("*** Add File: a"), Some(Class::Write)),
        ("apply_patch", patch("*** Delete File: a"), Some(Class::Destructive)),
        ("Teleport", json!({}), None),
    ] {
        assert_eq!(
            client_tools::class(tool, &arguments).map(|(class, _)| class),
            expected,
            "{tool}"
        );
    }
}

#[test]
fn paths_are_absolute_and_normal() {
    let patch =
        json!({ "command": "*** Update File: src/../a.txt\n*** Move to: /tmp/./b.txt\n+text" });
    assert_eq!(client_tools::paths("apply_patch", &patch, "/app"), ["/app/a.txt", "/tmp/b.txt"]);
    assert_eq!(client_tools::paths("Bash", &patch, "/app"), [""; 0]);
    assert_eq!(client_tools::paths("Read", &json!({ "file_path": "../../../x" }), "/app"), ["/x"]);
}

#[test]
fn what_is_cut_fits_keeps_its_small_members_and_still_tells_two_apart() {
    let write = |text: String| {
        let mut arguments = json!({ "file_path": "/a", "content": text });
        (cut::to_limit(&mut arguments), arguments)
    };
    assert!(!write("a".repeat(cut::MAX_BYTES - 100)).0);
    for unit in ["a ", "\u{1}", "é\"\n"] {
        let (is_cut, one) = write(unit.repeat(cut::MAX_BYTES) + "1");
        assert!(is_cut && one.to_string().len() <= cut::MAX_BYTES, "{unit:?}");
        assert_eq!(one["file_path"], "/a");
        assert!(one["content"].as_str().unwrap().contains("… [cut: the whole has"));
        assert_ne!(one, write(unit.repeat(cut::MAX_BYTES) + "2").1);
    }
    let mut list = Value::from(vec![1; cut::MAX_BYTES]);
    assert!(cut::to_limit(&mut list) && list.to_string().len() <= cut::MAX_BYTES);
}

#[test]
fn no_part_of_a_secret_is_left_at_the_cut() {
    let token = format!("ghp_{}", "aB3dE5gH7jK9".repeat(3));
    let before = "x ".repeat((cut::MAX_BYTES - 1024 - 20) / 2);
    let mut text = Value::from(format!("{before}{token} {}", "y".repeat(4096)));
    assert!(cut::to_limit(&mut text));
    assert!(!text.as_str().unwrap().contains("ghp_"));
}
