//! The `webhooks` section.

use std::collections::HashSet;
use std::path::PathBuf;

use deedlog_events::{Id, words};
use deedlog_policy::conditions::{CompileError, Conditions, Vocabulary};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use sha2::{Digest, Sha256};
use url::Url;

use crate::ConfigError;
use crate::source::Source;

const MAX_WEBHOOKS: usize = 32;
const MAX_NAME_BYTES: usize = 64;
/// What a webhook's `when` sees: the facts of an activity row, with `server` and `tool` as rules name them.
pub const ALERT_FIELDS: &[&str] = &[
    "type",
    "status",
    "code",
    "warning",
    "class",
    "server",
    "server_name",
    "tool",
    "tool_name",
    "agent",
    "principal",
    "run_id",
    "rules",
    "policy",
    "approved_by",
    "duration_ms",
    "has_secret",
    "imported",
    "client",
    "source",
    "subagent",
    "undoes",
    "intent",
    "recorded_by",
    "id",
    "seq",
];
const VOCABULARY: Vocabulary =
    Vocabulary { variables: ALERT_FIELDS, fields: &[], words: &[("status", STATUSES)] };
const STATUSES: &[&str] =
    &["held", "blocked", "success", "error", "timeout", "cancelled", "unknown", "changed", "alarm"];
/// A call that is repeated while it is held is refused too, and is no news.
const USUAL_ALERTS: &str = r#"status in ["held", "changed", "alarm"] || status == "blocked" && code != "approval_required""#;

words! {
    #[derive(Default)]
    pub enum WebhookFormat { #[default] Json, Slack, Ocsf }
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    /// Where it posts. It is shown nowhere, since it may be a credential.
    #[serde(deserialize_with = "address")]
    #[schemars(with = "String")]
    pub url: Url,
    /// A file with the `whsec_` secret that signs each post. Only `slack` can do without.
    pub secret_file: Option<PathBuf>,
    /// A CEL expression over an activity row. Default: held and refused calls, changed tools and alarms; with `ocsf`, all.
    pub when: Option<String>,
    /// Whether arguments, results and messages are sent too.
    #[serde(default)]
    pub content: bool,
    #[serde(default)]
    pub format: WebhookFormat,
    /// It keeps its place on the ledger under this name. Default: one made of its url.
    pub name: Option<Id>,
    /// Where people open the dashboard, for the link in a Slack message. Default: the node's port.
    #[schemars(with = "Option<String>")]
    pub dashboard_url: Option<Url>,
}

impl Webhook {
    /// Each that was read from a file has one.
    pub fn name(&self) -> Id {
        self.name.clone().unwrap_or_else(|| self.derived_name(0))
    }

    pub fn condition(&self) -> Result<Conditions, CompileError> {
        let usual = if self.format == WebhookFormat::Ocsf { "true" } else { USUAL_ALERTS };
        let mut condition = Conditions::over(&VOCABULARY);
        condition.add(self.when.as_deref().unwrap_or(usual)).map(|()| condition)
    }

    /// `count` says how many before it have the same url. Some services put the secret in the host's first part.
    fn derived_name(&self, count: usize) -> Id {
        let digest = hex::encode(&Sha256::digest(format!("{count} {}", self.url))[..4]);
        let domain = self.url.domain().map(|domain| domain.rsplit('.').nth(1).unwrap_or(domain));
        let host = domain.or(self.url.host_str()).unwrap_or_default();
        Id::lossy(&format!("{host:.40}-{digest}")).expect("it is not empty")
    }
}

/// Its error does not quote it.
fn address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Url, D::Error> {
    let url = Url::parse(&String::deserialize(deserializer)?).ok();
    let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| {
        serde::de::Error::custom("must be an address that begins with https:// or http://")
    })
}

/// Checks them, names each, and makes its paths absolute.
pub(crate) fn settle(source: &Source, webhooks: &mut [Webhook]) -> Result<(), ConfigError> {
    if webhooks.len() > MAX_WEBHOOKS {
        return Err(source.error(&["webhooks"], format!("there are over {MAX_WEBHOOKS} webhooks")));
    }
    let mut names = HashSet::new();
    for (index, webhook) in webhooks.iter_mut().enumerate() {
        let index = index.to_string();
        let at = |key| ["webhooks", &index, key];
        let free =
            (0..).map(|count| webhook.derived_name(count)).find(|name| !names.contains(name));
        webhook.name = webhook.name.take().or(free);
        webhook.secret_file = webhook.secret_file.take().map(|path| source.dir().join(path));
        if webhook.secret_file.is_none() && webhook.format != WebhookFormat::Slack {
            return Err(source
                .error(&at("secret_file"), r#"a webhook needs a "secret_file", to sign with"#));
        } else if webhook.name().as_str().len() > MAX_NAME_BYTES || !names.insert(webhook.name()) {
            let problem =
                format!("a webhook's name is its own, and takes at most {MAX_NAME_BYTES} bytes");
            return Err(source.error(&at("name"), problem));
        } else if let Err(CompileError { offset, problem }) = webhook.condition() {
            return Err(source.error_within(
                &at("when"),
                offset,
                format!(r#""when" does not compile: {problem}"#),
            ));
        }
    }
    Ok(())
}
