//! Which call an idempotency key stands for. The key names the call's stream, so the ledger itself
//! admits one such call. Each attempt that never ran moves the key on to the next stream.

use std::sync::Arc;

use deedlog_activity::view::{Row, Status, row_at};
use deedlog_command::{Blocking, Caller, Error, as_id, require_gateway};
use deedlog_events::call::DecisionContent;
use deedlog_events::content_of;
use deedlog_proto::{FindKeyedCallRequest, FindKeyedCallResponse};
use deedlog_store::Detail;

use crate::Sealing;

impl Sealing {
    /// `fingerprint` covers the tool and its unmasked arguments.
    pub async fn find_keyed_call(
        self: &Arc<Self>,
        caller: &Caller,
        request: FindKeyedCallRequest,
    ) -> Result<FindKeyedCallResponse, Error> {
        require_gateway(caller)?;
        let FindKeyedCallRequest { key_parts, fingerprint } = request;
        let actor = caller.name.clone();
        self.blocking(move |this| {
            let (call_id, first) = match this.call_with_unkeyed_id(&actor, &key_parts)? {
                Some(first) => (first.id.clone(), Some(first)),
                None => this.latest_attempt(&actor, &key_parts)?,
            };
            let call_digest = this.ledger.keyed_digest(["call", &call_id, &fingerprint])?;
            let decision =
                first.as_ref().map(|row| this.ledger.reader().get(row.seq, Detail::Content));
            let recorded = decision.transpose()?.and_then(|it| content_of::<DecisionContent>(&it));
            let is_same_call = recorded.and_then(|it| it.call_digest).map(|it| it == call_digest);
            Ok(FindKeyedCallResponse {
                call_id,
                status: first.map(|row| row.status.to_string()),
                is_same_call,
                call_digest,
            })
        })
        .await
    }

    /// The attempt that used the key, or else the id of the next one.
    fn latest_attempt(
        &self,
        actor: &str,
        parts: &[String],
    ) -> Result<(String, Option<Row>), Error> {
        let id_of = |attempt: u64| {
            let attempt = attempt.to_string();
            let whose = ["call id", actor, &attempt];
            self.ledger.keyed_id(whose.into_iter().chain(parts.iter().map(String::as_str)))
        };
        // Attempts are numbered from 1 with no gaps, so the last is found by doubling and halving.
        let mut last: Option<Row> = None;
        let mut made = 0;
        let mut stride = 1;
        while stride > 0 {
            match row_at(self.ledger.reader(), &id_of(made + stride)?, self.ledger.reader().head())?
            {
                Some(row) => {
                    last = Some(row);
                    made += stride;
                    stride *= 2;
                }
                None => stride /= 2,
            }
        }
        Ok(match last.filter(uses_its_key) {
            Some(row) => (row.id.clone(), Some(row)),
            None => (id_of(made + 1)?, None),
        })
    }

    /// A ledger may hold calls whose ids are plain hashes of their keys. Those must not run again.
    fn call_with_unkeyed_id(&self, actor: &str, parts: &[String]) -> Result<Option<Row>, Error> {
        let mut refused: Option<String> = None;
        loop {
            let mut hasher = blake3::Hasher::new();
            for part in parts.iter().chain(&refused) {
                hasher.update(&(part.len() as u64).to_le_bytes()).update(part.as_bytes());
            }
            let row = row_at(
                self.ledger.reader(),
                &as_id(hasher.finalize()),
                self.ledger.reader().head(),
            )?;
            match row.filter(|row| row.actor == actor) {
                Some(row) if !uses_its_key(&row) => refused = Some(row.id),
                found => return Ok(found),
            }
        }
    }
}

fn uses_its_key(row: &Row) -> bool {
    row.status != Status::Blocked && !row.never_sent
}
