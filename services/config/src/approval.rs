//! The `approval` section.

use std::time::Duration;

use deedlog_events::call::Class;
use deedlog_events::rules::ApprovalRules;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::ConfigError;
use crate::error::nearest;
use crate::source::Source;

const LONGEST_WAIT: Duration = Duration::from_millis(ApprovalRules::LONGEST_WAIT_MS);

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Approval {
    /// The calls that wait for a person: a class (with those above it), a server, or server:tool.
    pub require_for: Vec<String>,
    /// How long a held call waits for an answer, and an answer for its use. Default: `1h`.
    #[serde(deserialize_with = "wait")]
    #[schemars(with = "Option<String>", skip_serializing_if = "Option::is_none")]
    pub expires_after: Option<Duration>,
    /// Whether the caller's own user is asked, where the client can do that. Default: true.
    pub ask_user: Option<bool>,
}

impl Approval {
    pub(crate) fn rules(&self) -> ApprovalRules {
        let usual = ApprovalRules::default();
        ApprovalRules {
            require_for: self.require_for.clone(),
            wait_ms: self.expires_after.map_or(usual.wait_ms, |wait| wait.as_millis() as u64),
            ask_user: self.ask_user.unwrap_or(usual.ask_user),
        }
    }

    /// A slip in a name would let calls through unasked, so it is an error.
    pub(crate) fn check(&self, source: &Source, servers: &[&str]) -> Result<(), ConfigError> {
        let of_a_server = |entry: &str| {
            let mut rests = servers.iter().filter_map(|server| entry.strip_prefix(server));
            rests.any(|rest| rest.is_empty() || rest.len() > 1 && rest.starts_with(':'))
        };
        let is_known = |entry: &String| Class::NAMES.contains(&&**entry) || of_a_server(entry);
        let Some(at) = self.require_for.iter().position(|entry| !is_known(entry)) else {
            return Ok(());
        };
        let entry = &self.require_for[at];
        let name = entry.split(':').next().unwrap_or_default();
        let meant = nearest(name, Class::NAMES.iter().chain(servers).copied());
        let hint = meant.map(|meant| format!("; did you mean {meant:?}?")).unwrap_or_default();
        Err(source.error(
            &["approval", "require_for", &at.to_string()],
            format!("{entry:?} is no class, no server of this file, no coding agent, and no server:tool{hint}"),
        ))
    }
}

fn wait<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let parse = |text: String| {
        deedlog_events::time::parse_length(&text)
            .filter(|wait| *wait <= LONGEST_WAIT)
            .ok_or_else(|| serde::de::Error::custom("must be from 1s to 30d, such as 15m or 2h"))
    };
    Option::<String>::deserialize(deserializer)?.map(parse).transpose()
}
