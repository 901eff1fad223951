//! Makes each recorded decision again, and pairs outcomes with the decisions that allowed them.

use std::collections::{HashMap, HashSet};

use deedlog_chain::{Entry, Record, Seq};
use deedlog_events::call::{self, Code, Decision, IntentDecided, Outcome, ToolCompleted};
use deedlog_events::memory::{self, Command, MemoryEvent, Status};
use deedlog_events::rules::Rules;
use deedlog_events::{CallEvent, Decoded, Event, Facts, content_of};
use deedlog_policy::Version;
use deedlog_policy::intent::{self, Call, Verdict};

use super::approvals::Approvals;
use super::report::{Finding, Report};

const NO_RULES: &str = "it cites no declared rules";

struct Declared {
    /// None for one that is newer than this code.
    version: Option<Version>,
    /// None for the node's own, which are about memory.
    rules: Option<Rules>,
}

pub(super) struct DecisionReplay {
    declared: HashMap<Seq, Declared>,
    other_rules: Option<Rules>,
    /// Allowed calls with no outcome yet, by stream and actor.
    open: HashMap<(String, String), Finding>,
    /// The streams of rows from transcripts, to which a later import may add an outcome.
    unfinished_imports: HashSet<String>,
    approvals: Approvals,
    report: Report,
}

impl DecisionReplay {
    pub(super) fn new(other_rules: Option<Rules>) -> Self {
        Self {
            declared: HashMap::new(),
            other_rules,
            open: HashMap::new(),
            unfinished_imports: HashSet::new(),
            approvals: Approvals::default(),
            report: Report::default(),
        }
    }

    /// `entry` is the same with its content, of which only rules are read.
    pub(super) fn push(&mut self, decoded: &Decoded, entry: &Entry) {
        let record = &decoded.record;
        match &decoded.event {
            Event::Rules(declared) => {
                let version = Version::of(declared.policy_version);
                self.declared.insert(record.seq, Declared { version, rules: content_of(entry) });
            }
            Event::Call(event) => self.replay_call_event(record, event),
            Event::Memory(event) => self.replay_memory(record, event),
            // A node appends none such, so this history was written some other way.
            Event::Unreadable if is_replayed(&record.kind) => {
                self.add_fault(record, "its facts cannot be read")
            }
            Event::Catalog(_)
            | Event::Key(_)
            | Event::Undo(_)
            | Event::Files(_)
            | Event::Run(_)
            | Event::Ledger(_)
            | Event::Other
            | Event::Unreadable => {}
        }
    }

    fn replay_call_event(&mut self, record: &Record, event: &CallEvent) {
        if let Some(fault) = self.approvals.push(record, event) {
            self.add_fault(record, fault);
        }
        match event {
            CallEvent::Decided(decided) => self.replay_call(record, decided),
            CallEvent::Completed(outcome) => self.pair_outcome(record, outcome.status),
            CallEvent::Imported(row) => {
                self.report.not_replayable += 1;
                self.unfinished_imports.extend(row.awaits_outcome().then(|| record.stream.clone()));
            }
            // The gateway's own decision and outcome follow.
            CallEvent::Claimed(_) => {
                drop(self.open.remove(&(record.stream.clone(), record.actor.clone())))
            }
            CallEvent::Abandoned(_)
            | CallEvent::Answered(_)
            | CallEvent::Expired(_)
            | CallEvent::Snapshot(_)
            | CallEvent::Inverse(_)
            | CallEvent::UndoNoted(_)
            | CallEvent::Repeated(_) => {}
        }
    }

    fn pair_outcome(&mut self, record: &Record, status: Outcome) {
        match self.open.remove(&(record.stream.clone(), record.actor.clone())) {
            None if self.unfinished_imports.remove(&record.stream) => {}
            None => self.report.orphans.push(finding(record, status.to_string())),
            Some(call) if status == Outcome::Unknown => {
                self.report.unknown.push(Finding { recorded: "its reply was lost".into(), ..call })
            }
            Some(_) => {}
        }
    }

    fn add_fault(&mut self, record: &Record, fault: &str) {
        let replayed = Some(fault.to_owned());
        self.report.wrong.push(Finding { replayed, ..finding(record, record.kind.clone()) });
    }

    pub(super) fn finish(mut self) -> Report {
        let mut open: Vec<Finding> = self.open.into_values().collect();
        open.sort_by_key(|call| call.seq);
        open.into_iter().for_each(|call| {
            self.report.unknown.push(Finding { recorded: "no outcome was recorded".into(), ..call })
        });
        self.report
    }

    fn replay_call(&mut self, record: &Record, decided: &IntentDecided) {
        let allowed = decided.decision == Decision::Allowed;
        let about = || Finding {
            server: decided.server.clone(),
            tool: decided.tool.clone(),
            ..finding(record, describe(decided.decision, decided.code))
        };
        let differently = |replayed: String| Finding { replayed: Some(replayed), ..about() };
        if allowed {
            self.open.insert((record.stream.clone(), record.actor.clone()), about());
        }
        let declared = decided.rules.map(|seq| self.declared.get(&seq));
        let is_ours = |declared: Option<&Declared>| {
            declared.is_none_or(|declared| declared.version.is_some())
        };
        let Some((declared, inputs)) =
            declared.filter(|declared| is_ours(*declared)).zip(decided.inputs.as_ref())
        else {
            return self.report.not_replayable += 1;
        };
        self.report.decisions += 1;
        let call = Call {
            server: decided.server.as_deref(),
            tool: decided.tool.as_deref(),
            operation: decided.operation,
            inputs,
        };
        let given = |verdict: &Verdict| describe(verdict.decision(inputs), verdict.refusal);
        let recorded = Verdict {
            refusal: decided.code,
            warning: decided.warning,
            class: decided.class.zip(decided.class_source),
            mode: decided.mode,
        };
        match declared
            .and_then(|declared| declared.version.zip(declared.rules.as_ref()))
            .map(|(version, rules)| intent::decide(version, rules, call))
        {
            None => self.report.wrong.push(differently(NO_RULES.into())),
            Some(verdict)
                if verdict.decision(inputs) != decided.decision
                    || verdict.refusal != decided.code =>
            {
                self.report.wrong.push(differently(given(&verdict)))
            }
            Some(verdict) if verdict != recorded => self.report.wrong.push(differently(format!(
                "{}, but with another class, mode or warning",
                given(&verdict)
            ))),
            Some(_) => {}
        }
        if let Some(verdict) = self
            .other_rules
            .as_ref()
            .map(|rules| intent::decide(Version::CURRENT, rules, call))
            .filter(|verdict| verdict.refusal.is_none() != allowed)
        {
            self.report.otherwise.push(differently(given(&verdict)));
        }
    }

    fn replay_memory(&mut self, record: &Record, event: &MemoryEvent) {
        let wrong = |recorded: String, replayed: String| Finding {
            id: event.memory.as_ref().map_or_else(|| record.id.clone(), ToString::to_string),
            tool: Some(event.command.to_string()),
            replayed: Some(replayed),
            ..finding(record, recorded)
        };
        let Some(decision) = &event.decision else {
            if !event.changes.is_empty() {
                self.report.wrong.push(wrong(
                    event.outcome.to_string(),
                    "it changes memory with no decision".into(),
                ));
            }
            return;
        };
        let declared = self.declared.get(&decision.rules);
        if declared.is_some_and(|declared| declared.version.is_none()) {
            return self.report.not_replayable += 1;
        }
        self.report.decisions += 1;
        let (outcome, reason) = deedlog_policy::memory::decide(&decision.inputs);
        let offers_text = matches!(
            event.command,
            Command::CommitMemory | Command::CorrectMemory | Command::IngestAgentOutput
        );
        let was_obeyed = match outcome {
            memory::Outcome::Committed => true,
            _ if offers_text && outcome != memory::Outcome::Rejected => {
                event.changes.iter().all(|state| state.status != Status::Active)
            }
            memory::Outcome::ConfirmationRequired => true,
            _ => event.changes.is_empty(),
        };
        if declared.is_none() {
            self.report.wrong.push(wrong(event.outcome.to_string(), NO_RULES.into()));
        } else if (outcome, reason) != (decision.outcome, decision.reason) || !was_obeyed {
            self.report.wrong.push(wrong(
                format!("{} ({})", event.outcome, decision.reason),
                format!("{outcome} ({reason})"),
            ));
        }
    }
}

fn is_replayed(kind: &str) -> bool {
    [IntentDecided::KIND, ToolCompleted::KIND].contains(&kind) || kind.starts_with("memory.")
}

fn finding(record: &Record, recorded: String) -> Finding {
    Finding {
        seq: record.seq,
        id: call::id_of(&record.stream).unwrap_or(&record.id).to_owned(),
        server: None,
        tool: None,
        recorded,
        replayed: None,
    }
}

fn describe(decision: Decision, code: Option<Code>) -> String {
    code.map_or_else(|| decision.to_string(), |code| format!("{decision} ({code})"))
}
