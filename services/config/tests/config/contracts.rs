//! A tool's contract, inline or from a manifest.

use std::time::Duration;

use deedlog_config::{ConfigError, Contract};
use deedlog_events::call::Mode::{OneWay, TwoWay};
use serde_json::json;

use crate::Folder;

const FROM_MANIFEST: &str = r#""manifest": "tool/pptb.config.json""#;

fn load(tool: &str, manifest: &str) -> Result<Contract, ConfigError> {
    let folder = Folder::new();
    folder.write("tool/pptb.config.json", manifest);
    let text = format!(
        r#"{{ "mcpServers": {{ "s": {{ "command": "x", "tools": {{ "t": {{ {tool} }} }} }} }} }}"#
    );
    Ok(folder.load("c.json", text)?.servers[0].tools["t"].contract.clone().unwrap())
}

#[test]
fn the_default_mode_follows_the_modes() {
    let cases = [
        ("", vec![TwoWay], TwoWay),
        (r#""modes": ["one-way"]"#, vec![OneWay], OneWay),
        (r#""modes": ["one-way", "two-way"]"#, vec![OneWay, TwoWay], TwoWay),
        (r#""defaultMode": "one-way""#, vec![OneWay], OneWay),
    ];
    for (block, modes, default_mode) in cases {
        let rules = load(&format!(r#""agents": {{ {block} }}"#), "").unwrap().rules;
        assert_eq!(
            (rules.invokable, rules.modes, rules.default_mode),
            (false, modes, default_mode)
        );
    }
}

#[test]
fn a_manifest_gives_the_schemas_and_an_inline_block_replaces_its_own() {
    let manifest = r#"{ "agents": { "version": "1.0", "invokable": true, "modes": ["one-way"], "timeoutMS": 12000 },
        "invocation": { "version": "1", "prefill": { "required": ["a"] }, "returnTopic": {} } }"#;
    let contract = load(FROM_MANIFEST, manifest).unwrap();
    assert_eq!((contract.rules.invokable, contract.timeout), (true, Some(Duration::from_secs(12))));
    assert_eq!(contract.input_schema, Some(json!({ "type": "object", "required": ["a"] })));
    assert_eq!(
        contract.output_schema,
        Some(json!({ "type": "object", "additionalProperties": false }))
    );
    assert!(
        !load(&format!(r#"{FROM_MANIFEST}, "agents": {{}}"#), manifest).unwrap().rules.invokable
    );
    assert!(!load(FROM_MANIFEST, "{}").unwrap().rules.invokable);
}

#[test]
fn a_contract_that_cannot_be_kept_is_an_error() {
    let cases = [
        (r#""agents": { "modes": ["one-way"], "defaultMode": "two-way" }"#, "", "not among modes"),
        (r#""agents": { "modes": [] }"#, "", "modes must hold"),
        (r#""agents": { "timeoutMS": 0 }"#, "", "timeoutMS must be from 1"),
        (r#""agents": { "timeoutMs": 5 }"#, "", "did you mean \"timeoutMS\""),
        (r#""manifest": "gone.json""#, "", "gone.json"),
        (FROM_MANIFEST, r#"{ "agents": { "invokable": true } }"#, "invocation.prefill"),
        (
            FROM_MANIFEST,
            "{ \"agents\": { \"invokable\": true },\n\"invocation\": { \"prefill\": {} } }",
            "pptb.config.json:2: an invokable tool needs invocation.returnTopic",
        ),
    ];
    for (tool, manifest, words) in cases {
        let error = load(tool, manifest).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
