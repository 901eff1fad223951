//! deedlog's own sections of the file.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::str::FromStr;

use deedlog_events::rules::{IntentRules, Pins};
use deedlog_events::ruling::Rule;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Approval, Hooks, Nats, OAuth, Search, Snapshots, Tls, Webhook};

/// The folder, in the data directory, of the results that gateways keep.
pub const RESULT_FILES: &str = "results";

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    /// Which tools an MCP client sees.
    pub surface: Surface,
    pub intent_declaration: IntentRules,
    pub approval: Approval,
    /// They deny, hold or allow a call by what it does.
    pub rules: Vec<Rule>,
    /// Where the node posts held calls, refusals and alarms.
    pub webhooks: Vec<Webhook>,
    /// It is read apart, since a client's own file has another section of this name.
    #[serde(skip)]
    pub hooks: Hooks,
    /// Whether a tool that has changed since it was pinned is flagged, or also refused.
    pub pins: Pins,
    pub results: Results,
    /// How much is kept of the files that agents change.
    pub snapshots: Snapshots,
    pub memory: MemorySettings,
    pub search: Search,
    /// The port for MCP, REST and gRPC. A background node opens none without it.
    pub listen: Option<Listen>,
    /// Host names that the port answers to, besides localhost and IP addresses.
    pub allowed_hosts: Vec<String>,
    /// Other sites whose pages may call the port, such as `https://dashboard.example.com`.
    pub allowed_origins: Vec<String>,
    /// The port's certificate.
    pub tls: Option<Tls>,
    /// The issuer whose tokens open `/mcp`.
    pub oauth: Option<OAuth>,
    pub nats: Nats,
    /// Where the signing key is kept, if not in the data directory.
    pub signing_key: Option<PathBuf>,
    pub storage: Storage,
    /// C2SP tlog-witness endpoints that cosign checkpoints.
    pub witnesses: Vec<WitnessEntry>,
    /// RFC 3161 services that stamp checkpoints with the time.
    pub timestamp_authorities: Vec<TimestampAuthority>,
    pub retention: Retention,
}

impl Settings {
    /// Puts back the settings that a `running` process cannot change, and names those that differed.
    pub fn keep_fixed(&mut self, running: &Self) -> Vec<&'static str> {
        let mut differing = Vec::new();
        macro_rules! keep {
            ($($fixed:ident),*) => {
                // With no `..`, a new setting does not compile until it is put on one side.
                let Self { intent_declaration: _, approval: _, rules: _, webhooks: _, hooks: _, pins: _, results: _, snapshots: _, $($fixed),* } = self;
                $(if *$fixed != running.$fixed {
                    $fixed.clone_from(&running.$fixed);
                    differing.push(stringify!($fixed));
                })*
            };
        }
        keep! {
            surface, memory, search, listen, allowed_hosts, allowed_origins, tls, oauth, nats,
            signing_key, storage, witnesses, timestamp_authorities, retention
        }
        differing
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WitnessEntry {
    /// Its address, without `/add-checkpoint`.
    pub url: String,
    /// Its cosignature key, as name+id+base64.
    #[schemars(with = "String")]
    pub key: deedlog_chain::WitnessKey,
}

/// Its http or https address, alone or as `url`.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a timestamp authority must be an address, or an object with only a url"
)]
pub enum TimestampAuthority {
    Address(#[schemars(with = "String")] url::Url),
    Entry {
        #[schemars(with = "String")]
        url: url::Url,
    },
}

impl TimestampAuthority {
    pub fn url(&self) -> &url::Url {
        let (Self::Address(url) | Self::Entry { url }) = self;
        url
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    /// Content is erased once it is this old, such as `90d`. Default: never.
    #[serde(deserialize_with = "age")]
    #[schemars(with = "Option<String>", skip_serializing_if = "Option::is_none")]
    pub max_age: Option<std::time::Duration>,
}

fn age<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<std::time::Duration>, D::Error> {
    let parse = |text: String| {
        deedlog_events::time::parse_age(&text).ok_or_else(|| {
            serde::de::Error::custom("must be an age in weeks, days, hours or seconds, such as 90d")
        })
    };
    Option::<String>::deserialize(deserializer)?.map(parse).transpose()
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Surface {
    #[default]
    Intent,
    Compact,
    Direct,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Results {
    /// Longer text comes back as a preview and a link. 0 means never.
    pub preview_over_chars: usize,
}

impl Default for Results {
    fn default() -> Self {
        Self { preview_over_chars: 50_000 }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MemorySettings {
    /// Put in front of the names of the memory tools.
    pub tool_prefix: String,
    /// Whether only a person may confirm a memory, and not an agent that relays the answer.
    pub confirm_by_person: bool,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Storage {
    /// Whether the ledger's files are compressed.
    pub compression: bool,
}

impl Default for Storage {
    fn default() -> Self {
        Self { compression: true }
    }
}

/// An address and a port. `localhost:8080` and `:8080` both mean loopback.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Listen(pub SocketAddr);

impl FromStr for Listen {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let address = match text.rsplit_once(':') {
            Some(("" | "localhost", port)) => {
                port.parse().ok().map(|port| (Ipv4Addr::LOCALHOST, port).into())
            }
            _ => text.parse().ok(),
        };
        address.map(Self).ok_or("must be an address and a port, such as 127.0.0.1:8080")
    }
}

impl TryFrom<String> for Listen {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}
