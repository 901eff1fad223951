//! Tries a draft of a policy on the calls of the past, as if it had been the only one beside the guards.

use deedlog_chain::Entry;
use deedlog_events::call::{self, Class, ClassSource, Code, Decision, IntentDecided};
use deedlog_events::controls::Policy;
use deedlog_events::import::ActivityImported;
use deedlog_events::ruling::{Matched, RuleSource, RunCounts};
use deedlog_events::{CallEvent, Decoded, Event, time};
use deedlog_policy::approval::is_listed;
use deedlog_policy::class::Classes;
use deedlog_policy::rules::{self, RuleSet};
use deedlog_undo::RunCounter;
use serde::Serialize;
use serde_json::json;

use crate::past_call::{PastCall, is_bound_for_gateway};

/// Beyond this many of a kind, calls are only counted.
const MAX_LISTED: usize = 10_000;

pub struct Trial<'a> {
    draft: &'a Policy,
    set: &'a RuleSet,
    since_us: i64,
    runs: RunCounter,
    found: Found,
}

#[derive(Default, Serialize)]
pub struct Found {
    /// How many were tried. One that was refused for another reason than a rule or an approval is not.
    pub calls: u64,
    /// Those that the draft is stricter about.
    pub stopped: Tried,
    /// Those that it is milder about.
    pub passed: Tried,
    /// Those of which its rules need what is no longer there.
    pub unjudged: Tried,
}

#[derive(Default, Serialize)]
pub struct Tried {
    pub count: u64,
    pub listed: Vec<TriedCall>,
}

#[derive(Serialize)]
pub struct TriedCall {
    pub id: String,
    pub time: String,
    pub agent: String,
    pub server: String,
    pub tool: String,
    pub recorded: Decision,
    /// Absent where it cannot be judged.
    pub draft: Option<Decision>,
    /// Those that match, fail, or cannot be evaluated.
    pub rules: Vec<String>,
    /// Why a rule fails, what became of the arguments, or where the result does not hold.
    pub why: Option<String>,
}

impl<'a> Trial<'a> {
    pub fn new(draft: &'a Policy, set: &'a RuleSet, since_us: Option<i64>) -> Self {
        let since_us = since_us.unwrap_or(i64::MIN);
        Self { draft, set, since_us, runs: RunCounter::default(), found: Found::default() }
    }

    /// Takes each entry of a ledger in turn. Those before `since` count for their runs.
    pub fn push(&mut self, entry: &Entry) {
        let decoded = Decoded::from(entry.clone());
        let counts = self.runs.push(&decoded);
        let decided = match decoded.event {
            Event::Call(CallEvent::Decided(decided)) => Some(*decided),
            Event::Call(CallEvent::Imported(row)) => as_decided(&row),
            _ => None,
        };
        if let Some(decided) = decided.filter(is_up_to_rules) {
            self.try_call(entry, &decided, counts);
        }
    }

    pub fn finish(self) -> Found {
        self.found
    }

    fn try_call(&mut self, entry: &Entry, decided: &IntentDecided, counts: RunCounts) {
        let time_us = decided.occurred_at.unwrap_or(entry.record.time_us);
        let Some((server, tool)) =
            decided.server.clone().zip(decided.tool.clone()).filter(|_| time_us >= self.since_us)
        else {
            return;
        };
        self.found.calls += 1;
        let class = decided.class.or(decided.operation).unwrap_or(Class::Write);
        let classes = Classes { local: class, in_force: (class, ClassSource::Operator) };
        let counts = if decided.undoes.is_some() { RunCounts::default() } else { counts };
        let past = PastCall::new(decided, entry);
        let findings =
            rules::find(&[(RuleSource::Config, self.set)], &past.subject(classes, Some(counts)));
        let (unknown, known): (Vec<_>, Vec<_>) =
            findings.into_iter().partition(|it| it.lacks.is_some() && past.loss.is_some());

        let recorded_matches = decided.inputs.iter().flat_map(|inputs| &inputs.matched);
        let guards = recorded_matches.filter(|it| it.source == RuleSource::Guard).cloned();
        let matched: Vec<Matched> = guards.chain(rules::facts(&known)).collect();
        let listing = is_listed(&self.draft.approval.require_for, &server, &tool, class)
            .then_some(RuleSource::Config);
        let draft = Some(rules::decision(&matched, listing.as_slice()))
            .filter(|it| *it == Decision::Denied || unknown.is_empty());
        let strictness = |decision| {
            [Decision::Allowed, Decision::Held, Decision::Denied]
                .iter()
                .position(|it| *it == decision)
        };
        let (list, told) = match draft {
            None => (&mut self.found.unjudged, unknown),
            Some(draft) if draft == decided.decision => return,
            Some(draft) if strictness(draft) > strictness(decided.decision) => {
                (&mut self.found.stopped, known)
            }
            Some(_) => (&mut self.found.passed, known),
        };
        list.count += 1;
        if list.listed.len() < MAX_LISTED {
            let failure =
                told.iter().find(|it| it.matched.failed).and_then(|it| it.message.clone());
            let is_guarded = matched.iter().any(|it| it.source == RuleSource::Guard);
            let why = match draft {
                None => past.loss.map(|loss| format!("its arguments were {loss}")),
                Some(Decision::Allowed) if is_guarded => {
                    Some("only in a config: a published allow lifts no guard".into())
                }
                Some(_) => failure,
            };
            list.listed.push(TriedCall {
                id: call::id_of(&entry.record.stream).unwrap_or_default().to_owned(),
                time: time::format(time_us),
                agent: decided.agent.clone().unwrap_or_else(|| entry.record.actor.clone()),
                server,
                tool,
                recorded: decided.decision,
                draft,
                why,
                rules: told.into_iter().map(|it| it.matched.name).collect(),
            });
        }
    }
}

/// A held call is tried once, and not at each of its repeats.
fn is_up_to_rules(decided: &IntentDecided) -> bool {
    let is_refused_otherwise =
        decided.decision == Decision::Denied && decided.code != Some(Code::RuleDenied);
    !is_refused_otherwise && decided.answer.is_none() && !is_bound_for_gateway(decided)
}

/// A call that was told after the fact, as from a transcript, and that ran.
fn as_decided(row: &ActivityImported) -> Option<IntentDecided> {
    let has_run = row.source_type.as_str() == "tool_call" && row.status != "blocked";
    has_run.then(|| IntentDecided {
        server: row.server.clone(),
        tool: row.tool.clone(),
        class: row.class,
        operation: row.operation,
        occurred_at: Some(row.occurred_at),
        agent: row.agent.clone(),
        project_id: row.project_id.clone(),
        has_secret: row.has_secret,
        origin: row.origin.clone(),
        ..serde_json::from_value(json!({ "decision": Decision::Allowed }))
            .expect("only that is needed")
    })
}
