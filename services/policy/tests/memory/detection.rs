use deedlog_policy::memory::contradicts;
use deedlog_policy::secrets::{self, Masker};
use serde_json::{Value, json};

/// The rows labelled `wanted` that `detect` gets wrong, and how many rows have that label.
fn mistakes(
    set: &str,
    label: &str,
    wanted: bool,
    detect: impl Fn(&Value) -> bool,
) -> (Vec<String>, usize) {
    let rows: Vec<Value> = set
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .filter(|row: &Value| row[label] == wanted)
        .collect();
    (rows.iter().filter(|row| detect(row) != wanted).map(Value::to_string).collect(), rows.len())
}

fn assert_at_most(percent: usize, (wrong, of): (Vec<String>, usize)) {
    assert!(
        of > 0 && wrong.len() * 100 <= of * percent,
        "{} of {of}:\n{}",
        wrong.len(),
        wrong.join("\n")
    );
}

fn is_contradiction(row: &Value) -> bool {
    contradicts(row["a"].as_str().unwrap(), row["b"].as_str().unwrap())
}

fn is_secret(row: &Value) -> bool {
    secrets::contains(
        &row["parts"].as_array().unwrap().iter().filter_map(Value::as_str).collect::<String>(),
    )
}

const CONTRADICTIONS: &str = include_str!("../data/contradictions.jsonl");
const CREDENTIALS: &str = include_str!("../data/credentials.jsonl");

#[test]
fn plain_contradictions_are_caught() {
    assert_at_most(20, mistakes(CONTRADICTIONS, "contradicts", true, is_contradiction));
}

#[test]
fn compatible_statements_pass() {
    assert_at_most(5, mistakes(CONTRADICTIONS, "contradicts", false, is_contradiction));
    for (a, b) in [
        ("Sam works at Acme", "Sam runs Acme's Git server"),
        ("Note number 1", "Note number 2"),
        ("Ticket 1 is done", "Ticket 2 is done"),
        ("Sam lives in Berlin", "Sam lives in Berlin, Germany"),
    ] {
        assert!(!contradicts(a, b), "{a} / {b}");
    }
}

#[test]
fn common_credentials_are_caught() {
    assert_at_most(5, mistakes(CREDENTIALS, "secret", true, is_secret));
}

#[test]
fn look_alikes_pass() {
    assert_at_most(5, mistakes(CREDENTIALS, "secret", false, is_secret));
    for text in [
        "task-list",
        "a risk-based approach to risk-management-frameworks",
        "Slovakia",
        "The password is stored in the vault",
    ] {
        assert!(!secrets::contains(text), "{text}");
    }
}

#[test]
fn only_the_secret_is_masked() {
    let mut value = json!({ "note": "né: my password is hunter2, really", "nested": [{ "api_key": "abc" }], "max_tokens": 5, "echo": "x canary-value" });
    assert!(Masker::new(vec!["canary-value".into()]).json(&mut value));
    assert_eq!(
        value,
        json!({ "note": "né: my password is [masked], really", "nested": [{ "api_key": "[masked]" }], "max_tokens": 5, "echo": "x [masked]" })
    );
}

#[test]
fn a_secret_inside_the_context_of_another_is_masked_too() {
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let command = format!("curl -d {token} -u ana:first-pw host; curl -u bea:other-pw host");
    assert_eq!(
        Masker::default().text(&command),
        "curl -d [masked] -u ana:[masked] host; curl -u bea:[masked] host"
    );
}
