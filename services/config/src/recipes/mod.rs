//! Undo recipes: a tool's own in the config, and those that are built in for well-known servers.

use std::collections::BTreeMap;

use deedlog_events::undo::{Invocation, Recipe};
use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The servers whose recipes are built in.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Recipes {
    Filesystem,
    Memory,
}

impl Recipes {
    /// Those for the server that an entry launches, going by its package, program or image.
    pub(crate) fn suiting(entry: &Value) -> Option<Self> {
        let args = entry["args"].as_array().into_iter().flatten();
        let mut words = [&entry["command"]].into_iter().chain(args).filter_map(Value::as_str);
        words.find_map(|word| {
            [(Self::Filesystem, "filesystem"), (Self::Memory, "memory")].into_iter().find_map(
                |(recipes, name)| {
                    let forms = ["@modelcontextprotocol/server-", "mcp-server-", "mcp/"];
                    forms
                        .iter()
                        .any(|form| names(word, &format!("{form}{name}")))
                        .then_some(recipes)
                },
            )
        })
    }

    /// The tools that change the files that they name.
    pub(crate) fn editors(self) -> &'static [&'static str] {
        match self {
            Self::Filesystem => &["write_file", "edit_file", "move_file", "create_directory"],
            Self::Memory => &[],
        }
    }

    /// By tool.
    pub(crate) fn load(self) -> BTreeMap<String, Recipe> {
        let json = match self {
            Self::Filesystem => include_str!("filesystem.json"),
            Self::Memory => include_str!("memory.json"),
        };
        let tools: BTreeMap<String, Parts> = serde_json::from_str(json).expect("it is built in");
        let recipe = |(name, parts): (String, Parts)| Some((name, parts.recipe().ok()??));
        tools.into_iter().filter_map(recipe).collect()
    }
}

/// Whether an entry is the filesystem server's, and gives it any folder.
pub(crate) fn names_folders(entry: &Value, declared: Option<Recipes>) -> bool {
    let args = entry["args"].as_array().into_iter().flatten();
    let last_word = [&entry["command"]].into_iter().chain(args).next_back();
    let ends_with_server = Recipes::suiting(&serde_json::json!({ "command": last_word })).is_some();
    matches!(declared.or(Recipes::suiting(entry)), Some(Recipes::Filesystem)) && !ends_with_server
}

/// Whether `word` is `name`, with at most a folder before it, and a version or a file after.
fn names(word: &str, name: &str) -> bool {
    word.rsplit_once(name).is_some_and(|(before, after)| {
        (before.is_empty() || before.ends_with('/'))
            && (after.is_empty() || after.starts_with(['@', ':', '/']))
    })
}

/// One call, or several in order.
#[derive(JsonSchema)]
#[schemars(untagged)]
pub(crate) enum Calls {
    One(Invocation),
    Several(Vec<Invocation>),
}

/// By hand, since an untagged enum would not say which key is wrong.
impl<'de> Deserialize<'de> for Calls {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(CallsVisitor)
    }
}

struct CallsVisitor;

impl<'de> Visitor<'de> for CallsVisitor {
    type Value = Calls;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object with tool and arguments, or a list of those")
    }

    fn visit_map<A: MapAccess<'de>>(self, call: A) -> Result<Calls, A::Error> {
        Invocation::deserialize(MapAccessDeserializer::new(call)).map(Calls::One)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, calls: A) -> Result<Calls, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(calls)).map(Calls::Several)
    }
}

impl From<Calls> for Vec<Invocation> {
    fn from(calls: Calls) -> Self {
        match calls {
            Calls::One(call) => vec![call],
            Calls::Several(calls) => calls,
        }
    }
}

/// A recipe as it is written.
#[derive(Deserialize)]
pub(crate) struct Parts {
    pub(crate) snapshot: Option<Invocation>,
    pub(crate) check: Option<Calls>,
    pub(crate) undo: Option<Calls>,
}

impl Parts {
    /// None where nothing is written. An error comes with the key that is at fault.
    pub(crate) fn recipe(self) -> Result<Option<Recipe>, (&'static str, String)> {
        let Self { snapshot, check, undo } = self;
        if snapshot.is_none() && check.is_none() && undo.is_none() {
            return Ok(None);
        }
        let checks = check.map_or_else(|| snapshot.iter().cloned().collect(), Vec::from);
        let undo = undo.map(Vec::from).unwrap_or_default();
        let known = &["arguments", "result", "snapshot"][..2 + usize::from(snapshot.is_some())];
        let parts = [
            ("snapshot", snapshot.as_slice(), &known[..1]),
            ("check", &checks, known),
            ("undo", &undo, known),
        ];
        for (key, calls, known) in parts {
            calls
                .iter()
                .try_for_each(|call| call.check(known))
                .map_err(|problem| (key, problem))?;
        }
        Ok(Some(Recipe { snapshot, checks, undo }))
    }
}
