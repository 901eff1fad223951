//! How a call came to be known: from which coding agent, and by which way.

use serde::{Deserialize, Serialize};

use crate::Id;

words! {
    /// A coding agent that has hooks.
    pub enum Client { Claude, Codex, Gemini, Cursor, Copilot }
}

impl Client {
    /// The name that its calls are recorded under, where no key gives one.
    pub fn agent(self) -> &'static str {
        match self {
            Self::Claude => "claude-code",
            other => other.as_str(),
        }
    }

    /// The client that an agent's name, or an MCP client's, stands for.
    pub fn named_by(name: &str) -> Option<Self> {
        let is_named = |client: &Self| name == client.as_str() || name.starts_with(client.agent());
        Self::ALL.iter().copied().find(is_named)
    }

    /// As its makers write it.
    pub fn title(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
            Self::Cursor => "Cursor",
            Self::Copilot => "Copilot CLI",
        }
    }
}

words! {
    /// `gateway` is for a call that a hook saw first, and that then reached a gateway.
    pub enum Source { Hook, Gateway, Transcript, Otlp }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub source: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<Client>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subagent: Option<Subagent>,
    /// Whether the arguments were too large, and are recorded in part.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_cut: bool,
    /// With `gateway`: the call that the hook recorded, for which this one stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hook_call: Option<Id>,
}

impl Origin {
    pub fn new(source: Source, client: Option<Client>) -> Self {
        Self { source, client, subagent: None, is_cut: false, hook_call: None }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Subagent {
    pub id: Id,
    /// Its type, such as `Explore`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Id>,
}
