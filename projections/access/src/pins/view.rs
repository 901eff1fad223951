//! Each upstream tool as it was pinned, and the change to it that waits for a person.

use deedlog_chain::{Record, Seq};
use deedlog_engine::{Rows, ViewError};
use deedlog_events::catalog::{CatalogApproved, CatalogChanged, CatalogPinned, Listed, Listing};
use deedlog_events::{CatalogEvent, Id};
use serde::{Deserialize, Serialize};

const ALL: &str = "p";
/// A second copy of those with a change, which are few.
const CHANGED: &str = "c";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pin {
    pub server: String,
    pub server_id: Id,
    /// The config in which the server was first seen, where that is on record.
    pub config_id: Option<Id>,
    /// None for a tool that appeared after its server was first seen.
    pub pinned: Option<Version>,
    /// The same as `pinned`, unless a change waits.
    pub seen: Version,
    pub approved_by: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Version {
    pub tool: Listed,
    /// The entry that holds its definition.
    pub seq: Seq,
    pub time_us: i64,
}

impl Pin {
    fn is_pinned_as(&self, digest: &str) -> bool {
        self.pinned.as_ref().is_some_and(|pinned| pinned.tool.digest == digest)
    }

    pub fn has_changed(&self) -> bool {
        !self.is_pinned_as(&self.seen.tool.digest)
    }
}

pub fn list(rows: &Rows<'_>, changed_only: bool) -> Result<Vec<Pin>, ViewError> {
    rows.all(if changed_only { CHANGED } else { ALL }.as_bytes())
}

pub fn of_server(rows: &Rows<'_>, server: &str, server_id: &Id) -> Result<Vec<Pin>, ViewError> {
    rows.all(&key(ALL, server, server_id, ""))
}

/// The pins of every server that has had this name.
pub fn of_name(rows: &Rows<'_>, server: &str) -> Result<Vec<Pin>, ViewError> {
    rows.all(format!("{ALL}{server}\0").as_bytes())
}

fn key(family: &str, server: &str, server_id: &Id, tool: &str) -> Vec<u8> {
    format!("{family}{server}\0{server_id}\0{tool}").into_bytes()
}

pub(crate) fn apply(
    rows: &mut Rows<'_>,
    record: &Record,
    event: &CatalogEvent,
) -> Result<(), ViewError> {
    let (CatalogEvent::Pinned(CatalogPinned(listing))
    | CatalogEvent::Changed(CatalogChanged(listing))
    | CatalogEvent::Approved(CatalogApproved(listing))) = event;
    let Listing { server, server_id, config_id, tools } = listing;
    for tool in tools.iter().cloned() {
        let [at, at_changed] =
            [ALL, CHANGED].map(|family| key(family, server, server_id, &tool.name));
        let seen = Version { tool, seq: record.seq, time_us: record.time_us };
        let pin = match (event, rows.get::<Pin>(&at)?) {
            (CatalogEvent::Approved(_), Some(pin)) if pin.seen.tool == seen.tool => Pin {
                pinned: Some(pin.seen.clone()),
                approved_by: Some(record.actor.clone()),
                ..pin
            },
            (CatalogEvent::Approved(_), _) => continue,
            (_, Some(pin)) => Pin { seen, ..pin },
            (_, None) => Pin {
                server: server.clone(),
                server_id: server_id.clone(),
                config_id: config_id.clone(),
                pinned: matches!(event, CatalogEvent::Pinned(_)).then(|| seen.clone()),
                seen,
                approved_by: None,
            },
        };
        rows.put_named(at, &pin);
        if pin.has_changed() { rows.put_named(at_changed, &pin) } else { rows.delete(at_changed) }
    }
    Ok(())
}
