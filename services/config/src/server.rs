//! One server's entry, in any client's spelling.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use deedlog_events::call::Class;
use deedlog_events::rules::Context;
use deedlog_events::undo::{Invocation, Recipe};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::client::{Client, ClientFile};
use crate::contract::{self, Agents};
use crate::expand::Scope;
use crate::inherit::{Environment, Inherit};
use crate::launch::{self, ClientKeys, Launch};
use crate::listing::Listed;
use crate::oauth::OAuthClient;
use crate::recipes::{self, Calls, Parts, Recipes};
use crate::source::Source;
use crate::usage::{Usage, User};
use crate::{ConfigError, Contract, keys};

/// The server that deedlog's own tools appear under.
pub const BUILT_IN_SERVER: &str = deedlog_events::rules::BUILT_IN_SERVER;
const MAX_NAME_BYTES: usize = 128;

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
    /// Tools that its client withholds. It need not have them.
    pub hidden_tools: BTreeSet<String>,
    /// How long a call may take, unless the tool's contract says.
    pub timeout: Option<Duration>,
    /// How long its client let it take to start.
    pub start_timeout: Option<Duration>,
    /// What it gets of deedlog's environment, besides its `env`. None of it is masked.
    pub inherited_env: Environment,
    /// Whether it starts wherever its client runs, and is the same server in every folder.
    pub is_same_anywhere: bool,
    /// Whether it is given its client's roots.
    pub takes_roots: bool,
}

/// A client's file that `deedlog init` took a server from.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Origin {
    /// The `--agent` of that client's entry for deedlog.
    pub(crate) agent: String,
    pub(crate) file: PathBuf,
    /// The server's name there, if it was another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) name: Option<String>,
    /// The one project that the client had it in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) project: Option<PathBuf>,
}

/// How an entry is to be read, which depends on the file that it was written for.
pub(crate) struct Reading {
    pub(crate) client: &'static Client,
    pub(crate) scope: Scope,
    /// What `inherit_env` gives, and whether an entry has that without saying so.
    pub(crate) inherit: Inherit,
    pub(crate) inherits_unasked: bool,
    /// Whether a well-known server has its undo recipes without saying so.
    pub(crate) suits_recipes: bool,
    /// Whether whoever uses it may have roots.
    pub(crate) has_roots: bool,
    /// Whether it was moved, and is now used by the client that had it.
    pub(crate) is_for_own_client: bool,
}

impl Reading {
    pub(crate) fn of(file: &ClientFile, scope: Scope, usage: &Usage) -> Self {
        Self {
            client: file.client,
            scope,
            inherit: Inherit::All,
            inherits_unasked: false,
            suits_recipes: false,
            has_roots: !matches!(usage.user, User::Owner),
            is_for_own_client: false,
        }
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
    /// Whether it changes the files that it names, which the store keeps where they are on this machine.
    pub edits_files: bool,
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
    /// Gives it deedlog's whole environment, but for the `DEEDLOG_` variables.
    inherit_env: Option<bool>,
    /// Whether it is given the client's roots. Default: yes, unless it is a filesystem server that you gave its folders.
    roots: Option<bool>,
    /// Set by `deedlog init`. Of the agents on stdio, only these get the server.
    moved_from: Option<Vec<Origin>>,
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

pub(crate) enum Loaded {
    Server(Box<Server>),
    Unusable(String),
    /// Switched off, or deedlog itself.
    Off,
}

pub(crate) fn load(listed: &Listed<'_>, reading: &Reading) -> Result<Loaded, ConfigError> {
    let Listed { source, name, ref entry, .. } = *listed;
    let at = &listed.at()[..];
    let client: ClientKeys = match source.decode(at, entry) {
        Ok(client) => client,
        Err(error) => return Ok(Loaded::Unusable(error.to_string())),
    };
    if launches_deedlog(entry) || client.disabled == Some(true) || client.enabled == Some(false) {
        return Ok(Loaded::Off);
    }
    let ours: OurKeys = source.decode(at, entry)?;
    let mut tools = tools(source, at, entry)?;
    let recipes = ours.recipes.or(Recipes::suiting(entry).filter(|_| reading.suits_recipes));
    for name in recipes.into_iter().flat_map(Recipes::editors) {
        let tool = tools.entry((*name).to_owned()).or_default();
        tool.edits_files = tool.recipe.is_none();
    }
    for (name, recipe) in recipes.into_iter().flat_map(Recipes::load) {
        tools.entry(name).or_default().recipe.get_or_insert(recipe);
    }
    let inherits = ours.inherit_env.unwrap_or(reading.inherits_unasked);
    let mut inherited = if inherits { reading.inherit } else { Inherit::Nothing }.variables();
    // A null takes a variable away.
    for name in client.own_variables() {
        inherited.secret.remove(name);
        inherited.plain.0.remove(name);
    }
    // The filesystem server takes roots in place of the folders that it was given.
    let keeps_folders = !reading.is_for_own_client && recipes::names_folders(entry, ours.recipes);
    let is_same_anywhere = ours.moved_from.is_some() && recipes.is_some() && !may_use_folder(entry);
    let reached = check_supported(name, entry).and_then(|()| {
        let oauth = client.oauth.clone().map(|oauth| oauth.expanded(source.dir())).transpose()?;
        Ok((client.launch(reading, inherited.secret, transport(entry) == Some("sse"))?, oauth))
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
            hidden_tools: BTreeSet::new(),
            timeout: launch::timeout(entry, reading.client),
            start_timeout: launch::start_timeout(entry),
            takes_roots: reading.has_roots && ours.roots.unwrap_or(!keeps_folders),
            inherited_env: inherited.plain,
            is_same_anywhere,
        })),
        Err(reason) => Loaded::Unusable(reason),
    })
}

/// None for an entry that `init` did not move.
pub(crate) fn origins(
    source: &Source,
    at: &[&str],
    entry: &Value,
) -> Result<Option<Vec<Origin>>, ConfigError> {
    source.decode(&[at, &["moved_from"]].concat(), &entry["moved_from"])
}

/// Whether the entry plainly has a path that is relative to the folder that it starts in.
pub(crate) fn names_its_folder(entry: &Value) -> bool {
    let cwd = entry["cwd"].as_str().or(entry["working_dir"].as_str()).unwrap_or_default();
    if !cwd.is_empty() {
        return !cwd.starts_with(['/', '$']);
    }
    let env = entry["env"].as_object().into_iter().flat_map(|env| env.values());
    let args = entry["args"].as_array().into_iter().flatten();
    let words = [&entry["command"]].into_iter().chain(args).chain(env).filter_map(Value::as_str);
    let mut values = words.filter_map(|word| word.rsplit('=').next());
    values.any(|value| value.starts_with('.') || value.contains("$PWD") || value.contains("${PWD}"))
}

/// Whether any argument after the server's own package might be a relative path.
pub(crate) fn may_use_folder(entry: &Value) -> bool {
    const FETCHERS: [&str; 4] = ["npx", "bunx", "uvx", "pipx"];
    let args = entry["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let bare_args = args.filter(|arg| !arg.starts_with(['-', '/'])).count();
    let names_package = FETCHERS.iter().any(|command| entry["command"] == *command);
    names_its_folder(entry) || bare_args > usize::from(names_package)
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
            Tool {
                class,
                context,
                context_argument,
                context_header,
                contract,
                recipe,
                edits_files: false,
            },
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
    if let Some(key) = keys::restricting(entry) {
        return Err(format!("only its own client enforces {key:?}"));
    }
    match transport(entry) {
        Some("ws" | "websocket") => Err("the WebSocket transport is not supported".into()),
        _ => Ok(()),
    }
}

fn transport(entry: &Value) -> Option<&str> {
    ["type", "protocol", "transport"].iter().find_map(|key| entry[key].as_str())
}
