//! Runs, with their counts and undo state, and which of them were handed which memories.
//!
//! | key | value |
//! |---|---|
//! | `r` id, 0, team | the run |
//! | `o` !time, !seq | the run that was last active then |
//! | `t` id, 0, team, 0, time, seq | a prompt of that run |
//! | `c` stream | the run of a held call, which it keeps whatever run its caller repeats it in |
//! | `h` memory, 0, revision, run | the first context pack that handed that revision to that run |
//!
//! [`crate::files::view`] has more.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use deedlog_chain::{Record, Seq};
use deedlog_engine::{Fold, Rows, ViewError, decode, prefix_end};
use deedlog_events::call::Class;
use deedlog_events::memory::{Command, MemoryEvent};
use deedlog_events::origin::Client;
use deedlog_events::ruling::RunCounts;
use deedlog_events::run::RunKey;
use deedlog_events::undo::UndoState;
use deedlog_events::{Decoded, Event, Id};
use serde::{Deserialize, Serialize};

use crate::run_change::{Effect, RunChange};

pub const FOLD: Fold = Fold { name: "runs", version: 6, is_costly: false, apply };

/// No count includes the work of an undo.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub key: RunKey,
    /// Those of its first entry.
    pub actor: String,
    pub agent: String,
    pub principal: String,
    pub started_us: i64,
    pub updated_us: i64,
    pub updated_seq: Seq,
    pub allowed: RunCounts,
    pub refused_calls: u64,
    pub memory_changes: u64,
    pub undo: UndoState,
    /// Of a coding agent's run: the client, and the entries that have its folder.
    pub client: Option<Client>,
    pub start_seqs: Vec<Seq>,
    pub turns: u32,
    pub first_prompt: Option<Prompt>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Prompt {
    pub time_us: i64,
    pub seq: Seq,
}

/// A run's place among the runs, by when it was last active. As text it is a page's cursor.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Place(i64, Seq);

impl Place {
    pub const LATEST: Self = Self(i64::MAX, Seq(u64::MAX));
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

impl FromStr for Place {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse =
            |(time, seq): (&str, &str)| Some(Self(time.parse().ok()?, Seq(seq.parse().ok()?)));
        text.split_once('.').and_then(parse).ok_or("must be the next_cursor of an earlier page")
    }
}

/// A context pack that held one revision of a memory.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub revision: u32,
    pub run: Option<RunKey>,
    pub agent: String,
    pub seq: Seq,
    pub time_us: i64,
}

/// The run that an entry changes.
pub fn id_of(rows: &Rows<'_>, entry: &Decoded) -> Result<Option<RunKey>, ViewError> {
    RunChange::of(entry).map(|change| run_of(rows, &entry.record, &change)).transpose()
}

pub fn get(rows: &Rows<'_>, run: &RunKey) -> Result<Option<Run>, ViewError> {
    rows.get(&run_key(run))
}

/// Every team's run of this id.
pub fn with_id(rows: &Rows<'_>, id: &Id) -> Result<Vec<Run>, ViewError> {
    rows.all(format!("r{id}\0").as_bytes())
}

/// The first runs whose ids begin with `prefix`, of those that `keep` accepts.
pub fn with_prefix(
    rows: &Rows<'_>,
    prefix: &Id,
    limit: usize,
    keep: impl Fn(&Run) -> bool,
) -> Result<Vec<Run>, ViewError> {
    let start = format!("r{prefix}").into_bytes();
    let mut found = Vec::new();
    rows.scan(&start, &prefix_end(&start), |_, run| {
        found.extend(Some(decode(run)?).filter(&keep));
        Ok(found.len() < limit)
    })?;
    Ok(found)
}

/// Oldest first. The first begins turn 1.
pub fn prompts(rows: &Rows<'_>, run: &RunKey) -> Result<Vec<Prompt>, ViewError> {
    rows.all(&prompts_prefix(run))
}

/// Visits the runs that were last active before `before`, the latest first, while `visit` says true.
pub fn latest(
    rows: &Rows<'_>,
    before: Place,
    mut visit: impl FnMut(Run) -> Result<bool, ViewError>,
) -> Result<(), ViewError> {
    rows.scan(&order_key(Place(before.0, before.1.previous())), b"p", |_, id| {
        get(rows, &decode(id)?)?.map_or(Ok(true), &mut visit)
    })
}

pub fn deliveries(rows: &Rows<'_>, memory: &Id) -> Result<Vec<Delivery>, ViewError> {
    rows.all(&delivery_prefix(memory))
}

fn run_key(run: &RunKey) -> Vec<u8> {
    format!("r{}\0{}", run.id, run.team.as_str()).into_bytes()
}

fn order_key(Place(time_us, seq): Place) -> Vec<u8> {
    [&b"o"[..], &(!sortable(time_us)).to_be_bytes(), &(!seq.0).to_be_bytes()].concat()
}

fn prompts_prefix(run: &RunKey) -> Vec<u8> {
    format!("t{}\0{}\0", run.id, run.team.as_str()).into_bytes()
}

fn prompt_key(run: &RunKey, prompt: Prompt) -> Vec<u8> {
    [&prompts_prefix(run)[..], &sortable(prompt.time_us).to_be_bytes(), &prompt.seq.0.to_be_bytes()]
        .concat()
}

/// A number whose bytes sort as the times do, before 1970 too.
fn sortable(time_us: i64) -> u64 {
    time_us.abs_diff(i64::MIN)
}

fn held_key(record: &Record) -> Vec<u8> {
    [b"c", record.stream.as_bytes()].concat()
}

fn delivery_prefix(memory: &Id) -> Vec<u8> {
    [b"h", memory.as_str().as_bytes(), b"\0"].concat()
}

fn apply(rows: &mut Rows<'_>, entries: &[Decoded]) -> Result<(), ViewError> {
    let mut changed: BTreeMap<RunKey, Run> = BTreeMap::new();
    for entry in entries {
        let record = &entry.record;
        crate::files::view::apply(rows, entry)?;
        if let Event::Memory(pack) = &entry.event
            && pack.command == Command::ContextPack
            && !pack.is_browsing
        {
            note_deliveries(rows, record, pack)?;
        }
        let Some(mut change) = RunChange::of(entry) else { continue };
        change.run = run_of(rows, record, &change)?;
        if matches!(change.effect, Effect::Hold) && rows.get_bytes(&held_key(record))?.is_none() {
            rows.put(held_key(record), &change.run);
        }
        let mut run = match changed.remove(&change.run) {
            Some(run) => run,
            None => get(rows, &change.run)?
                .inspect(|stored| rows.delete(order_key(stored.place())))
                .unwrap_or_else(|| Run::begun_by(record, &change)),
        };
        if matches!(change.effect, Effect::Prompt) {
            let prompt = Prompt { time_us: change.time_us(record), seq: record.seq };
            rows.put(prompt_key(&change.run, prompt), &prompt);
        }
        run.take(record, &change);
        changed.insert(change.run, run);
    }
    for (id, run) in &changed {
        rows.put(run_key(id), run);
        rows.put(order_key(run.place()), id);
    }
    Ok(())
}

fn note_deliveries(
    rows: &mut Rows<'_>,
    record: &Record,
    pack: &MemoryEvent,
) -> Result<(), ViewError> {
    let run = pack.claims.run_id.clone().map(|id| RunKey { id, team: pack.team.clone() });
    // No id starts with a space, so an agent that names no run is not taken for a run.
    let whom = run.as_ref().map_or_else(|| format!(" {}", pack.agent).into_bytes(), run_key);
    for &(ref memory, revision) in &pack.handed {
        let key = [&delivery_prefix(memory)[..], &revision.to_be_bytes(), &whom].concat();
        if rows.get_bytes(&key)?.is_none() {
            let run = run.clone();
            let agent = pack.agent.clone();
            let seq = record.seq;
            let time_us = record.time_us;
            rows.put(key, &Delivery { revision, run, agent, seq, time_us });
        }
    }
    Ok(())
}

/// The run of a change. A held call stays in the run that it was held in.
fn run_of(rows: &Rows<'_>, record: &Record, change: &RunChange) -> Result<RunKey, ViewError> {
    let held_in = if change.releases { rows.get(&held_key(record))? } else { None };
    Ok(held_in.unwrap_or_else(|| change.run.clone()))
}

impl Run {
    pub fn place(&self) -> Place {
        Place(self.updated_us, self.updated_seq)
    }

    fn begun_by(record: &Record, change: &RunChange) -> Self {
        let principal = change.principal.as_ref().unwrap_or(&record.actor);
        Self {
            key: change.run.clone(),
            actor: record.actor.clone(),
            agent: change.agent.as_ref().unwrap_or(principal).clone(),
            principal: principal.clone(),
            started_us: change.time_us(record),
            updated_us: change.time_us(record),
            updated_seq: record.seq,
            allowed: RunCounts::default(),
            refused_calls: 0,
            memory_changes: 0,
            undo: UndoState::None,
            client: None,
            start_seqs: Vec::new(),
            turns: 0,
            first_prompt: None,
        }
    }

    fn take(&mut self, record: &Record, change: &RunChange) {
        let time_us = change.time_us(record);
        self.started_us = self.started_us.min(time_us);
        self.updated_us = self.updated_us.max(time_us);
        self.updated_seq = record.seq;
        change.effect.count_in(&mut self.allowed);
        match change.effect {
            Effect::Refusal => self.refused_calls += 1,
            Effect::MemoryChange => self.memory_changes += 1,
            Effect::Undo(state) => self.undo = state,
            Effect::Start(client) => {
                self.client.get_or_insert(client);
                self.start_seqs.push(record.seq);
            }
            Effect::Prompt => {
                let prompt = Prompt { time_us, seq: record.seq };
                self.turns += 1;
                self.first_prompt =
                    Some(self.first_prompt.map_or(prompt, |first| first.min(prompt)));
            }
            Effect::Call(_) | Effect::CountedTwice(_) | Effect::Hold | Effect::Other => {}
        }
        if matches!(
            change.effect,
            Effect::Call(Class::Write | Class::Destructive) | Effect::MemoryChange
        ) && self.undo == UndoState::Undone
        {
            self.undo = UndoState::Partial;
        }
    }
}
