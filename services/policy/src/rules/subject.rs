//! A call as rules see it. Each variable is worked out when a rule first asks for it.

use std::sync::OnceLock;

use deedlog_events::Id;
use deedlog_events::call::Class;
use deedlog_events::ruling::{RuleSource, RunCounts, Surroundings};
use serde_json::{Value, json};

use super::arguments;
use crate::class::Classes;
use crate::conditions::{Variables, Vocabulary};
use crate::places::Place;
use crate::shell::{Command, EffectKind, Reading};

/// The one variable that a gateway must ask its node for.
pub const RUN: &str = "run";
pub(super) const VOCABULARY: Vocabulary = Vocabulary {
    variables: VARIABLES,
    fields: &[
        (RUN, Class::NAMES),
        ("commands", &["argv", "program", "input"]),
        ("effects", &["kind", "target", "place"]),
    ],
    words: &[
        ("class", Class::NAMES),
        ("effects.kind", EffectKind::NAMES),
        ("effects.place", Place::NAMES),
    ],
};
const VARIABLES: &[&str] = &[
    "agent",
    "server",
    "tool",
    "class",
    RUN,
    "project",
    "args",
    "paths",
    "commands",
    "effects",
    "folder",
    "workspace",
    "home",
];

#[derive(Clone, Copy)]
pub enum Arguments<'a> {
    Whole(&'a Value),
    /// Its long texts are cut short.
    Cut(&'a Value),
    /// They were masked or erased.
    Gone,
}

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub agent: &'a str,
    pub server: &'a str,
    pub tool: &'a str,
    pub classes: Classes,
    /// The one that the call names, or its key.
    pub project: Option<&'a Id>,
    pub arguments: Arguments<'a>,
    /// None where they were erased.
    pub surroundings: Option<&'a Surroundings>,
    pub run: Option<RunCounts>,
}

pub struct Subject<'a> {
    pub(super) call: Call<'a>,
    reading: OnceLock<Option<Reading>>,
    values: [OnceLock<Option<Value>>; VARIABLES.len()],
}

/// The published policy goes by the class that no config has lowered.
pub(super) struct SeenFrom<'s, 'a> {
    subject: &'s Subject<'a>,
    class: Value,
}

impl<'a> Subject<'a> {
    pub fn new(call: Call<'a>) -> Self {
        Self { call, reading: OnceLock::new(), values: Default::default() }
    }

    /// Its commands, its paths and its effects. None where the arguments are gone.
    pub fn reading(&self) -> Option<&Reading> {
        let read = || {
            let (Arguments::Whole(given) | Arguments::Cut(given)) = self.call.arguments else {
                return None;
            };
            let changes = self.call.classes.in_force.0 > Class::Read;
            Some(arguments::read(self.call.tool, given, changes, self.call.surroundings?))
        };
        self.reading.get_or_init(read).as_ref()
    }

    pub(super) fn seen_from(&self, source: RuleSource) -> SeenFrom<'_, 'a> {
        let Classes { local, in_force: (in_force, _) } = self.call.classes;
        let class = if source == RuleSource::Published { in_force } else { local };
        SeenFrom { subject: self, class: class.as_str().into() }
    }

    fn work_out(&self, variable: &str) -> Option<Value> {
        let Call { agent, server, tool, project, surroundings, run, .. } = self.call;
        let whole = || self.reading().filter(|reading| !reading.is_partial);
        Some(match variable {
            "agent" => agent.into(),
            "server" => server.into(),
            "tool" => tool.into(),
            RUN => json!(run?),
            "project" => match project {
                Some(named) => named.as_str().into(),
                None => surroundings?.project.as_ref().map_or("", Id::as_str).into(),
            },
            "paths" => json!(whole()?.paths),
            "commands" => whole()?.commands.iter().map(command).collect(),
            "effects" => json!(whole()?.effects),
            "folder" => json!(surroundings?.folder),
            "workspace" => json!(surroundings?.workspace.first().unwrap_or(&surroundings?.folder)),
            "home" => json!(surroundings?.home),
            _ => return None,
        })
    }
}

impl Variables for SeenFrom<'_, '_> {
    fn get(&self, name: &str) -> Option<&Value> {
        let subject = self.subject;
        match (name, subject.call.arguments) {
            ("class", _) => Some(&self.class),
            ("args", Arguments::Whole(given)) => Some(given),
            _ => {
                let index = VARIABLES.iter().position(|known| *known == name)?;
                subject.values[index].get_or_init(|| subject.work_out(name)).as_ref()
            }
        }
    }
}

fn command(command: &Command) -> Value {
    let input = command.input.as_deref().unwrap_or_default();
    json!({ "argv": command.argv, "program": command.program(), "input": input })
}
