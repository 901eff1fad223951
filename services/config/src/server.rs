//! One server's entry, in any client's spelling.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use deedlog_events::call::Class;
use deedlog_events::rules::Context;
use deedlog_events::undo::{Invocation, Recipe};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::contract::{self, Agents};
use crate::expand::{base, expand};
use crate::oauth::{self, OAuthClient};
use crate::recipes::{Calls, Parts, Recipes};
use crate::source::{self, Source};
use crate::{ConfigError, Contract};

/// The server that deedlog's own tools appear under.
pub const BUILT_IN_SERVER: &str = deedlog_events::rules::BUILT_IN_SERVER;
const MAX_NAME_BYTES: usize = 128;
const RESTRICTIONS: [&str; 6] = [
    "disabledTools",
    "disabled_tools",
    "enabled_tools",
    "excludeTools",
    "includeTools",
    "sandboxEnabled",
];

#[derive(Debug, Clone)]
pub struct Server {
    pub name: String,
    pub launch: Launch,
    pub oauth: Option<OAuthClient>,
    /// Whether the direct surface shows its tools as `server__tool`.
    pub prefix: bool,
    pub context: Context,
    pub context_argument: Option<String>,
    pub context_header: Option<String>,
    pub tools: BTreeMap<String, Tool>,
}

/// How to reach a server, with every variable filled in.
#[derive(Clone, PartialEq)]
pub enum Launch {
    Stdio { command: String, args: Vec<String>, env: BTreeMap<String, String>, cwd: PathBuf },
    Http { url: String, headers: BTreeMap<String, String> },
}

/// Shows nothing of it, since any part may be a credential.
impl fmt::Debug for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if matches!(self, Self::Stdio { .. }) { "Stdio" } else { "Http" })
    }
}

/// What the operator says of one tool.
#[derive(Debug, Clone, Default)]
pub struct Tool {
    pub class: Option<Class>,
    pub context: Option<Context>,
    pub context_argument: Option<String>,
    pub context_header: Option<String>,
    pub contract: Option<Contract>,
    pub recipe: Option<Recipe>,
}

#[derive(Debug, Clone)]
pub struct Unusable {
    pub name: String,
    pub reason: String,
}

impl Unusable {
    pub(crate) fn new(name: &str, reason: impl Into<String>) -> Self {
        Self { name: name.to_owned(), reason: reason.into() }
    }
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "it only describes the file")]
pub(crate) struct Entry {
    #[schemars(flatten)]
    client: ClientKeys,
    #[schemars(flatten)]
    ours: OurKeys,
    /// What you say of single tools, by name.
    tools: Option<BTreeMap<String, ToolEntry>>,
}

/// The keys that clients write. A fault in one of them disables only this server.
#[derive(Deserialize, JsonSchema)]
struct ClientKeys {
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
    oauth: Option<OAuthClient>,
    disabled: Option<bool>,
    enabled: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct OurKeys {
    /// Switches on the built-in undo recipes for a well-known server.
    recipes: Option<Recipes>,
    /// False shows its tools under their own names in the direct surface.
    prefix: Option<bool>,
    /// The id that each call must name.
    context: Option<Context>,
    /// The argument that carries that id upstream.
    context_argument: Option<String>,
    /// The HTTP header that carries that id upstream.
    context_header: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ToolEntry {
    /// Overrides what the server's hints, or the tool's name, say.
    class: Option<Class>,
    context: Option<Context>,
    context_argument: Option<String>,
    context_header: Option<String>,
    agents: Option<Agents>,
    /// A pptb.config.json that holds the tool's contract.
    manifest: Option<PathBuf>,
    /// A read that is recorded before each call, for its undo.
    snapshot: Option<Invocation>,
    /// The reads that tell whether things have changed since the call. Default: the snapshot.
    check: Option<Calls>,
    /// The calls that take a call back.
    undo: Option<Calls>,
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
    fn expand(&self, dir: &Path) -> Result<String, String> {
        match self {
            Self::Text(text) => expand(text, dir),
            Self::Number(number) => Ok(number.to_string()),
            Self::Bool(bool) => Ok(bool.to_string()),
        }
    }
}

pub(crate) enum Loaded {
    Server(Box<Server>),
    Unusable(String),
    /// Switched off, or deedlog itself.
    Off,
}

pub(crate) fn load(
    source: &Source,
    at: &[&str],
    name: &str,
    entry: &Value,
) -> Result<Loaded, ConfigError> {
    let client: ClientKeys = match source.decode(at, entry) {
        Ok(client) => client,
        Err(error) => return Ok(Loaded::Unusable(error.to_string())),
    };
    if launches_deedlog(entry) || client.disabled == Some(true) || client.enabled == Some(false) {
        return Ok(Loaded::Off);
    }
    let ours: OurKeys = source.decode(at, entry)?;
    let mut tools = tools(source, at, entry)?;
    for (name, recipe) in ours.recipes.into_iter().flat_map(Recipes::load) {
        tools.entry(name).or_default().recipe.get_or_insert(recipe);
    }
    let reached = check_supported(name, entry).and_then(|()| {
        let oauth = client.oauth.clone().map(|oauth| oauth.expanded(source.dir())).transpose()?;
        Ok((launch(client, source.dir())?, oauth))
    });
    Ok(match reached {
        Ok((launch, oauth)) => Loaded::Server(Box::new(Server {
            name: name.to_owned(),
            launch,
            oauth,
            prefix: ours.prefix.unwrap_or(true),
            context: ours.context.unwrap_or_default(),
            context_argument: ours.context_argument,
            context_header: ours.context_header,
            tools,
        })),
        Err(reason) => Loaded::Unusable(reason),
    })
}

pub(crate) fn launches_deedlog(entry: &Value) -> bool {
    entry["command"].as_str().is_some_and(|command| Path::new(command).ends_with("deedlog"))
}

fn tools(
    source: &Source,
    at: &[&str],
    entry: &Value,
) -> Result<BTreeMap<String, Tool>, ConfigError> {
    // Some clients keep a list under this key, which is theirs.
    let entries = entry["tools"].as_object().into_iter().flatten();
    let load = |(name, value): (&String, &Value)| {
        let at = [at, &["tools", name]].concat();
        let ToolEntry {
            class,
            context,
            context_argument,
            context_header,
            agents,
            manifest,
            snapshot,
            check,
            undo,
        } = source.decode(&at, value)?;
        let contract = contract::load(source, &at, agents, manifest)?;
        let recipe = Parts { snapshot, check, undo }
            .recipe()
            .map_err(|(key, problem)| source.error(&[&at[..], &[key]].concat(), problem))?;
        Ok((
            name.clone(),
            Tool { class, context, context_argument, context_header, contract, recipe },
        ))
    };
    entries.map(load).collect()
}

fn check_supported(name: &str, entry: &Value) -> Result<(), String> {
    if name.is_empty()
        || name.len() > MAX_NAME_BYTES
        || name.contains(char::is_control)
        || name == BUILT_IN_SERVER
    {
        return Err(format!(
            "a server needs a name of at most {MAX_NAME_BYTES} bytes, other than {BUILT_IN_SERVER}"
        ));
    }
    if entry["quarantined"] == true {
        return Err("it is quarantined".into());
    }
    let is_set = |key: &&str| match &entry[key] {
        Value::Array(items) => !items.is_empty(),
        Value::Object(members) => !members.is_empty(),
        other => *other == true,
    };

    // To pass over one of these would give an agent what its user has withheld.
    if let Some(key) = RESTRICTIONS.into_iter().find(is_set) {
        return Err(format!("only its own client enforces {key:?}"));
    }
    match ["type", "protocol", "transport"].iter().find_map(|key| entry[key].as_str()) {
        Some("sse") => {
            Err("the old HTTP+SSE transport is not supported; use the server's Streamable HTTP URL"
                .into())
        }
        Some("ws" | "websocket") => Err("the WebSocket transport is not supported".into()),
        _ => Ok(()),
    }
}

fn launch(client: ClientKeys, dir: &Path) -> Result<Launch, String> {
    let given = |text: Option<String>| {
        text.filter(|text| !text.is_empty()).map(|text| expand(&text, dir)).transpose()
    };
    let Some(mut command) = given(client.command)? else {
        let url = given(client.url)?.ok_or("it has neither a command nor a url")?;
        let headers = client
            .headers
            .into_iter()
            .flatten()
            .map(|(name, value)| Ok((name, value.expand(dir)?)));
        return Ok(Launch::Http { url, headers: headers.collect::<Result<_, String>>()? });
    };
    if command.contains('/') {
        command = resolve(dir, &command).display().to_string();
    }
    let mut env = BTreeMap::new();
    if let Some(file) = given(client.env_file)? {
        let text = crate::read_text(&resolve(dir, &file), source::MAX_BYTES)
            .map_err(|error| format!("its envFile {file}: {error}"))?;
        // The parser's own error quotes the line, which may hold a credential.
        env = dotenvy::from_read_iter(text.as_bytes())
            .collect::<Result<_, _>>()
            .map_err(|_| format!("its envFile {file} is not NAME=value lines"))?;
    }
    for (name, value) in client.env.into_iter().flatten() {
        env.extend(value.map(|value| value.expand(dir)).transpose()?.map(|value| (name, value)));
    }
    let args = client.args.iter().flatten().map(|arg| arg.expand(dir)).collect::<Result<_, _>>()?;
    Ok(Launch::Stdio {
        command,
        args,
        env,
        cwd: resolve(dir, &given(client.cwd)?.unwrap_or_default()),
    })
}

pub(crate) fn resolve(dir: &Path, path: &str) -> PathBuf {
    base(dir).join(path).components().collect()
}
