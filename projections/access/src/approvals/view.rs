//! Held calls, from their decision until their answer is used or they expire.

use deedlog_chain::{Record, Seq};
use deedlog_engine::{Rows, ViewError, decode};
use deedlog_events::CallEvent;
use deedlog_events::approval::{ApprovalAnswered, Held, State, Via};
use deedlog_events::call::{self, Decision, IntentDecided};
use serde::{Deserialize, Serialize};

/// By actor, and then by the seq of the held decision.
const OPEN: &str = "a";
/// How many each actor has under `OPEN`.
const COUNT: &str = "n";
/// From a call's id to its key under `OPEN`.
const BY_ID: &str = "i";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Approval {
    pub id: String,
    /// Who recorded the held call, and alone may repeat it.
    pub actor: String,
    pub principal: String,
    pub call: IntentDecided,
    pub held: Held,
    /// The held decision.
    pub seq: Seq,
    pub requested_us: i64,
    pub expires_us: i64,
    pub answer: Option<ApprovalAnswered>,
    /// The answer, or the held decision until there is one.
    pub last_seq: Seq,
}

impl Approval {
    /// The approval that a held decision opens.
    pub fn opened_by(record: &Record, event: &CallEvent) -> Option<Self> {
        let CallEvent::Decided(call) = event else { return None };
        let held = call.held.clone().filter(|_| call.decision == Decision::Held)?;
        Some(Self {
            id: call::id_of(&record.stream)?.to_owned(),
            actor: record.actor.clone(),
            principal: call.principal.clone().unwrap_or_else(|| record.actor.clone()),
            seq: record.seq,
            requested_us: record.time_us,
            expires_us: expiry(record, &held),
            answer: None,
            last_seq: record.seq,
            call: IntentDecided::clone(call),
            held,
        })
    }

    /// The approval after a later entry of its stream. None once it is used or has expired.
    pub fn after(self, record: &Record, event: &CallEvent) -> Option<Self> {
        match event {
            CallEvent::Answered(answer) if self.takes(answer) => {
                let expires_us = expiry(record, &self.held);
                Some(Self {
                    answer: Some(answer.clone()),
                    last_seq: record.seq,
                    expires_us,
                    ..self
                })
            }
            CallEvent::Decided(second) if second.answer.is_some() => None,
            CallEvent::Expired(_) => None,
            _ => Some(self),
        }
    }

    /// A call is answered once. Only a reviewer's denial may follow an approval, and withdraws it.
    pub fn takes(&self, answer: &ApprovalAnswered) -> bool {
        match self.state() {
            State::Pending => true,
            State::Approved => !answer.approved && answer.via == Via::Reviewer,
            State::Denied => false,
        }
    }

    pub fn state(&self) -> State {
        match &self.answer {
            None => State::Pending,
            Some(answer) if answer.approved => State::Approved,
            Some(_) => State::Denied,
        }
    }

    /// Whether `second` is this very call, and acts on the answer that it was given.
    pub fn admits(&self, second: &IntentDecided) -> bool {
        let first = &self.call;
        let state = self.state();
        let cites_it = second
            .answer
            .as_ref()
            .is_some_and(|answer| answer.seq == self.last_seq && answer.digest == self.held.digest);
        cites_it
            && state != State::Pending
            && second.inputs.as_ref().is_some_and(|inputs| inputs.approval == Some(state))
            && (second.decision == Decision::Denied || state == State::Approved)
            && second.principal == first.principal
            && (&second.server_id, &second.tool) == (&first.server_id, &first.tool)
    }
}

fn expiry(record: &Record, held: &Held) -> i64 {
    record.time_us.saturating_add_unsigned(held.wait_ms.saturating_mul(1000))
}

pub fn open(rows: &Rows<'_>) -> Result<Vec<Approval>, ViewError> {
    rows.all(OPEN.as_bytes())
}

/// An actor's open approvals that were held after entry `seq`, oldest first.
pub fn held_after(rows: &Rows<'_>, actor: &str, seq: Seq) -> Result<Vec<Approval>, ViewError> {
    let mut found = Vec::new();
    rows.scan(&open_key(actor, seq.next()), &open_key(actor, Seq(u64::MAX)), |_, approval| {
        found.push(decode(approval)?);
        Ok(true)
    })?;
    Ok(found)
}

pub fn get(rows: &Rows<'_>, id: &str) -> Result<Option<Approval>, ViewError> {
    rows.get_bytes(format!("{BY_ID}{id}").as_bytes())?.map_or(Ok(None), |key| rows.get(&key))
}

/// How many open approvals an actor has.
pub fn count(rows: &Rows<'_>, actor: &str) -> Result<u64, ViewError> {
    Ok(rows.get(&count_key(actor))?.unwrap_or(0))
}

fn open_key(actor: &str, seq: Seq) -> Vec<u8> {
    [format!("{OPEN}{actor}\0").as_bytes(), &seq.0.to_be_bytes()].concat()
}

fn count_key(actor: &str) -> Vec<u8> {
    format!("{COUNT}{actor}").into_bytes()
}

fn add_to_count(rows: &mut Rows<'_>, actor: &str, change: i64) -> Result<(), ViewError> {
    let count = count(rows, actor)?.saturating_add_signed(change);
    rows.put(count_key(actor), &count);
    Ok(())
}

/// Whether `event` can open an approval, or change one. Few can.
fn concerns_approval(event: &CallEvent) -> bool {
    match event {
        CallEvent::Decided(call) => call.held.is_some() || call.answer.is_some(),
        CallEvent::Answered(_) | CallEvent::Expired(_) => true,
        CallEvent::Completed(_)
        | CallEvent::Abandoned(_)
        | CallEvent::Snapshot(_)
        | CallEvent::Inverse(_)
        | CallEvent::UndoNoted(_)
        | CallEvent::Imported(_)
        | CallEvent::Repeated(_)
        | CallEvent::Claimed(_) => false,
    }
}

pub(crate) fn apply(
    rows: &mut Rows<'_>,
    record: &Record,
    event: &CallEvent,
) -> Result<(), ViewError> {
    let Some(id) = call::id_of(&record.stream).filter(|_| concerns_approval(event)) else {
        return Ok(());
    };
    let by_id = format!("{BY_ID}{id}").into_bytes();
    let Some(key) = rows.get_bytes(&by_id)? else {
        if let Some(approval) = Approval::opened_by(record, event) {
            let key = open_key(&approval.actor, approval.seq);
            add_to_count(rows, &approval.actor, 1)?;
            rows.put_named(key.clone(), &approval);
            rows.put_bytes(by_id, key);
        }
        return Ok(());
    };
    let Some(approval) = rows.get::<Approval>(&key)? else { return Ok(()) };
    let actor = approval.actor.clone();
    match approval.after(record, event) {
        Some(approval) => rows.put_named(key, &approval),
        None => {
            rows.delete(key);
            rows.delete(by_id);
            add_to_count(rows, &actor, -1)?;
        }
    }
    Ok(())
}
