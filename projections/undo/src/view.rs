//! Runs, with their counts and undo state, and which of them were handed which memories.
//!
//! | key | value |
//! |---|---|
//! | `r` id, 0, team | the run |
//! | `o` !seq | the run that this entry was the last to change |
//! | `c` stream | the run of a held call, which it keeps whatever run its caller repeats it in |
//! | `h` memory, 0, revision, run | the first context pack that handed that revision to that run |

use std::collections::BTreeMap;

use deedlog_chain::{Record, Seq};
use deedlog_engine::{Fold, Rows, ViewError, decode};
use deedlog_events::call::{CallType, Class, Decision, IntentDecided};
use deedlog_events::import::ActivityImported;
use deedlog_events::memory::{Command, MemoryEvent};
use deedlog_events::run::{RunKey, Team};
use deedlog_events::undo::{self, UndoState};
use deedlog_events::{CallEvent, Decoded, Event, Id, UndoEvent};
use serde::{Deserialize, Serialize};

pub const FOLD: Fold = Fold { name: "runs", version: 2, is_costly: false, apply };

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
    pub calls: u64,
    pub changing_calls: u64,
    pub refused_calls: u64,
    pub memory_changes: u64,
    pub undo: UndoState,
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

/// What an entry is to its run.
#[derive(Clone, Copy)]
enum Effect {
    Read,
    Change,
    Refusal,
    Hold,
    MemoryChange,
    Undo(UndoState),
    Other,
}

impl Effect {
    fn of_class(class: Option<Class>) -> Self {
        if class == Some(Class::Read) { Self::Read } else { Self::Change }
    }
}

struct RunChange {
    run: RunKey,
    agent: Option<String>,
    principal: Option<String>,
    effect: Effect,
    /// Whether it uses the approval of a held call.
    releases: bool,
}

/// The run that an entry changes.
pub fn id_of(rows: &Rows<'_>, entry: &Decoded) -> Result<Option<RunKey>, ViewError> {
    RunChange::of(entry).map(|change| change.run(rows, &entry.record)).transpose()
}

pub fn get(rows: &Rows<'_>, run: &RunKey) -> Result<Option<Run>, ViewError> {
    rows.get(&run_key(run))
}

/// Every team's run of this id.
pub fn with_id(rows: &Rows<'_>, id: &Id) -> Result<Vec<Run>, ViewError> {
    rows.all(format!("r{id}\0").as_bytes())
}

/// Visits the runs last changed before entry `before`, the latest first, while `visit` says true.
pub fn latest(
    rows: &Rows<'_>,
    before: Seq,
    mut visit: impl FnMut(Run) -> bool,
) -> Result<(), ViewError> {
    rows.scan(&order_key(before.previous()), b"p", |_, id| {
        Ok(get(rows, &decode(id)?)?.is_none_or(&mut visit))
    })
}

pub fn deliveries(rows: &Rows<'_>, memory: &Id) -> Result<Vec<Delivery>, ViewError> {
    rows.all(&delivery_prefix(memory))
}

fn run_key(run: &RunKey) -> Vec<u8> {
    format!("r{}\0{}", run.id, run.team.as_str()).into_bytes()
}

fn order_key(seq: Seq) -> Vec<u8> {
    [&b"o"[..], &(!seq.0).to_be_bytes()].concat()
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
        if let Event::Memory(pack) = &entry.event
            && pack.command == Command::ContextPack
        {
            note_deliveries(rows, record, pack)?;
        }
        let Some(mut change) = RunChange::of(entry) else { continue };
        change.run = change.run(rows, record)?;
        if matches!(change.effect, Effect::Hold) && rows.get_bytes(&held_key(record))?.is_none() {
            rows.put(held_key(record), &change.run);
        }
        let mut run = match changed.remove(&change.run) {
            Some(run) => run,
            None => get(rows, &change.run)?
                .inspect(|stored| rows.delete(order_key(stored.updated_seq)))
                .unwrap_or_else(|| change.first(record)),
        };
        run.take(record, change.effect);
        changed.insert(change.run, run);
    }
    for (id, run) in &changed {
        rows.put(run_key(id), run);
        rows.put(order_key(run.updated_seq), id);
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

impl RunChange {
    fn of(entry: &Decoded) -> Option<Self> {
        match &entry.event {
            Event::Call(CallEvent::Decided(call)) => Self::of_decision(call),
            Event::Call(CallEvent::Imported(row)) => Self::of_import(row),
            Event::Memory(event) => Self::of_memory(&entry.record, event),
            Event::Undo(UndoEvent::Started(undo)) => {
                Some(Self::new(&undo.run_id, &undo.team, Effect::Undo(UndoState::Started)))
            }
            Event::Undo(UndoEvent::Finished(undo)) => {
                let state = match (undo.undone, undo.left) {
                    (0, _) => UndoState::None,
                    (_, 0) => UndoState::Undone,
                    _ => UndoState::Partial,
                };
                Some(Self::new(&undo.run_id, &undo.team, Effect::Undo(state)))
            }
            Event::Call(
                CallEvent::Completed(_)
                | CallEvent::Abandoned(_)
                | CallEvent::Answered(_)
                | CallEvent::Expired(_)
                | CallEvent::Snapshot(_)
                | CallEvent::Inverse(_)
                | CallEvent::UndoNoted(_),
            )
            | Event::Undo(UndoEvent::Checked(_))
            | Event::Catalog(_)
            | Event::Key(_)
            | Event::Rules(_)
            | Event::Ledger(_)
            | Event::Other
            | Event::Unreadable => None,
        }
    }

    fn new(id: &Id, team: &Team, effect: Effect) -> Self {
        let run = RunKey { id: id.clone(), team: team.clone() };
        Self { run, agent: None, principal: None, effect, releases: false }
    }

    fn of_decision(call: &IntentDecided) -> Option<Self> {
        let effect = match call.decision {
            Decision::Held => Effect::Hold,
            _ if call.undoes.is_some() => Effect::Other,
            Decision::Denied => Effect::Refusal,
            Decision::Allowed if call.call_type == CallType::ToolCall => {
                Effect::of_class(call.class.or(call.operation))
            }
            Decision::Allowed => Effect::Other,
        };
        let change = Self::new(call.run_id.as_ref()?, &call.team, effect);
        Some(Self {
            agent: call.agent.clone(),
            principal: call.principal.clone(),
            releases: call.answer.is_some(),
            ..change
        })
    }

    fn of_import(row: &ActivityImported) -> Option<Self> {
        let effect = match row.status.as_str() {
            "blocked" => Effect::Refusal,
            _ if row.source_type.as_str() == "tool_call" => Effect::of_class(row.operation),
            _ => Effect::Other,
        };
        let change = Self::new(row.run_id.as_ref()?, &Team::default(), effect);
        Some(Self { agent: row.agent.clone(), ..change })
    }

    fn of_memory(record: &Record, event: &MemoryEvent) -> Option<Self> {
        let is_change = !event.changes.is_empty() && undo::reversed_by(&record.id).is_none();
        let effect = if is_change { Effect::MemoryChange } else { Effect::Other };
        let change = Self::new(event.claims.run_id.as_ref()?, &event.team, effect);
        Some(Self { agent: Some(event.agent.clone()), ..change })
    }

    fn run(&self, rows: &Rows<'_>, record: &Record) -> Result<RunKey, ViewError> {
        let held_in = if self.releases { rows.get(&held_key(record))? } else { None };
        Ok(held_in.unwrap_or_else(|| self.run.clone()))
    }

    fn first(&self, record: &Record) -> Run {
        let principal = self.principal.as_ref().unwrap_or(&record.actor);
        Run {
            key: self.run.clone(),
            actor: record.actor.clone(),
            agent: self.agent.as_ref().unwrap_or(principal).clone(),
            principal: principal.clone(),
            started_us: record.time_us,
            updated_us: record.time_us,
            updated_seq: record.seq,
            calls: 0,
            changing_calls: 0,
            refused_calls: 0,
            memory_changes: 0,
            undo: UndoState::None,
        }
    }
}

impl Run {
    fn take(&mut self, record: &Record, effect: Effect) {
        self.updated_us = record.time_us;
        self.updated_seq = record.seq;
        match effect {
            Effect::Read => self.calls += 1,
            Effect::Change => {
                self.calls += 1;
                self.changing_calls += 1;
            }
            Effect::Refusal => self.refused_calls += 1,
            Effect::MemoryChange => self.memory_changes += 1,
            Effect::Undo(state) => self.undo = state,
            Effect::Hold | Effect::Other => {}
        }
        if matches!(effect, Effect::Change | Effect::MemoryChange) && self.undo == UndoState::Undone
        {
            self.undo = UndoState::Partial;
        }
    }
}
