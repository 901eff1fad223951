//! A tool's contract: its `agents` block, inline or in a pptb.config.json.

use std::path::PathBuf;
use std::time::Duration;

use deedlog_events::call::Mode;
use deedlog_events::rules;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::ConfigError;
use crate::source::Source;

const MAX_TIMEOUT_MS: u64 = 24 * 60 * 60 * 1000;

#[derive(Debug, Clone)]
pub struct Contract {
    pub rules: rules::Contract,
    pub timeout: Option<Duration>,
    /// These stand in for the schemas that the server gives.
    pub input_schema: Option<Value>,
    pub output_schema: Option<Value>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Agents {
    #[expect(dead_code, reason = "the contract's own version decides nothing")]
    version: Option<Value>,
    /// Agents may call the tool only where this is true.
    #[serde(default)]
    invokable: bool,
    modes: Option<Vec<Mode>>,
    default_mode: Option<Mode>,
    #[serde(rename = "timeoutMS")]
    timeout_ms: Option<u64>,
}

#[derive(Deserialize)]
struct Manifest {
    agents: Option<Agents>,
    #[serde(default)]
    invocation: Invocation,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Invocation {
    prefill: Option<serde_json::Map<String, Value>>,
    return_topic: Option<serde_json::Map<String, Value>>,
}

/// An inline block takes the place of the manifest's.
pub(crate) fn load(
    source: &Source,
    at: &[&str],
    inline: Option<Agents>,
    manifest: Option<PathBuf>,
) -> Result<Option<Contract>, ConfigError> {
    let inline_at = [at, &["agents"]].concat();
    let inline = inline.map(|agents| check(source, &inline_at, agents)).transpose()?;
    let Some(path) = manifest else { return Ok(inline) };
    let file = Source::read(&source.dir().join(path))?;
    let Manifest { agents, invocation } = file.decode(&[], &file.root)?;
    let mut contract =
        inline.map_or_else(|| check(&file, &["agents"], agents.unwrap_or_default()), Ok)?;
    let schema = |name: &str, schema: Option<serde_json::Map<String, Value>>| match schema {
        None if contract.rules.invokable => {
            Err(file.error(&["invocation"], format!("an invokable tool needs invocation.{name}")))
        }
        schema => Ok(schema.map(|mut schema| {
            schema.entry("type").or_insert("object".into());
            Value::Object(schema)
        })),
    };
    let input = schema("prefill", invocation.prefill)?;
    let mut output = schema("returnTopic", invocation.return_topic)?;
    if let Some(Value::Object(output)) = &mut output {
        // A field outside returnTopic is a violation.
        output.entry("additionalProperties").or_insert(false.into());
    }
    contract.input_schema = input;
    contract.output_schema = output;
    Ok(Some(contract))
}

fn check(source: &Source, at: &[&str], agents: Agents) -> Result<Contract, ConfigError> {
    let fault = |key, problem: String| source.error(&[at, &[key]].concat(), problem);
    let modes = agents.modes.unwrap_or_else(|| vec![agents.default_mode.unwrap_or(Mode::TwoWay)]);
    let usual = modes
        .iter()
        .copied()
        .max()
        .ok_or_else(|| fault("modes", "modes must hold one-way, two-way or both".into()))?;
    let default_mode = agents.default_mode.unwrap_or(usual);
    if !modes.contains(&default_mode) {
        return Err(fault("defaultMode", format!("defaultMode {default_mode} is not among modes")));
    }
    if agents.timeout_ms.is_some_and(|ms| !(1..=MAX_TIMEOUT_MS).contains(&ms)) {
        return Err(fault("timeoutMS", format!("timeoutMS must be from 1 to {MAX_TIMEOUT_MS}")));
    }
    let rules = rules::Contract { invokable: agents.invokable, modes, default_mode };
    Ok(Contract {
        rules,
        timeout: agents.timeout_ms.map(Duration::from_millis),
        input_schema: None,
        output_schema: None,
    })
}
