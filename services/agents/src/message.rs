//! A call as its message tells of it, checked and cut to size.

use std::time::Duration;

use deedlog_command::{Error, given};
use deedlog_events::call::Outcome;
use deedlog_events::origin::{Origin, Source, Subagent};
use deedlog_events::{Id, MAX_NAME_BYTES};
use deedlog_gateway::{AgentTool, HookedOutcome, arguments_fingerprint};
use deedlog_policy::cut;
use deedlog_policy::secrets::Masker;
use deedlog_proto::{AgentCall, AgentOutcome};
use serde_json::Value;

use crate::session::{MAX_PATH_BYTES, Session};

/// In one request.
pub(crate) const MAX_ITEMS: usize = 5000;
const MAX_ERROR_BYTES: usize = 16 * 1024;

pub(crate) struct ToldCall {
    /// What its id begins with.
    pub(crate) key: String,
    /// The client's, where it has one.
    pub(crate) client_id: Option<String>,
    pub(crate) tool: AgentTool,
    pub(crate) origin: Origin,
    pub(crate) details: Option<Value>,
    pub(crate) outcome: Option<HookedOutcome>,
    pub(crate) occurred_us: i64,
    pub(crate) occurrence: u32,
}

impl ToldCall {
    pub(crate) fn new(session: &Session, call: AgentCall, source: Source) -> Result<Self, Error> {
        let masker = session.gateway.masker();
        let name =
            name(masker, &call.tool).ok_or_else(|| Error::Invalid("tool is required".into()))?;
        let mut arguments = json("arguments_json", &call.arguments_json)?.unwrap_or_default();
        let is_cut = cut::to_limit(&mut arguments) || call.is_cut;
        let folder =
            given(&call.folder).filter(|it| it.len() <= MAX_PATH_BYTES).unwrap_or(&session.folder);
        let tool = AgentTool {
            client: session.client,
            mcp_server: self::name(masker, &call.server),
            name,
            arguments,
            folder: folder.to_owned(),
        };
        let key = match given(&call.id) {
            Some(id) => session.key(["call", id])?,
            None => session.key([
                "alike",
                tool.server(),
                &tool.name,
                &arguments_fingerprint(&tool.arguments),
            ])?,
        };
        let subagent = call
            .subagent
            .and_then(|it| Some(Subagent { id: Id::lossy(&it.id)?, name: Id::lossy(&it.name) }));
        let mut details = json("details_json", &call.details_json)?;
        details.as_mut().map(cut::to_limit);
        Ok(Self {
            key,
            client_id: given(&call.id).map(str::to_owned),
            tool,
            origin: Origin { subagent, is_cut, ..Origin::new(source, Some(session.client)) },
            details,
            outcome: call.outcome.map(outcome).transpose()?,
            occurred_us: call.occurred_at,
            occurrence: call.occurrence,
        })
    }

    /// Equal for two hooks that tell of one call.
    pub(crate) fn digest(&self, session: &Session) -> Result<String, Error> {
        let arguments = arguments_fingerprint(&self.tool.arguments);
        session.ledger.keyed_digest([
            "hook",
            &self.key,
            self.tool.server(),
            &self.tool.name,
            &arguments,
        ])
    }
}

/// A name as it may be kept for ever. None for one that is empty.
pub(crate) fn name(masker: &Masker, text: &str) -> Option<String> {
    let masked = masker.text(&text[..text.floor_char_boundary(MAX_PATH_BYTES)]);
    given(&masked[..masked.floor_char_boundary(MAX_NAME_BYTES)]).map(str::to_owned)
}

pub(crate) fn check_count(items: usize) -> Result<(), Error> {
    if items > MAX_ITEMS {
        return Err(Error::Invalid(format!(
            "a request holds at most {MAX_ITEMS} calls, prompts or pauses"
        )));
    }
    Ok(())
}

fn outcome(told: AgentOutcome) -> Result<HookedOutcome, Error> {
    let mut response = json("response_json", &told.response_json)?;
    response.as_mut().map(cut::to_limit);
    let error = &told.error[..told.error.floor_char_boundary(MAX_ERROR_BYTES)];
    Ok(HookedOutcome {
        status: Error::parse::<Outcome>("status", &told.status)?,
        response,
        error: given(error).map(str::to_owned),
        took: told.duration_ms.map(Duration::from_millis),
        never_ran: told.never_ran,
    })
}

fn json(field: &str, text: &str) -> Result<Option<Value>, Error> {
    Error::parse_optional(&format!("{field}:"), given(text))
}
