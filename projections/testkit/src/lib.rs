//! A real ledger in a scratch folder, and short ways to write its events and callers.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::path::PathBuf;
use std::sync::Arc;

use deedlog_chain::{Seq, facts};
use deedlog_command::{Caller, SharedLedger};
use deedlog_engine::{Fold, Projection, Runner};
use deedlog_events::encode_content;
use deedlog_events::identity::{Grant, Principal, Role};
use deedlog_store::{DataDir, Detail, Ledger, NewEvent, Options};
use serde_json::{Value, json};

/// A ledger that goes when the test ends.
pub struct Scratch {
    pub ledger: SharedLedger,
    root: tempfile::TempDir,
}

impl Default for Scratch {
    fn default() -> Self {
        let root = tempfile::tempdir().unwrap();
        let dir = DataDir::new(root.path());
        let ledger = Ledger::open(&dir, Options::default()).unwrap();
        Self { ledger: SharedLedger::new(ledger, dir), root }
    }
}

impl Scratch {
    /// Where the views are kept.
    pub fn projections(&self) -> PathBuf {
        self.root.path().join("projections")
    }

    /// A runner of one view, which folds only when it is told to.
    pub fn runner(&self, fold: &'static Fold) -> Arc<Runner> {
        Runner::open(&self.projections(), self.ledger.reader().clone(), &[fold]).unwrap()
    }

    /// A view that is kept current for as long as the test's runtime lasts.
    pub fn projection(&self, fold: &'static Fold) -> Projection {
        let runner = self.runner(fold);
        tokio::spawn(Arc::clone(&runner).run());
        Projection::new(&runner, fold)
    }

    /// Appends past every check of the node's.
    pub async fn append(&self, actor: &str, events: &[NewEvent]) {
        self.ledger.append(actor, events.to_vec()).await.unwrap();
    }

    /// The kind of every entry, in order.
    pub fn kinds(&self) -> Vec<String> {
        let entries = self.ledger.reader().scan(Seq(1), Detail::Facts);
        entries.map(|stored| stored.unwrap().entry.record.kind).collect()
    }

    /// The facts and the content of every entry, as text to search.
    pub fn stored_text(&self) -> String {
        let mut text = String::new();
        for stored in self.ledger.reader().scan(Seq(1), Detail::Content) {
            let entry = stored.unwrap().entry;
            text += &facts::to_json(&entry.record.facts).unwrap().to_string();
            text += &entry
                .content
                .bytes()
                .map(|bytes| String::from_utf8_lossy(bytes))
                .unwrap_or_default();
        }
        text
    }
}

/// The holder of a key with this role and no scopes.
pub fn caller(name: &str, role: Role) -> Caller {
    caller_with(name, Grant::of(role))
}

pub fn caller_with(name: &str, grant: Grant) -> Caller {
    Caller::new(Principal { name: name.into(), grant })
}

pub fn event(kind: &str, stream: &str, facts: &Value) -> NewEvent {
    let facts = facts::from_json(&facts.to_string()).unwrap().into();
    NewEvent { kind: kind.into(), stream: stream.into(), facts, ..NewEvent::default() }
}

pub fn with_content(event: NewEvent, content: &Value) -> NewEvent {
    NewEvent { content: Some(encode_content(content)), ..event }
}

pub fn decided(call: &str, facts: &Value) -> NewEvent {
    event("intent.decided", &format!("call/{call}"), facts)
}

pub fn allowed(call: &str) -> NewEvent {
    decided(call, &json!({ "decision": "allowed" }))
}

pub fn completed(call: &str, status: &str) -> NewEvent {
    event("tool.completed", &format!("call/{call}"), &json!({ "status": status }))
}
