//! Tool spans of OpenTelemetry, as rows.

mod bounds;
mod span;

use std::sync::Arc;

use deedlog_command::{Blocking, Caller, Error, require};
use deedlog_policy::access::Action;
use deedlog_store::{MAX_BATCH_EVENTS, NewEvent};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTracePartialSuccess;
pub use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};

pub use self::bounds::{MAX_BYTES, decode};
use self::span::ToolSpan;
use crate::{Agents, reported};

/// Masking can make a text longer, so one append stays well below what the ledger takes.
const APPEND_BYTES: usize = 8 * 1024 * 1024;

impl Agents {
    /// Spans that are of no tool are dropped. One that has come before is not added again.
    pub async fn take_spans(
        self: &Arc<Self>,
        caller: &Caller,
        request: ExportTraceServiceRequest,
    ) -> Result<ExportTraceServiceResponse, Error> {
        require(caller, Action::Publish)?;
        self.node.ledger.require_leader()?;
        let principal = Arc::clone(&caller.principal);
        let sorted = self.blocking(move |this| {
            let gateway = this.deciders.own();
            let mut events = Vec::new();
            let mut rejections = Vec::new();
            for span in ToolSpan::all_in(&request) {
                match span.row(&this.node.ledger, &gateway, &principal)? {
                    Ok(row) => events.push(row.into_event(gateway.masker())),
                    Err(why) => rejections.push(why),
                }
            }
            Ok((events, rejections))
        });
        let (events, rejections) = sorted.await?;
        for batch in batches(events) {
            reported::append(&self.node.ledger, caller, batch).await?;
        }
        let partial_success = rejections.first().map(|why| ExportTracePartialSuccess {
            rejected_spans: rejections.len() as i64,
            error_message: (*why).to_owned(),
        });
        Ok(ExportTraceServiceResponse { partial_success })
    }
}

fn batches(events: Vec<NewEvent>) -> Vec<Vec<NewEvent>> {
    let mut batches: Vec<Vec<NewEvent>> = Vec::new();
    let mut bytes = 0;
    for event in events {
        let size = event.facts.len() + event.content.as_ref().map_or(0, |content| content.len());
        bytes += size;
        match batches
            .last_mut()
            .filter(|batch| batch.len() < MAX_BATCH_EVENTS && bytes <= APPEND_BYTES)
        {
            Some(batch) => batch.push(event),
            None => {
                bytes = size;
                batches.push(vec![event]);
            }
        }
    }
    batches
}
