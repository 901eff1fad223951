//! What an entry is to its run.

use deedlog_chain::Record;
use deedlog_events::call::{CallType, Class, Decision, IntentDecided};
use deedlog_events::files::MadeBy;
use deedlog_events::import::ActivityImported;
use deedlog_events::memory::MemoryEvent;
use deedlog_events::origin::Client;
use deedlog_events::ruling::RunCounts;
use deedlog_events::run::{RunKey, Team};
use deedlog_events::undo::{self, UndoState};
use deedlog_events::{CallEvent, Decoded, Event, FilesEvent, Id, RunEvent, UndoEvent};

#[derive(Clone, Copy)]
pub(crate) enum Effect {
    /// An allowed call. One of no known class counts as a write.
    Call(Class),
    Refusal,
    Hold,
    MemoryChange,
    Undo(UndoState),
    Start(Client),
    Prompt,
    /// A hook's call of this class, which its gateway counts too.
    CountedTwice(Class),
    Other,
}

impl Effect {
    fn of_class(class: Option<Class>) -> Self {
        Self::Call(class.unwrap_or(Class::Write))
    }

    pub(crate) fn count_in(self, counts: &mut RunCounts) {
        if let Self::Call(class) = self {
            *counts.of_class(class) += 1;
        } else if let Self::CountedTwice(class) = self {
            let count = counts.of_class(class);
            *count = count.saturating_sub(1);
        }
    }
}

pub(crate) struct RunChange {
    pub(crate) run: RunKey,
    pub(crate) agent: Option<String>,
    pub(crate) principal: Option<String>,
    pub(crate) effect: Effect,
    /// Whether it uses the approval of a held call.
    pub(crate) releases: bool,
    /// Where that is not the time of its entry.
    occurred_us: Option<i64>,
}

impl RunChange {
    pub(crate) fn of(entry: &Decoded) -> Option<Self> {
        match &entry.event {
            Event::Call(CallEvent::Decided(call)) => Self::of_decision(call),
            Event::Call(CallEvent::Imported(row)) => Self::of_import(row),
            Event::Call(CallEvent::Claimed(call)) => {
                Some(Self::new(&call.run_id, &call.team, Effect::CountedTwice(call.counted_as?)))
            }
            Event::Run(RunEvent::Started(run)) => Some(Self {
                agent: Some(run.agent.clone()),
                occurred_us: Some(run.occurred_at),
                ..Self::new(&run.run_id, &run.team, Effect::Start(run.client))
            }),
            Event::Run(RunEvent::Prompted(run)) => Some(Self {
                occurred_us: Some(run.occurred_at),
                ..Self::new(&run.run_id, &run.team, Effect::Prompt)
            }),
            Event::Memory(event) => Self::of_memory(&entry.record, event),
            Event::Undo(UndoEvent::Started(undo)) => {
                Some(Self::new(&undo.run_id, &undo.team, Effect::Undo(UndoState::Started)))
            }
            Event::Files(FilesEvent::Changed(list)) => (list.by != MadeBy::Call)
                .then(|| Self::new(&list.run_id, &list.team, Effect::Undo(UndoState::Started))),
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
                | CallEvent::UndoNoted(_)
                | CallEvent::Repeated(_),
            )
            | Event::Run(RunEvent::Paused(_))
            | Event::Undo(UndoEvent::Checked(_))
            | Event::Files(
                FilesEvent::Restored(_) | FilesEvent::Dropped(_) | FilesEvent::Cleared(_),
            )
            | Event::Catalog(_)
            | Event::Key(_)
            | Event::Rules(_)
            | Event::Control(_)
            | Event::Ledger(_)
            | Event::Other
            | Event::Unreadable => None,
        }
    }

    fn new(id: &Id, team: &Team, effect: Effect) -> Self {
        let run = RunKey { id: id.clone(), team: team.clone() };
        Self { run, agent: None, principal: None, effect, releases: false, occurred_us: None }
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
            occurred_us: call.occurred_at,
            ..change
        })
    }

    fn of_import(row: &ActivityImported) -> Option<Self> {
        let effect = match row.status.as_str() {
            "blocked" => Effect::Refusal,
            _ if row.source_type.as_str() == "tool_call" => {
                Effect::of_class(row.class.or(row.operation))
            }
            _ => Effect::Other,
        };
        let change = Self::new(row.run_id.as_ref()?, &row.team, effect);
        Some(Self { agent: row.agent.clone(), occurred_us: Some(row.occurred_at), ..change })
    }

    fn of_memory(record: &Record, event: &MemoryEvent) -> Option<Self> {
        let is_change = !event.changes.is_empty() && undo::reversed_by(&record.id).is_none();
        let effect = if is_change { Effect::MemoryChange } else { Effect::Other };
        let change = Self::new(event.claims.run_id.as_ref()?, &event.team, effect);
        Some(Self { agent: Some(event.agent.clone()), ..change })
    }

    /// When it happened. No report is believed to be of the future.
    pub(crate) fn time_us(&self, record: &Record) -> i64 {
        self.occurred_us.map_or(record.time_us, |time_us| time_us.min(record.time_us))
    }
}
