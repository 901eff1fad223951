//! A row, and how each entry of its stream changes it.

use deedlog_chain::{Record, Seq};
use deedlog_events::approval::ApprovalAnswered;
use deedlog_events::call::{
    self, CallType, Class, Code, DataSensitivity, Decision, IntentDecided, Outcome, ToolCompleted,
};
use deedlog_events::import::{ActivityImported, Exported};
use deedlog_events::memory::{self, Command, MemoryEvent, Reason};
use deedlog_events::origin::{Client, Origin, Source, Subagent};
use deedlog_events::ruling::{Action, Matched};
use deedlog_events::run::{RunKey, Team};
use deedlog_events::{CallEvent, Decoded, Event, undo, words};
use deedlog_store::{Detail, ReadError, Reader};
use serde::{Deserialize, Serialize};

words! {
    pub enum RowType { ToolCall, InternalToolCall, Memory }
}

words! {
    /// `unknown` means that it may have happened.
    pub enum Status { Running, Held, Success, Error, Blocked, Timeout, Cancelled, Unknown }
}

/// The facts of one call. Its texts stay in the ledger, at `seq` and `outcome_seq`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub id: String,
    pub seq: Seq,
    pub updated_seq: Seq,
    pub outcome_seq: Option<Seq>,
    pub occurred_us: i64,
    pub row_type: RowType,
    pub status: Status,
    pub server: Option<String>,
    pub tool: Option<String>,
    pub class: Option<Class>,
    pub operation: Option<Class>,
    pub sensitivity: Option<DataSensitivity>,
    pub code: Option<String>,
    pub warning: Option<String>,
    pub duration_ms: Option<u64>,
    /// Who appended it. It is this one's own call, and no other may finish it.
    pub actor: String,
    /// Who called, as the actor says.
    pub principal: String,
    pub agent: String,
    pub run_id: Option<String>,
    pub team: Team,
    /// Whether its server is known never to have had it.
    pub never_sent: bool,
    pub has_secret: bool,
    pub deadline_us: Option<i64>,
    /// The deedlog gateway that is making the call.
    pub gateway: Option<String>,
    /// On a row that was told after the fact: its type at its source.
    pub imported_as: Option<String>,
    /// The answer to a held call.
    pub answer_seq: Option<Seq>,
    pub approved_by: Option<String>,
    /// The person who turned it down.
    pub declined_by: Option<String>,
    /// The row that this one takes back.
    pub undoes: Option<String>,
    pub traceparent: Option<String>,
    pub source: Option<Source>,
    pub client: Option<Client>,
    pub subagent: Option<String>,
    pub subagent_id: Option<String>,
    /// Whether it is a hook's row for which a gateway's stands, or is about to. No list has it.
    pub is_hidden: bool,
    /// The names of the rules that matched, and the version of the published policy.
    pub rules: Vec<String>,
    pub policy: Option<u32>,
    /// Those of its rules that denied it.
    pub denied_by: Vec<String>,
    pub project_id: Option<String>,
    pub organization_id: Option<String>,
    pub user: Option<String>,
    /// Whether it comes from an export, so that it lies within no key's scopes.
    pub is_foreign: bool,
}

impl Row {
    /// The code of a hook's row whose call a gateway has taken over.
    pub const CLAIMED: &str = "recorded_by_gateway";

    pub fn awaits_outcome(&self) -> bool {
        let has_outcome =
            self.outcome_seq.is_some_and(|seq| seq > self.seq || self.source.is_none());
        !has_outcome && matches!(self.status, Status::Running | Status::Unknown)
    }

    pub fn type_name(&self) -> &str {
        self.imported_as.as_deref().unwrap_or(self.row_type.as_str())
    }
    pub fn run(&self) -> Option<RunKey> {
        Some(RunKey { id: self.run_id.as_ref()?.parse().ok()?, team: self.team.clone() })
    }

    /// The id of the row that an entry belongs to.
    pub fn id_of(record: &Record) -> Option<&str> {
        if record.kind.starts_with("memory.") {
            Some(&record.id)
        } else {
            call::id_of(&record.stream)
        }
    }

    /// The row after `entry`, where that changes it.
    pub fn after(before: Option<&Self>, entry: &Decoded) -> Option<Self> {
        let record = &entry.record;
        match (&entry.event, before) {
            (Event::Call(event), None) => Self::begun_by(record, event),
            (Event::Call(event), Some(before)) => {
                Self { updated_seq: record.seq, ..before.clone() }.changed_by(record, event)
            }
            (Event::Memory(event), None) => Self::of_memory(record, event),
            (Event::Memory(_), Some(_)) => None,
            (
                Event::Catalog(_)
                | Event::Key(_)
                | Event::Undo(_)
                | Event::Files(_)
                | Event::Run(_)
                | Event::Rules(_)
                | Event::Control(_)
                | Event::Ledger(_)
                | Event::Other
                | Event::Unreadable,
                _,
            ) => None,
        }
    }

    fn begun_by(record: &Record, event: &CallEvent) -> Option<Self> {
        if let CallEvent::Decided(decided) = event {
            Self::decided(record, decided)
        } else if let CallEvent::Imported(imported) = event {
            Self::imported(record, imported)
        } else {
            None
        }
    }

    fn changed_by(self, record: &Record, event: &CallEvent) -> Option<Self> {
        let is_held = self.status == Status::Held;
        match event {
            CallEvent::Completed(outcome) => self.completed(record, outcome),
            CallEvent::Abandoned(_) => (self.status == Status::Running).then_some(Self {
                status: Status::Unknown,
                is_hidden: false,
                ..self
            }),
            CallEvent::Claimed(_) => Some(Self {
                status: Status::Cancelled,
                code: Some(Self::CLAIMED.into()),
                is_hidden: true,
                ..self
            }),
            CallEvent::Expired(expired) if expired.never_ran => {
                is_held.then(|| self.blocked("not_approved"))
            }
            CallEvent::Answered(answer) => is_held.then(|| self.answered(record.seq, answer)),
            CallEvent::Expired(_) => is_held.then(|| self.blocked("approval_expired")),
            CallEvent::Decided(second) => is_held.then(|| self.released(record, second))?,
            CallEvent::Snapshot(_)
            | CallEvent::Inverse(_)
            | CallEvent::UndoNoted(_)
            | CallEvent::Imported(_)
            | CallEvent::Repeated(_) => None,
        }
    }

    fn completed(mut self, record: &Record, outcome: &ToolCompleted) -> Option<Self> {
        if !self.awaits_outcome() || record.actor != self.actor {
            return None;
        }
        self.status = match outcome.status {
            Outcome::Success => Status::Success,
            Outcome::Error => Status::Error,
            Outcome::Timeout => Status::Timeout,
            Outcome::Cancelled => Status::Cancelled,
            Outcome::Unknown => Status::Unknown,
        };
        self.outcome_seq = Some(record.seq);
        self.duration_ms = outcome.duration_ms;
        self.has_secret |= outcome.has_secret;
        self.never_sent = outcome.never_sent;
        self.is_hidden = false;
        Some(self)
    }

    /// Ends the wait of a memory command: the `answer` left its memory with this status.
    pub(super) fn answer(&mut self, answer: &Record, memory: memory::Status) {
        self.updated_seq = answer.seq;
        self.declined_by = (memory == memory::Status::Rejected).then(|| answer.actor.clone());
        (self.status, self.code) = match memory {
            memory::Status::Active | memory::Status::Applied => (Status::Success, None),
            memory::Status::Rejected => (Status::Blocked, Some(Reason::Declined.to_string())),
            withdrawn => (Status::Blocked, Some(withdrawn.to_string())),
        };
    }

    /// A held call stays held once approved, until its caller repeats it.
    fn answered(mut self, seq: Seq, answer: &ApprovalAnswered) -> Self {
        self.answer_seq = Some(seq);
        if !answer.approved {
            self.approved_by = None;
            self.declined_by = Some(answer.by.clone());
            return self.blocked(Code::ApprovalDenied.as_str());
        }
        Self { approved_by: Some(answer.by.clone()), code: None, ..self }
    }

    fn blocked(self, code: &str) -> Self {
        Self { status: Status::Blocked, code: Some(code.to_owned()), ..self }
    }

    /// The caller has repeated an approved call, through any gateway.
    fn released(self, record: &Record, second: &IntentDecided) -> Option<Self> {
        let uses_the_answer = self.approved_by.is_some()
            && second.decision == Decision::Allowed
            && second.answer.as_ref().map(|answer| answer.seq) == self.answer_seq;
        uses_the_answer.then(|| Self {
            status: Status::Running,
            actor: record.actor.clone(),
            deadline_us: second.deadline,
            gateway: second.gateway.clone().map(String::from),
            warning: second.warning.map(|code| code.to_string()),
            undoes: second.undoes.clone().map(String::from),
            ..self
        })
    }

    /// A row with nothing but what the record itself says.
    fn new(record: &Record, row_type: RowType, status: Status) -> Option<Self> {
        Some(Self {
            id: Self::id_of(record)?.to_owned(),
            seq: record.seq,
            updated_seq: record.seq,
            outcome_seq: None,
            occurred_us: record.time_us,
            row_type,
            status,
            server: None,
            tool: None,
            class: None,
            operation: None,
            sensitivity: None,
            code: None,
            warning: None,
            duration_ms: None,
            actor: record.actor.clone(),
            principal: record.actor.clone(),
            agent: record.actor.clone(),
            run_id: None,
            team: Team::default(),
            never_sent: false,
            has_secret: false,
            deadline_us: None,
            gateway: None,
            imported_as: None,
            answer_seq: None,
            approved_by: None,
            declined_by: None,
            undoes: None,
            traceparent: None,
            source: None,
            client: None,
            subagent: None,
            subagent_id: None,
            rules: Vec::new(),
            policy: None,
            denied_by: Vec::new(),
            project_id: None,
            organization_id: None,
            user: None,
            is_foreign: false,
            is_hidden: false,
        })
    }

    fn coming_from(mut self, origin: Option<&Origin>) -> Self {
        let Some(origin) = origin else { return self };
        self.source = Some(origin.source);
        self.client = origin.client;
        if let Some(Subagent { id, name }) = &origin.subagent {
            self.subagent = Some(name.as_ref().unwrap_or(id).to_string());
            self.subagent_id = Some(id.to_string());
        }
        let is_for_gateway =
            origin.source == Source::Hook && self.row_type == RowType::InternalToolCall;
        self.is_hidden = is_for_gateway && self.status == Status::Running;
        self
    }

    fn imported(record: &Record, imported: &ActivityImported) -> Option<Self> {
        let row = Self {
            class: imported.class,
            project_id: imported.project_id.clone().map(String::from),
            organization_id: imported.organization_id.clone().map(String::from),
            user: imported.user.clone().map(String::from),
            is_foreign: imported.origin.is_none(),
            team: imported.team.clone(),
            traceparent: imported.traceparent.clone(),
            never_sent: imported.never_sent,
            outcome_seq: Some(record.seq),
            occurred_us: imported.occurred_at,
            server: imported.server.clone(),
            tool: imported.tool.clone(),
            operation: imported.operation,
            sensitivity: imported.sensitivity,
            duration_ms: imported.duration_ms,
            agent: imported.agent.clone().unwrap_or_else(|| "unknown".into()),
            run_id: imported.run_id.clone().map(String::from),
            has_secret: imported.has_secret,
            imported_as: Some(imported.source_type.clone().into()),
            ..Self::new(record, RowType::ToolCall, imported.status.parse().ok()?)?
        };
        let row = row.coming_from(imported.origin.as_ref());
        let Some(exported) = imported.exported.clone() else { return Some(row) };
        let Exported {
            principal,
            approved_by,
            denied_by,
            code,
            warning,
            undoes,
            source,
            client,
            subagent,
            subagent_id,
            rules,
            policy,
        } = exported;
        let principal = principal.unwrap_or(row.principal);
        Some(Self {
            principal,
            approved_by,
            declined_by: denied_by,
            code,
            warning,
            undoes,
            source,
            client,
            subagent,
            subagent_id,
            rules,
            policy,
            ..row
        })
    }

    fn of_memory(record: &Record, event: &MemoryEvent) -> Option<Self> {
        // The candidates of an ingest belong to its one row.
        let is_candidate = event.command == Command::IngestAgentOutput
            && event.changes.iter().any(|state| state.drawn_from.is_some());
        if is_candidate {
            return None;
        }
        let status = match event.outcome {
            memory::Outcome::Rejected if event.changes.is_empty() => Status::Blocked,
            memory::Outcome::ConfirmationRequired | memory::Outcome::ReviewRequired => Status::Held,
            _ => Status::Success,
        };
        Some(Self {
            server: Some("deedlog".into()),
            tool: Some(event.command.to_string()),
            class: Some(event.command.class()),
            code: event
                .reasons
                .first()
                .filter(|_| status != Status::Success)
                .map(|reason| reason.to_string()),
            agent: event.agent.clone(),
            run_id: event.claims.run_id.clone().map(String::from),
            team: event.team.clone(),
            project_id: event
                .project_id
                .clone()
                .or_else(|| event.changes.first()?.scope.project.clone())
                .map(String::from),
            organization_id: event.organization_id.clone().map(String::from),
            user: event.user.clone().map(String::from),
            undoes: undo::reversed_by(&record.id).map(String::from),
            has_secret: event.decision.as_ref().is_some_and(|decision| decision.inputs.has_secret),
            ..Self::new(record, RowType::Memory, status)?
        })
    }

    fn decided(record: &Record, decided: &IntentDecided) -> Option<Self> {
        let principal = decided.principal.clone().unwrap_or_else(|| record.actor.clone());
        let row_type = match decided.call_type {
            CallType::ToolCall => RowType::ToolCall,
            CallType::InternalToolCall => RowType::InternalToolCall,
        };
        let status = match decided.decision {
            Decision::Allowed => Status::Running,
            Decision::Denied => Status::Blocked,
            Decision::Held => Status::Held,
        };
        let matched = || decided.inputs.iter().flat_map(|inputs| &inputs.matched);
        let denies =
            |rule: &&Matched| rule.action == Action::Deny && decided.code == Some(Code::RuleDenied);
        let row = Self {
            occurred_us: decided.occurred_at.unwrap_or(record.time_us),
            server: decided.server.clone(),
            tool: decided.tool.clone(),
            class: decided.class,
            // Where no intent is required, the variant declares the operation.
            operation: decided.operation.or_else(|| decided.inputs.as_ref()?.variant.operation()),
            sensitivity: decided.sensitivity,
            code: decided.code.map(|code| code.to_string()),
            warning: decided.warning.map(|code| code.to_string()),
            agent: decided.agent.clone().unwrap_or_else(|| principal.clone()),
            principal,
            run_id: decided.run_id.clone().map(String::from),
            team: decided.team.clone(),
            project_id: decided.project_id.clone().map(String::from),
            organization_id: decided.organization_id.clone().map(String::from),
            user: decided.user.clone().map(String::from),
            has_secret: decided.has_secret,
            deadline_us: decided.deadline,
            rules: matched().map(|rule| rule.name.clone()).collect(),
            denied_by: matched().filter(denies).map(|rule| rule.name.clone()).collect(),
            policy: decided.policy,
            undoes: decided.undoes.clone().map(String::from),
            traceparent: decided.traceparent.as_deref().and_then(deedlog_events::trace::parent),
            gateway: decided.rules.and(decided.gateway.clone()).map(String::from),
            ..Self::new(record, row_type, status)?
        };
        Some(row.coming_from(decided.origin.as_ref()))
    }
}

/// A call's row as it stood at entry `seq`, folded from its own stream.
pub fn row_at(ledger: &Reader, id: &str, seq: Seq) -> Result<Option<Row>, ReadError> {
    let mut row = None;
    for earlier in ledger.stream(&call::stream(id), Seq(1), usize::MAX)? {
        if earlier <= seq {
            row = Row::after(row.as_ref(), &ledger.get(earlier, Detail::Facts)?.into()).or(row);
        }
    }
    Ok(row)
}

/// The row that an entry belongs to, as it stood at entry `seq`. That of a memory command is as it began.
pub fn row_of(ledger: &Reader, entry: &Decoded, seq: Seq) -> Result<Option<Row>, ReadError> {
    match call::id_of(&entry.record.stream) {
        Some(id) => row_at(ledger, id, seq),
        None => Ok(Row::after(None, entry)),
    }
}
