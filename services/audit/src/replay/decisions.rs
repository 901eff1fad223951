//! Makes each recorded decision again, and pairs outcomes with the decisions that allowed them.

use std::collections::{HashMap, HashSet};

use deedlog_activity::view::Row;
use deedlog_chain::{Entry, Record, Seq};
use deedlog_events::call::{self, Code, Decision, Inputs, IntentDecided, Outcome, ToolCompleted};
use deedlog_events::controls::Policy;
use deedlog_events::memory::{self, Command, MemoryEvent, Status};
use deedlog_events::rules::Rules;
use deedlog_events::ruling::{Matched, RunCounts};
use deedlog_events::{CallEvent, ControlEvent, Decoded, Event, Facts, content_of};
use deedlog_policy::Version;
use deedlog_policy::intent::{self, Call, Verdict};
use deedlog_undo::RunCounter;

use super::approvals::Approvals;
use super::report::{Finding, Report};
use super::rules::{Case, Local, Published};

const NO_RULES: &str = "it cites no declared rules";

struct Declared {
    /// None for one that is newer than this code.
    version: Option<Version>,
    /// None for the node's own, which are about memory.
    rules: Option<Local>,
}

pub(super) struct DecisionReplay {
    declared: HashMap<Seq, Declared>,
    /// By version.
    published: HashMap<u32, Published>,
    other_rules: Option<Local>,
    /// For the other rules, which may count a run's calls where the recorded ones did not.
    runs: RunCounter,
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
            published: HashMap::new(),
            other_rules: other_rules.map(Local::from),
            runs: RunCounter::default(),
            open: HashMap::new(),
            unfinished_imports: HashSet::new(),
            approvals: Approvals::default(),
            report: Report::default(),
        }
    }

    /// `entry` is the same with its content.
    pub(super) fn push(&mut self, decoded: &Decoded, entry: &Entry) {
        let record = &decoded.record;
        let counts = self.other_rules.is_some().then(|| self.runs.push(decoded));
        match &decoded.event {
            Event::Rules(declared) => {
                let version = Version::of(declared.policy_version);
                self.declared.insert(
                    record.seq,
                    Declared { version, rules: content_of::<Rules>(entry).map(Local::from) },
                );
            }
            Event::Control(ControlEvent::Published(facts)) => {
                self.published
                    .extend(content_of::<Policy>(entry).map(|it| (facts.version, it.into())));
            }
            Event::Call(event) => self.replay_call_event(entry, event, counts),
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
            | Event::Control(_)
            | Event::Ledger(_)
            | Event::Other
            | Event::Unreadable => {}
        }
    }

    fn replay_call_event(&mut self, entry: &Entry, event: &CallEvent, counts: Option<RunCounts>) {
        let record = &entry.record;
        if let Some(fault) = self.approvals.push(record, event) {
            self.add_fault(record, fault);
        }
        match event {
            CallEvent::Decided(decided) => self.replay_call(entry, decided, counts),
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

    pub(super) fn add_withheld(&mut self, row: &Row) {
        self.report.wrong.push(Finding {
            seq: row.seq,
            id: row.id.clone(),
            server: row.server.clone(),
            tool: row.tool.clone(),
            recorded: row.status.to_string(),
            replayed: Some("it matches the slice's filter, but its content is withheld".into()),
        });
    }

    pub(super) fn finish(mut self) -> Report {
        let mut open: Vec<Finding> = self.open.into_values().collect();
        open.sort_by_key(|call| call.seq);
        open.into_iter().for_each(|call| {
            self.report.unknown.push(Finding { recorded: "no outcome was recorded".into(), ..call })
        });
        self.report
    }

    fn replay_call(&mut self, entry: &Entry, decided: &IntentDecided, counts: Option<RunCounts>) {
        let record = &entry.record;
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
        let published = decided.policy.and_then(|version| self.published.get(&version));
        let call = Call {
            server: decided.server.as_deref(),
            tool: decided.tool.as_deref(),
            operation: decided.operation,
            inputs,
            published: published.map(|published| &published.policy),
        };
        let case = Case { decided, entry, call, published };
        let fault =
            match declared.and_then(|declared| declared.version.zip(declared.rules.as_ref())) {
                Some((version, local)) => {
                    // An older version saw other commands and paths in the same arguments.
                    let afresh =
                        (version == Version::CURRENT).then(|| case.matched_afresh(local)).flatten();
                    self.report.evaluated += u64::from(afresh.is_some());
                    fault_of(&case, version, local, afresh)
                }
                None => Some(NO_RULES.into()),
            };
        if let Some(fault) = fault {
            self.report.wrong.push(differently(fault));
        }
        if let Some(other) = &self.other_rules {
            let mut inputs = Inputs { run: inputs.run.or(counts), ..inputs.clone() };
            let afresh =
                Case { call: Call { inputs: &inputs, ..call }, ..case }.matched_afresh(other);
            inputs.matched = afresh.unwrap_or_else(|| {
                inputs.matched.iter().filter(|it| other.keeps(it)).cloned().collect()
            });
            let verdict =
                intent::decide(Version::CURRENT, &other.rules, Call { inputs: &inputs, ..call });
            if verdict.refusal.is_none() != allowed {
                self.report
                    .otherwise
                    .push(differently(describe(verdict.decision(&inputs), verdict.refusal)));
            }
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

/// What deciding again gives, where that is not what was recorded.
fn fault_of(
    case: &Case<'_>,
    version: Version,
    local: &Local,
    afresh: Option<Vec<Matched>>,
) -> Option<String> {
    let Case { decided, call, .. } = *case;
    let verdict = intent::decide(version, &local.rules, call);
    let decision = verdict.decision(call.inputs);
    let recorded = Verdict {
        refusal: decided.code,
        warning: decided.warning,
        class: decided.class.zip(decided.class_source),
        mode: decided.mode,
    };
    if decided.policy.is_some() != case.published.is_some() {
        Some("it cites a policy that was never published".into())
    } else if !case.names_known_rules(local) {
        Some("it names a rule that its rules do not have".into())
    } else if let Some(afresh) = afresh.filter(|afresh| *afresh != call.inputs.matched) {
        let names: Vec<&str> = afresh.iter().map(|matched| matched.name.as_str()).collect();
        Some(format!("other rules match it: [{}]", names.join(", ")))
    } else if decision != decided.decision || verdict.refusal != decided.code {
        Some(describe(decision, verdict.refusal))
    } else {
        (verdict != recorded).then(|| {
            format!(
                "{}, but with another class, mode or warning",
                describe(decision, verdict.refusal)
            )
        })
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
