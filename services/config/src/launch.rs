//! How to reach a server, by the keys that clients write.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fmt};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::client::{Client, Kind};
use crate::oauth::{self, OAuthClient};
use crate::server::Reading;
use crate::source;

const MAX_TIMEOUT_MS: f64 = 24.0 * 60.0 * 60.0 * 1000.0;

/// How to reach a server, with every variable filled in.
#[derive(Clone, PartialEq)]
pub enum Launch {
    Stdio {
        command: String,
        args: Vec<String>,
        env: BTreeMap<String, String>,
        cwd: PathBuf,
    },
    Http {
        url: String,
        headers: BTreeMap<String, String>,
        /// Whether the entry says that it speaks the old HTTP+SSE transport.
        is_sse: bool,
    },
}

/// Shows nothing of it, since any part may be a credential.
impl fmt::Debug for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if matches!(self, Self::Stdio { .. }) { "Stdio" } else { "Http" })
    }
}

/// The keys that clients write. A fault in one of them disables only this server.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct ClientKeys {
    command: Option<String>,
    args: Option<Vec<Scalar>>,
    env: Option<BTreeMap<String, Option<Scalar>>>,
    /// A file of NAME=value lines.
    #[serde(rename = "envFile")]
    env_file: Option<String>,
    #[serde(alias = "working_dir")]
    cwd: Option<String>,
    #[serde(alias = "serverUrl")]
    url: Option<String>,
    headers: Option<BTreeMap<String, Scalar>>,
    #[serde(default, alias = "auth", deserialize_with = "oauth::lenient")]
    #[schemars(skip_serializing_if = "Option::is_none")]
    pub(crate) oauth: Option<OAuthClient>,
    pub(crate) disabled: Option<bool>,
    pub(crate) enabled: Option<bool>,
    /// How long a call may take, in milliseconds.
    #[schemars(with = "Option<u64>")]
    #[serde(rename = "timeout")]
    _timeout: Option<Value>,
    /// Variables that it gets of deedlog's environment.
    env_vars: Option<Vec<String>>,
    /// The variable that holds its bearer token.
    bearer_token_env_var: Option<String>,
    /// Headers, each with the variable that holds its value.
    env_http_headers: Option<BTreeMap<String, String>>,
}

/// People write `"PORT": 3000` where a string is meant.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "must be a string, a number or a boolean")]
enum Scalar {
    Text(String),
    Number(serde_json::Number),
    Bool(bool),
}

impl Scalar {
    fn expand(&self, expand: impl Fn(&str) -> Result<String, String>) -> Result<String, String> {
        match self {
            Self::Text(text) => expand(text),
            Self::Number(number) => Ok(number.to_string()),
            Self::Bool(bool) => Ok(bool.to_string()),
        }
    }
}

impl ClientKeys {
    /// The variables that it gives a value, or with null takes away.
    pub(crate) fn own_variables(&self) -> impl Iterator<Item = &String> {
        self.env.iter().flat_map(BTreeMap::keys)
    }

    /// The server's own variables win over those in `env`.
    pub(crate) fn launch(
        self,
        reading: &Reading,
        mut env: BTreeMap<String, String>,
        is_sse: bool,
    ) -> Result<Launch, String> {
        let scope = &reading.scope;
        let expand = |text: &str| scope.expand(text);
        let given = |text: &Option<String>| {
            text.as_deref().filter(|text| !text.is_empty()).map(expand).transpose()
        };
        let Some(mut command) = given(&self.command)? else {
            let url = given(&self.url)?.ok_or("it has neither a command nor a url")?;
            return Ok(Launch::Http { url, headers: self.headers(reading)?, is_sse });
        };
        // Cursor takes a whole command line there.
        let is_line = reading.client.name == "cursor"
            && self.args.as_ref().is_none_or(Vec::is_empty)
            && !scope.resolve(&command).exists();
        let mut words = shlex::split(&command).filter(|_| is_line).unwrap_or_default().into_iter();
        command = words.next().unwrap_or(command);
        let cwd = scope.resolve(&given(&self.cwd)?.unwrap_or_default());
        if command.contains('/') {
            let folder = if reading.client.kind == Kind::Terminal { &cwd } else { &scope.base };
            command = PathBuf::from_iter(folder.join(command).components()).display().to_string();
        }
        let named = self.env_vars.into_iter().flatten();
        env.extend(named.filter_map(|name| Some((name.clone(), env::var(name).ok()?))));
        if let Some(file) = given(&self.env_file)? {
            let text = deedlog_events::read_text(&scope.resolve(&file), source::MAX_BYTES)
                .map_err(|error| format!("its envFile {file}: {error}"))?;
            // The parser's own error quotes the line, which may hold a credential.
            let variables: Result<Vec<_>, _> = dotenvy::from_read_iter(text.as_bytes()).collect();
            env.extend(
                variables.map_err(|_| format!("its envFile {file} is not NAME=value lines"))?,
            );
        }
        for (name, value) in self.env.into_iter().flatten() {
            let Some(value) = value else { continue };
            env.insert(name, value.expand(|text| scope.expand_env(text))?);
        }
        let args = words.map(Ok).chain(self.args.iter().flatten().map(|arg| arg.expand(expand)));
        Ok(Launch::Stdio { command, args: args.collect::<Result<_, _>>()?, env, cwd })
    }

    fn headers(self, reading: &Reading) -> Result<BTreeMap<String, String>, String> {
        let mut headers = BTreeMap::new();
        for (name, value) in self.headers.into_iter().flatten() {
            headers.insert(name, value.expand(|text| reading.scope.expand(text))?);
        }
        for (name, variable) in self.env_http_headers.into_iter().flatten() {
            let value = env::var(variable).ok().filter(|value| !value.trim().is_empty());
            headers.extend(value.map(|value| (name, value)));
        }
        if let Some(variable) = self.bearer_token_env_var {
            let token = crate::expand::from_env(&variable)?;
            headers.insert("Authorization".into(), format!("Bearer {token}"));
        }
        Ok(headers)
    }
}

/// The variables that an entry of Codex's takes from its client's environment.
pub(crate) fn named_variables(entry: &Value) -> impl Iterator<Item = &str> {
    let listed = entry["env_vars"].as_array().into_iter().flatten();
    let in_headers = entry["env_http_headers"].as_object().into_iter().flat_map(|it| it.values());
    listed.chain(in_headers).chain([&entry["bearer_token_env_var"]]).filter_map(Value::as_str)
}

/// How long a call may take. Some clients count seconds, so in a file of unknown origin a small number is passed over.
pub(crate) fn timeout(entry: &Value, client: &Client) -> Option<Duration> {
    let ms = match (entry["tool_timeout_sec"].as_f64(), entry["timeout"].as_f64()) {
        (Some(seconds), _) => seconds * 1000.0,
        // Zed once counted milliseconds.
        (_, Some(small @ ..10_000.0)) if client.name == "zed" => small * 1000.0,
        (_, Some(ms @ 1000.0..)) if client.kind == Kind::Other => ms,
        (_, ms) => ms.filter(|_| client.optional_keys.contains(&"timeout"))?,
    };
    duration(ms)
}

/// What Zed's or OpenCode's settings allow the calls of every server.
pub(crate) fn timeout_for_all(settings: &Value) -> Option<Duration> {
    let of_zed = settings["context_server_timeout"].as_f64().map(|seconds| seconds * 1000.0);
    duration(of_zed.or(settings["experimental"]["mcp_timeout"].as_f64())?)
}

/// What a client allows a call where nothing else says, if that is more than deedlog would.
pub(crate) fn usual_timeout(client: &Client) -> Option<Duration> {
    match client.name {
        "claude-code" => duration(
            env::var("MCP_TOOL_TIMEOUT")
                .ok()
                .and_then(|ms| ms.parse().ok())
                .unwrap_or(MAX_TIMEOUT_MS),
        ),
        "gemini" => duration(600_000.0),
        _ => None,
    }
}

/// How long the server may take to start.
pub(crate) fn start_timeout(entry: &Value) -> Option<Duration> {
    let in_seconds = entry["startup_timeout_sec"].as_f64().map(|seconds| seconds * 1000.0);
    duration(in_seconds.or(entry["startup_timeout_ms"].as_f64())?)
}

fn duration(ms: f64) -> Option<Duration> {
    (ms >= 1.0).then(|| Duration::from_millis(ms.min(MAX_TIMEOUT_MS) as u64))
}
