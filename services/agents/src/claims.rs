//! The MCP calls that hooks have let through, any of which may now reach a gateway of this ledger.

use std::collections::VecDeque;

use deedlog_activity::view::RowType;
use deedlog_command::{Caller, Error, given, new_event, require_gateway};
use deedlog_events::origin::Subagent;
use deedlog_events::session::CallClaimed;
use deedlog_events::{Id, call};
use deedlog_gateway::arguments_fingerprint;
use deedlog_proto::{AgentSession, AgentSubagent, ClaimCallRequest, ClaimCallResponse};
use deedlog_store::NewEvent;
use parking_lot::Mutex;

use crate::Agents;
use crate::message::ToldCall;
use crate::session::{Session, key_of};

const MOST_KEPT: usize = 4096;

/// It is kept in memory, since its fingerprints are not keyed. A call that is forgotten is two rows.
#[derive(Default)]
pub(crate) struct Claimable(Mutex<VecDeque<Offer>>);

struct Offer {
    id: Id,
    session: Session,
    client_id: Option<String>,
    tool: String,
    fingerprint: String,
    subagent: Option<Subagent>,
}

impl Claimable {
    pub(crate) fn offer(&self, session: &Session, id: Id, call: &ToldCall) {
        if call.tool.mcp_server.is_none() {
            return;
        }
        let offer = Offer {
            id,
            session: session.clone(),
            client_id: call.client_id.clone(),
            tool: letters(&call.tool.name),
            fingerprint: arguments_fingerprint(&call.tool.arguments),
            subagent: call.origin.subagent.clone(),
        };
        let mut offers = self.0.lock();
        if offers.len() >= MOST_KEPT {
            offers.pop_front();
        }
        offers.push_back(offer);
    }

    pub(crate) fn withdraw(&self, id: &Id) {
        self.0.lock().retain(|offer| offer.id != *id);
    }

    /// Nobody can guess a client's id of a call. Without one, the hook and the gateway must have one caller.
    fn take(&self, caller: &Caller, request: &ClaimCallRequest) -> Option<Offer> {
        let tool = letters(&request.tool);
        let may_be = |offer: &Offer| {
            offer.tool.ends_with(&tool)
                && offer.session.principal.grant.team() == caller.grant.team()
        };
        let has_its_id = |offer: &Offer| {
            offer.client_id.is_some()
                && offer.client_id.as_deref() == given(&request.client_call_id)
        };
        let looks_alike = |offer: &Offer| {
            let hook = &offer.session.principal;
            let is_one_caller =
                hook.name == caller.name || hook.is_local_agent() && caller.is_local_agent();
            is_one_caller && offer.fingerprint == request.fingerprint
        };
        let mut offers = self.0.lock();
        let by_id = offers.iter().position(|offer| may_be(offer) && has_its_id(offer));
        let at = by_id
            .or_else(|| offers.iter().position(|offer| may_be(offer) && looks_alike(offer)))?;
        offers.remove(at)
    }
}

impl Agents {
    pub async fn claim(
        &self,
        caller: &Caller,
        request: ClaimCallRequest,
    ) -> Result<ClaimCallResponse, Error> {
        require_gateway(caller)?;
        let Some(Offer { id, session, subagent, .. }) = self.claimable.take(caller, &request)
        else {
            return Ok(ClaimCallResponse::default());
        };
        let _pairing = self.lock(key_of(id.as_str())).await;
        let attempt = session.attempt(id.as_str())?.filter(|attempt| attempt.is_running());
        let Some((run, row)) = attempt.and_then(|attempt| Some((attempt.row.run()?, attempt.row)))
        else {
            return Ok(ClaimCallResponse::default());
        };
        let counted_as = row.class.filter(|_| row.row_type == RowType::ToolCall);
        let claimed = new_event(
            &call::stream(&row.id),
            &CallClaimed { run_id: run.id, team: run.team, counted_as },
        );
        let claimed = NewEvent { expected_seq: Some(row.updated_seq), ..claimed };
        session.ledger.append_one(&row.actor, claimed).await?;
        let text = |id: Option<Id>| id.map(String::from).unwrap_or_default();
        Ok(ClaimCallResponse {
            call_id: Some(row.id),
            session: Some(AgentSession {
                client: session.client.to_string(),
                id: session.run.into(),
                project: text(session.project),
                ..AgentSession::default()
            }),
            subagent: subagent.map(|it| AgentSubagent { id: it.id.into(), name: text(it.name) }),
        })
    }
}

/// Clients replace the characters of a tool's name that their models do not take.
fn letters(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).collect()
}
