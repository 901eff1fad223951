//! The `nats` section.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Nats {
    /// The broker that entries are relayed to, such as `nats://127.0.0.1:4222`.
    pub url: Option<String>,
    /// This ledger's name in subjects, and in its stream's name.
    #[serde(deserialize_with = "subject_token")]
    pub ledger: String,
    pub ack: Ack,
}

/// When an append is acknowledged: once this node has synced it.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ack {
    Local,
}

impl Default for Nats {
    fn default() -> Self {
        Self { url: None, ledger: "main".into(), ack: Ack::Local }
    }
}

fn subject_token<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let name = String::deserialize(deserializer)?;
    let plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-'));
    if plain && (1..=64).contains(&name.len()) {
        return Ok(name);
    }
    Err(serde::de::Error::custom("must be 1 to 64 of a-z 0-9 _ -"))
}
