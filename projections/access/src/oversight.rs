//! The one view that approvals and pins share: what waits for a person.

use deedlog_engine::{Fold, Rows, ViewError};
use deedlog_events::{Decoded, Event};

use crate::{approvals, pins};

pub const FOLD: Fold = Fold { name: "oversight", version: 3, is_costly: false, apply };

fn apply(rows: &mut Rows<'_>, entries: &[Decoded]) -> Result<(), ViewError> {
    for Decoded { record, event, .. } in entries {
        match event {
            Event::Call(event) => approvals::view::apply(rows, record, event)?,
            Event::Catalog(event) => pins::view::apply(rows, record, event)?,
            Event::Memory(_)
            | Event::Key(_)
            | Event::Undo(_)
            | Event::Files(_)
            | Event::Run(_)
            | Event::Rules(_)
            | Event::Control(_)
            | Event::Ledger(_)
            | Event::Other
            | Event::Unreadable => {}
        }
    }
    Ok(())
}
