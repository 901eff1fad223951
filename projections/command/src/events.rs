//! The node's own events.

use deedlog_events::Facts;
use deedlog_store::{AppendError, NewEvent, Pending};

use crate::Error;

/// An event with no id and no content.
pub fn new_event<F: Facts>(stream: &str, facts: &F) -> NewEvent {
    NewEvent {
        kind: F::KIND.into(),
        stream: stream.into(),
        facts: facts.encode(),
        ..NewEvent::default()
    }
}

/// Waits for the node's own appends. One that another entry has overtaken is no longer needed.
pub async fn unless_overtaken(appends: Vec<Pending>) -> Result<(), Error> {
    for append in appends {
        match append.committed().await {
            Ok(_) | Err(AppendError::UnexpectedSeq { .. }) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
