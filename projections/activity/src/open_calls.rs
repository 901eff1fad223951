//! Which gateways are alive, and the calls that will get no outcome from theirs.

use std::collections::HashMap;
use std::sync::Arc;

use deedlog_command::{Caller, Error, SharedLedger, new_event, require, unless_overtaken};
use deedlog_engine::Projection;
use deedlog_events::call::{self, AbandonCause, CallAbandoned};
use deedlog_events::identity::Principal;
use deedlog_events::{Id, time};
use deedlog_policy::access::Action;
use deedlog_proto::AttachRequest;
use deedlog_store::NewEvent;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::view::{Field, Filter, Row, Selection, Status, row_at};

/// For another publisher's call that names no deadline.
const DEFAULT_DEADLINE_US: i64 = 60 * 60 * 1_000_000;

pub struct OpenCalls {
    ledger: SharedLedger,
    view: Projection,
    /// By gateway. One that reconnects may hold two attachments for a moment.
    attached: Mutex<HashMap<String, usize>>,
    detached: Notify,
}

/// A gateway's sign of life. When it is dropped, that gateway's open calls become `unknown`.
pub struct Attachment {
    open_calls: Arc<OpenCalls>,
    gateway: String,
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.open_calls.attached.lock().retain(|gateway, count| {
            *count -= usize::from(*gateway == self.gateway);
            *count > 0
        });
        self.open_calls.detached.notify_one();
    }
}

impl OpenCalls {
    /// `view` is the activity view.
    pub fn new(ledger: SharedLedger, view: Projection) -> Arc<Self> {
        Arc::new(Self { ledger, view, attached: Mutex::default(), detached: Notify::new() })
    }

    pub fn attach(
        self: &Arc<Self>,
        caller: &Caller,
        request: AttachRequest,
    ) -> Result<Attachment, Error> {
        let gateway = String::from(Error::parse::<Id>("gateway_id", &request.gateway_id)?);
        require(caller, Action::RunGateway)?;
        self.ledger.require_leader()?;
        *self.attached.lock().entry(gateway.clone()).or_default() += 1;
        Ok(Attachment { open_calls: Arc::clone(self), gateway })
    }

    /// Returns once a gateway has let go of an attachment.
    pub async fn gateway_detached(&self) {
        self.detached.notified().await;
    }

    /// Appends `call.abandoned` for each call whose gateway has gone, or whose deadline has passed.
    pub async fn abandon_lost(&self) -> Result<(), Error> {
        let running = Filter::default().and(Field::Status, Status::Running.as_str());
        let open =
            self.view.query(move |rows| Selection::with_hidden(rows, &running)?.rows().collect());
        let open: Vec<Row> = open.await?;
        let now_us = time::now_us();
        let mut pending = Vec::new();
        for row in open {
            let Some(cause) = self.cause_to_abandon(&row, now_us) else { continue };
            let event = NewEvent {
                expected_seq: self
                    .ledger
                    .reader()
                    .stream(&call::stream(&row.id), row.updated_seq, usize::MAX)?
                    .pop(),
                ..new_event(&call::stream(&row.id), &CallAbandoned { cause })
            };
            // An outcome may have come since the query.
            if event.expected_seq == Some(row.updated_seq)
                || row_at(self.ledger.reader(), &row.id, self.ledger.reader().head())?
                    .is_some_and(|row| row.status == Status::Running)
            {
                pending.push(self.ledger.submit(Principal::NODE, vec![event]).await?);
            }
        }
        unless_overtaken(pending).await
    }

    fn cause_to_abandon(&self, row: &Row, now_us: i64) -> Option<AbandonCause> {
        if row.gateway.as_ref().is_some_and(|gateway| !self.attached.lock().contains_key(gateway)) {
            return Some(AbandonCause::GatewayLost);
        }
        let deadline_us =
            row.deadline_us.unwrap_or(row.occurred_us.saturating_add(DEFAULT_DEADLINE_US));
        (now_us > deadline_us).then_some(AbandonCause::Deadline)
    }
}
