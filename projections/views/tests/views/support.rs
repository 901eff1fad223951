use std::path::PathBuf;
use std::sync::Arc;

use deedlog_chain::facts;
use deedlog_store::{DataDir, Ledger, NewEvent, Options};
use deedlog_views::Views;
use deedlog_views::activity::{Filter, Row, Selection};

/// A ledger that goes when the test ends.
pub(crate) struct Scratch {
    ledger: Ledger,
    root: tempfile::TempDir,
}

impl Scratch {
    pub(crate) fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let ledger = Ledger::open(&DataDir::new(root.path()), Options::default()).unwrap();
        Self { ledger, root }
    }

    pub(crate) fn projections(&self) -> PathBuf {
        self.root.path().join("projections")
    }

    pub(crate) fn views(&self) -> Arc<Views> {
        Views::open(&self.projections(), self.ledger.reader().clone()).unwrap()
    }

    pub(crate) async fn append(&self, actor: &str, events: &[NewEvent]) {
        self.ledger.append(actor, events.to_vec()).await.unwrap();
    }
}

pub(crate) fn event(kind: &str, call: &str, facts_json: &str) -> NewEvent {
    NewEvent {
        kind: kind.into(),
        stream: format!("call/{call}"),
        facts: facts::from_json(facts_json).unwrap().into(),
        ..NewEvent::default()
    }
}

pub(crate) fn allowed(call: &str) -> NewEvent {
    event("intent.decided", call, r#"{"decision":"allowed"}"#)
}

pub(crate) fn completed(call: &str, status: &str) -> NewEvent {
    event("tool.completed", call, &format!(r#"{{"status":"{status}"}}"#))
}

pub(crate) fn catch_up(views: &Views) {
    while views.step().unwrap() {}
}

/// Every row, in the order of arrival, once the view has caught up.
pub(crate) fn all_rows(views: &Views) -> Vec<Row> {
    catch_up(views);
    views.activity.read(|rows| Selection::new(rows, &Filter::default())?.rows().collect()).unwrap()
}
