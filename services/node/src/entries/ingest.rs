//! Messages from a publisher that nobody can ask to try again. Each lands or is refused alone.

use std::collections::HashSet;
use std::io::Read;
use std::str::FromStr;

use deedlog_chain::Seq;
use deedlog_command::{Caller, Error};
use deedlog_events::call::{IntentDecided, ToolCompleted};
use deedlog_events::identity::{Grant, Principal, Role};
use deedlog_events::{Facts, Id, open_text};
use deedlog_store::{NewEvent, Position};
use serde_json::value::RawValue;

use super::{Entries, event_from_json};

/// A name that the broker's permissions vouch for. Its events have the actor `nats:<name>`.
pub struct Publisher(Caller);

impl FromStr for Publisher {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let name: Id = name.parse().map_err(|error| format!("a publisher's name {error}"))?;
        let principal =
            Principal { name: format!("nats:{name}"), grant: Grant::of(Role::Publisher) };
        Ok(Self(Caller::new(principal)))
    }
}

/// Where a message's last event stands, or why none of its events will ever land.
pub type Verdict = Result<Position, String>;

impl Entries {
    /// Appends each message's events, in order and all or none, and gives a verdict on each message.
    /// After an error some may have landed: give them all again.
    pub async fn ingest(
        &self,
        publisher: &Publisher,
        messages: &[&[u8]],
    ) -> Result<Vec<Verdict>, Error> {
        let parsed: Vec<_> = messages.iter().map(|message| events(message)).collect();
        let mut verdicts = Vec::with_capacity(parsed.len());
        // Messages share a sync. A run that is refused is halved, until the bad one stands alone.
        let mut runs = vec![&parsed[..]];
        while let Some(run) = runs.pop() {
            match (self.append_run(publisher, run).await, run) {
                (Ok(positions), _) => verdicts.extend(positions.into_iter().map(Ok)),
                (Err(error), _) if !is_final(&error) => return Err(error),
                (Err(error), [_]) => verdicts.push(Err(error.to_string())),
                (Err(_), _) => {
                    let (earlier, later) = run.split_at(run.len() / 2);
                    runs.extend([later, earlier]);
                }
            }
        }
        Ok(verdicts)
    }

    /// Gives the position of each message's last event.
    async fn append_run(
        &self,
        publisher: &Publisher,
        run: &[Result<Vec<NewEvent>, String>],
    ) -> Result<Vec<Position>, Error> {
        let mut batch = Vec::new();
        let mut lasts = Vec::new();
        for message in run {
            batch.extend(message.clone().map_err(Error::Invalid)?);
            lasts.push(batch.len() - 1);
        }
        self.check_decided(&batch)?;
        let positions = self.append_events(&publisher.0, batch).await?;
        Ok(lasts.into_iter().map(|last| positions[last].clone()).collect())
    }

    /// An outcome that came first would make no row, and keep its decision out for good.
    fn check_decided(&self, batch: &[NewEvent]) -> Result<(), Error> {
        let mut decided = HashSet::new();
        for NewEvent { kind, stream, .. } in batch {
            if kind == IntentDecided::KIND {
                decided.insert(stream);
            } else if kind == ToolCompleted::KIND
                && !decided.contains(stream)
                && self.ledger.reader().stream(stream, Seq(1), 1)?.is_empty()
            {
                return Err(Error::Invalid(format!(
                    "{stream} has no {}; publish that first",
                    IntentDecided::KIND
                )));
            }
        }
        Ok(())
    }
}

/// Whether the fault is in the events, and not in the node.
fn is_final(error: &Error) -> bool {
    matches!(error, Error::Invalid(_) | Error::Denied(_) | Error::Taken(_) | Error::Stale(_))
}

/// The one or more events of a message.
fn events(message: &[u8]) -> Result<Vec<NewEvent>, String> {
    let mut json = Vec::new();
    open_text(message).read_to_end(&mut json).map_err(|error| error.to_string())?;
    let read = |json: serde_json::Result<&RawValue>| {
        let json = json.map_err(|error| format!("it is not JSON: {error}"))?;
        let event = event_from_json(json.get().as_bytes())?;
        if event.id.is_none() {
            return Err("it needs an id, by which it lands only once".to_owned());
        }
        Ok(event)
    };
    let numbered = serde_json::Deserializer::from_slice(&json).into_iter().zip(1..);
    let events = numbered
        .map(|(json, number)| read(json).map_err(|problem| format!("event {number}: {problem}")))
        .collect::<Result<Vec<_>, _>>()?;
    if events.is_empty() { Err("the message is empty".into()) } else { Ok(events) }
}
