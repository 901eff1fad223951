//! The prompts and calls of a transcript, as its records come.

use std::collections::{HashMap, HashSet};

use deedlog_client::proto::AgentPrompt;
use deedlog_events::call::Outcome;
use deedlog_events::time;
use serde_json::Value;

use crate::call::{self, Call, End, subagent};

/// More calls that wait for their results, and the oldest is taken to have none.
const MAX_OPEN: usize = 256;

pub(super) enum Item {
    Prompt(AgentPrompt),
    Call(Box<Call>),
}

#[derive(Default)]
pub(super) struct Conversation {
    pub(super) session: String,
    /// Where it began.
    pub(super) began_in: String,
    /// Where it is now.
    pub(super) folder: String,
    pub(super) subagent_id: String,
    pub(super) subagent_name: String,
    /// Set where the file is a subagent's, and its records do not name the session that it worked for.
    pub(super) parent: Option<String>,
    pub(super) turn: String,
    /// That of the last record that had one.
    pub(super) time_us: i64,
    /// Each with its session, and ready to be sent.
    pub(super) items: Vec<(String, Item)>,
    /// With the transcript's ids, and their sessions. Oldest first.
    open: Vec<(String, String, Call)>,
    seen: HashSet<blake3::Hash>,
    occurrences: HashMap<(String, blake3::Hash), u32>,
}

impl Conversation {
    pub(super) fn set_time(&mut self, time: &Value) {
        self.time_us =
            time.as_str().and_then(|time| time::parse(time).ok()).unwrap_or(self.time_us);
    }

    pub(super) fn set_folder(&mut self, folder: String) {
        if self.began_in.is_empty() {
            self.began_in.clone_from(&folder);
        }
        if !folder.is_empty() {
            self.folder = folder;
        }
    }

    /// Says whether this is the first time. Clients write some records again.
    pub(super) fn is_new(&mut self, record: &str) -> bool {
        self.seen.insert(blake3::hash(record.as_bytes()))
    }

    /// What a subagent is told, no user has said.
    pub(super) fn prompt(&mut self, id: String, text: String) {
        if !text.trim().is_empty() && self.subagent_id.is_empty() {
            let prompt = AgentPrompt {
                id,
                text: Some(call::within_limit(text)),
                occurred_at: self.time_us,
                occurrence: 0,
            };
            self.items.push((self.session.clone(), Item::Prompt(prompt)));
        }
    }

    /// How many with this likeness came before it in the session.
    pub(super) fn count(&mut self, session: &str, likeness: blake3::Hash) -> u32 {
        let count = self.occurrences.entry((session.to_owned(), likeness)).or_default();
        *count += 1;
        *count - 1
    }

    /// `id` is the transcript's, which the hooks may not have had.
    pub(super) fn begin(&mut self, id: String, mut call: Call) {
        if call.tool.is_empty() || self.open_call(&id).is_some() {
            return;
        } else if self.open.len() >= MAX_OPEN {
            self.give_up(1);
        }
        call.occurred_us = self.time_us;
        call.occurrence = self.count(&self.session.clone(), call.likeness());
        call.subagent = subagent(self.subagent_id.clone(), self.subagent_name.clone());
        if call.folder.is_empty() {
            call.folder.clone_from(&self.folder);
        }
        self.open.push((id, self.session.clone(), call));
    }

    pub(super) fn open_call(&self, id: &str) -> Option<&Call> {
        self.open.iter().find(|(open, ..)| open == id).map(|(.., call)| call)
    }

    pub(super) fn end(&mut self, id: &str, mut end: End) {
        let Some(at) = self.open.iter().position(|(open, ..)| open == id) else { return };
        let (_, session, call) = self.open.remove(at);
        let between = u64::try_from(self.time_us - call.occurred_us).ok().map(|us| us / 1000);
        end.duration_ms = end.duration_ms.or(between).filter(|_| !end.never_ran);
        self.items.push((session, Item::Call(Box::new(call.ended(end)))));
    }

    /// At the end of the file.
    pub(super) fn finish(&mut self) {
        self.give_up(self.open.len());
    }

    fn give_up(&mut self, calls: usize) {
        for (_, session, call) in self.open.drain(..calls) {
            self.items.push((
                session,
                Item::Call(Box::new(call.ended(End::new(Outcome::Unknown, Value::Null)))),
            ));
        }
    }
}
