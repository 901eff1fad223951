//! Puts deedlog in front of the servers in a client's file, and takes it away again.

mod document;
mod entry;
mod journal;
mod plan;
mod redact;

use std::path::{Path, PathBuf};

use deedlog_events::Id;
use serde_json::{Value, json};

use self::document::Document;
use self::journal::{Journal, Move};
pub use self::plan::{Change, Moved, Plan, Stayed};
use crate::file::{self, SERVER_LISTS};
use crate::server::{self, Loaded};
use crate::source::Source;
use crate::{BUILT_IN_SERVER, ConfigError};

/// How a client is to launch deedlog. Every path is absolute.
pub struct Launcher {
    pub binary: PathBuf,
    pub config: PathBuf,
    /// Whether deedlog finds `config` without being told.
    pub config_is_default: bool,
    pub data: PathBuf,
    /// By default, the client that the file's path suggests.
    pub agent: Option<Id>,
}

/// Plans to move the servers of `client` into deedlog's config, and to leave one entry for deedlog.
pub fn plan(client: &Path, launcher: &Launcher) -> Result<Plan, ConfigError> {
    plan_with_model(client, launcher, None)
}

/// As [`plan`], and sets `search.model` too.
pub fn plan_with_model(
    client: &Path,
    launcher: &Launcher,
    model: Option<&str>,
) -> Result<Plan, ConfigError> {
    let (client, config) = open(client, &launcher.config)?;
    let mut journal = Journal::read(&config.path)?;
    let (client_after, config_after) = (Document::new(&client)?, Document::new(&config)?);
    let agent = launcher.agent.as_ref().map_or_else(|| client_name(&client.path), Id::to_string);
    let (mut plan, mut moves, mut is_in_front) = (Plan::default(), Vec::new(), false);
    for list in SERVER_LISTS {
        for (key, name, value) in file::entries(&client, list)? {
            let at = [list, &[key.as_str()]].concat();
            if server::launches_deedlog(value) || value["command"] == json!(launcher.binary) {
                if !launcher.is_started_by(value) {
                    let problem = "this entry for deedlog is switched off, or uses another config; remove it, or name its config with --config";
                    return Err(client.error(&at, problem));
                }
                is_in_front = true;
                continue;
            }
            match server::load(&client, &at, name, value)? {
                Loaded::Off => plan.stay(name, "it is switched off"),
                Loaded::Unusable(reason) => plan.stay(name, &reason),
                Loaded::Server(server) if server.oauth.is_some() => {
                    plan.stay(name, "its OAuth settings are this client's; see `deedlog login`");
                }
                Loaded::Server(_) if client_after.count(list, name) > 1 => {
                    plan.stay(name, "another entry has the same name");
                }
                Loaded::Server(_) => {
                    let text = client_after.text_of(list, name).unwrap_or_default();
                    let moved = adopt(&config_after, &journal, &client, name, &text, &agent);
                    plan.moved.push(Moved { name: name.to_owned(), to: moved.to.clone() });
                    moves.push(Move {
                        list: list.iter().map(|key| key.to_string()).collect(),
                        ..moved
                    });
                }
            }
        }
    }
    let mut added = None;
    if !is_in_front {
        let list = client_after.main_list().unwrap_or(usual_list(&client.path));
        let name = client_after.free_name(BUILT_IN_SERVER, "gateway");
        client_after.add(list, &name, launcher.entry(&agent, list, client_after.is_array(list)));
        added = Some(name);
    }
    moves.iter().for_each(|moved| client_after.remove(&moved.list(), &moved.name));
    if let Some(model) = model {
        config_after.set_search_model(model);
    }
    if added.is_some() || !moves.is_empty() {
        journal.note(&client, client_after.to_string(), added, moves)?;
        // In this order, a crash between two writes loses no server.
        plan.keep(&journal);
        plan.change(&config, config_after.to_string(), true)?;
        plan.change(&client, client_after.to_string(), false)?;
    } else if model.is_some() {
        plan.change(&config, config_after.to_string(), true)?;
    }
    Ok(plan)
}

/// Plans to give `client` its servers back. What was edited since, in either file, is kept.
pub fn plan_revert(client: &Path, config: &Path) -> Result<Plan, ConfigError> {
    let (client, config) = open(client, config)?;
    let (mut journal, mut plan) = (Journal::read(&config.path)?, Plan::default());
    let Some(record) = journal.take(&client.path) else { return Ok(plan) };
    let (client_after, config_after) = (Document::new(&client)?, Document::new(&config)?);
    for moved in &record.moves {
        let (list, ours) = (moved.list(), config_after.find(&moved.to));
        let name = match client_after.text_of(&list, &moved.name) {
            Some(text) if text != moved.text => client_after.free_name(&moved.name, "restored"),
            _ => moved.name.clone(),
        };
        if client_after.count(&list, &name) == 0 {
            client_after.add(&list, &name, document::raw(&moved.text));
        }
        plan.moved.push(Moved { name: moved.to.clone(), to: name });
        match (ours, &moved.placed) {
            (None, _) => {}
            (_, None) => plan.stay(&moved.to, "it was there before"),
            _ if journal.move_to(&moved.to).is_some() => {
                plan.stay(&moved.to, "another client uses it")
            }
            (Some((list, now)), Some(placed)) if now == *placed => {
                config_after.remove(list, &moved.to)
            }
            _ => plan.stay(&moved.to, "it was edited there; the client has it as it was before"),
        }
    }
    if let Some(name) = &record.added
        && let Some((list, _)) = client_after.find(name)
    {
        client_after.remove(list, name);
    }
    match record.original_for(&client.text) {
        Some(bytes) => plan.restore(&client, bytes)?,
        None => plan.change(&client, client_after.to_string(), false)?,
    }
    plan.change(&config, config_after.to_string(), true)?;
    plan.keep(&journal);
    Ok(plan)
}

fn open(client: &Path, config: &Path) -> Result<(Source, Source), ConfigError> {
    let client = Source::read(client)?;
    let config =
        if config.exists() { Source::read(config)? } else { Source::new(config, String::new())? };
    if plan::real_path(&client.path) == plan::real_path(&config.path) {
        return Err(client.error(&[], "this is deedlog's own config; name a client's file"));
    }
    let sections = SERVER_LISTS.map(|list| list[0]);
    if let Some(repeated) =
        [&client, &config].iter().find_map(|file| file.repeated_keys(&sections).pop())
    {
        return Err(repeated);
    }
    file::load(&config)?;
    Ok((client, config))
}

/// Adds a client's entry to deedlog's config, unless the same server is there already.
fn adopt(
    config: &Document,
    journal: &Journal,
    client: &Source,
    name: &str,
    text: &str,
    agent: &str,
) -> Move {
    let (portable, value) = entry::portable(text, client.dir());
    let names = [name.to_owned(), format!("{name}-{agent}")];
    let same = names.into_iter().find(|name| {
        config.find(name).is_some_and(|(_, there)| entry::is_same_server(&there, &value))
    });
    let (to, placed) = match same {
        Some(to) => {
            let placed = journal.move_to(&to).and_then(|earlier| earlier.placed.clone());
            (to, placed)
        }
        None => {
            let to = config.free_name(name, agent);
            config.add(
                config.main_list().unwrap_or(SERVER_LISTS[0]),
                &to,
                document::raw(&portable),
            );
            let placed = config.find(&to).map(|(_, placed)| placed);
            (to, placed)
        }
    };
    Move { list: Vec::new(), name: name.to_owned(), text: text.to_owned(), to, placed }
}

impl Launcher {
    /// It names the config and the data, since a client passes on little of its user's environment.
    fn entry(
        &self,
        agent: &str,
        list: &[&str],
        is_array: bool,
    ) -> jsonc_parser::cst::CstInputValue {
        let path = |path: &Path| path.display().to_string();
        let args =
            ["mcp", "--agent", agent, "--config", &path(&self.config), "--data", &path(&self.data)];
        let mut members = vec![
            ("command".to_owned(), path(&self.binary).into()),
            ("args".to_owned(), args.to_vec().into()),
        ];
        if is_array {
            members.extend([
                ("protocol".to_owned(), "stdio".into()),
                ("enabled".to_owned(), true.into()),
            ]);
        } else if list.ends_with(&["servers"]) {
            members.insert(0, ("type".to_owned(), "stdio".into()));
        }
        jsonc_parser::cst::CstInputValue::Object(members)
    }

    fn is_started_by(&self, entry: &Value) -> bool {
        let args: Vec<&str> =
            entry["args"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        let named = (args.windows(2).find(|pair| pair[0] == "--config").map(|pair| pair[1]))
            .or_else(|| args.iter().find_map(|arg| arg.strip_prefix("--config=")))
            .or(entry["env"]["DEEDLOG_CONFIG"].as_str());
        let is_ours = |path| plan::real_path(Path::new(path)) == plan::real_path(&self.config);
        entry["disabled"] != true
            && entry["enabled"] != false
            && named.map_or(self.config_is_default, is_ours)
    }
}

fn usual_list(path: &Path) -> &'static [&'static str] {
    match client_name(path).as_str() {
        "vscode" if path.ends_with("settings.json") => SERVER_LISTS[2],
        "vscode" => SERVER_LISTS[1],
        _ => SERVER_LISTS[0],
    }
}

fn client_name(path: &Path) -> String {
    const KNOWN: [(&str, &str); 8] = [
        ("claude_desktop_config.json", "claude-desktop"),
        (".mcp.json", "claude-code"),
        (".claude.json", "claude-code"),
        (".cursor", "cursor"),
        (".vscode", "vscode"),
        ("Code/User", "vscode"),
        (".mcpproxy", "mcpproxy"),
        ("windsurf", "windsurf"),
    ];
    let known =
        KNOWN.iter().find(|(sign, _)| path.ancestors().take(2).any(|part| part.ends_with(sign)));
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let plain: String = stem
        .chars()
        .filter(|char| char.is_ascii_alphanumeric() || "_-".contains(*char))
        .take(32)
        .collect();
    match (known, plain.trim_matches('-')) {
        (Some((_, name)), _) => (*name).to_owned(),
        (None, "") => "client".to_owned(),
        (None, plain) => plain.to_owned(),
    }
}
