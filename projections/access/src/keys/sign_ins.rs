//! Requests that were refused for their key or token.

use std::net::IpAddr;

use deedlog_command::{Caller, Error, new_event, require};
use deedlog_events::encode_content;
use deedlog_events::identity::SignInsFailed;
use deedlog_policy::access::Action;
use deedlog_proto::{RecordFailedSignInsRequest, RecordFailedSignInsResponse};
use deedlog_store::NewEvent;
use serde::Serialize;

use super::Keys;

/// An address can name a person, so it is content.
#[derive(Serialize)]
struct Source {
    from: IpAddr,
}

impl Keys {
    /// The caller is whoever refused them, and keeps the rate of these entries bounded.
    pub async fn record_failed_sign_ins(
        &self,
        caller: &Caller,
        request: RecordFailedSignInsRequest,
    ) -> Result<RecordFailedSignInsResponse, Error> {
        let failed = SignInsFailed {
            reason: Error::parse("reason", &request.reason)?,
            name: Error::parse_optional("name", request.name.as_deref())?,
            count: request.count,
        };
        let from = Error::parse_optional("from", request.from.as_deref())?;
        require(caller, Action::RunGateway)?;
        let content = from.map(|from| encode_content(&Source { from }));
        let event = NewEvent { content, ..new_event(SignInsFailed::STREAM, &failed) };
        self.ledger.append_one(&caller.name, event).await?;
        Ok(RecordFailedSignInsResponse {})
    }
}
