//! What the ledger's secret is used for: wrapping each call's keys, and digests that confirm no guess.
//! The secret stays here. A gateway gets only what belongs to the call that it is making.

mod idempotency;

use std::sync::Arc;

use deedlog_activity::view::row_at;
use deedlog_audit::erasure::lookup;
use deedlog_command::{Blocking, Caller, Error, SharedLedger, require_gateway};
use deedlog_events::call::OutcomeContent;
use deedlog_events::{Id, content_of};
use deedlog_proto::{GetResultKeyRequest, GetResultKeyResponse, WrapKeyRequest, WrapKeyResponse};
use deedlog_seal::Key;
use deedlog_store::Detail;

pub struct Sealing {
    ledger: SharedLedger,
}

impl Sealing {
    pub fn new(ledger: SharedLedger) -> Arc<Self> {
        Arc::new(Self { ledger })
    }

    /// Wraps a key so that it opens only as part of this call.
    pub async fn wrap_key(
        &self,
        caller: &Caller,
        request: WrapKeyRequest,
    ) -> Result<WrapKeyResponse, Error> {
        require_gateway(caller)?;
        let call_id: Id = Error::parse("call_id", &request.call_id)?;
        let bytes = request.key[..].try_into();
        let key =
            Key::from_bytes(bytes.map_err(|_| Error::Invalid("key must be 32 bytes".into()))?);
        let wrapped = self.ledger.wrapping_key(call_id.as_str())?.wrap(&key);
        Ok(WrapKeyResponse { wrapped: wrapped.0 })
    }

    /// The key of the stored result of one of the caller's calls, if its outcome names one.
    pub async fn result_key(
        self: &Arc<Self>,
        caller: &Caller,
        request: GetResultKeyRequest,
    ) -> Result<GetResultKeyResponse, Error> {
        require_gateway(caller)?;
        let call_id: Id = Error::parse("call_id", &request.call_id)?;
        let caller = caller.name.clone();
        self.blocking(move |this| {
            let not_kept = || Error::NotFound("no result is kept for this call".into());
            let row = row_at(this.ledger.reader(), call_id.as_str(), this.ledger.reader().head())?;
            let row = row.filter(|row| row.actor == caller).ok_or_else(not_kept)?;
            let outcome_seq = row.outcome_seq.ok_or_else(not_kept)?;
            let erasures = lookup::erasures_after(this.ledger.reader(), outcome_seq)?;
            if lookup::is_result_erased(this.ledger.reader(), call_id.as_str(), &erasures)? {
                return Err(not_kept());
            }
            let outcome = this.ledger.reader().get(outcome_seq, Detail::Content)?;
            let content: OutcomeContent = content_of(&outcome).ok_or_else(not_kept)?;
            let wrapping_key = this.ledger.wrapping_key(call_id.as_str())?;
            let key = content.result_key.map(|wrapped| wrapping_key.open_key(&wrapped));
            let key = key.transpose().map_err(|_| not_kept())?;
            Ok(GetResultKeyResponse {
                key: key.map(|key| key.as_bytes().to_vec().into()).unwrap_or_default(),
            })
        })
        .await
    }
}
