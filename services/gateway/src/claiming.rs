//! Joins an MCP call to the hook that saw it first, so that it is one row, in its conversation's run.

use std::time::Duration;

use deedlog_client::proto::{ClaimCallRequest, ClaimCallResponse};
use deedlog_events::Id;
use deedlog_events::origin::{Origin, Source, Subagent};
use serde_json::Value;
use tokio::time::timeout;

use crate::message::JsonObject;
use crate::request::fingerprint;
use crate::{Caller, Gateway};

/// Where Claude Code and Codex put their id of a call, in its `_meta`.
const CALL_ID_KEYS: [&str; 2] = ["claudecode/toolUseId", "callId"];
/// A call that cannot be joined in this time goes on by itself.
const PATIENCE: Duration = Duration::from_secs(2);

/// Equal for the arguments that a hook saw, and for those that the gateway then gets.
pub fn arguments_fingerprint(arguments: &Value) -> String {
    let mut arguments = arguments.clone();
    // Gemini CLI adds it to every tool, and keeps it from the server.
    arguments.as_object_mut().map(|members| members.shift_remove("wait_for_previous"));
    fingerprint(arguments)
}

impl Gateway {
    /// The caller as it makes this call. None where no hook has recorded the call.
    pub(crate) async fn claim_from_hook(
        &self,
        caller: &Caller,
        name: &str,
        arguments: &JsonObject,
        meta: &JsonObject,
    ) -> Option<Caller> {
        let id = CALL_ID_KEYS.iter().find_map(|key| meta.get(*key)?.as_str());
        // Asking costs a request, which only those pay who may have hooks.
        if id.is_none()
            && !caller.is_coding_agent
            && !self.data_dir.join(deedlog_config::HOOK_FILES).exists()
        {
            return None;
        }
        let request = ClaimCallRequest {
            tool: name.to_owned(),
            fingerprint: arguments_fingerprint(&arguments.clone().into()),
            client_call_id: id.unwrap_or_default().to_owned(),
        };
        let claimed = timeout(PATIENCE, caller.node.claim_call(request)).await.ok()?.ok()?;
        let ClaimCallResponse { call_id, session, subagent } = claimed;
        let session = session?;
        let origin = Origin {
            hook_call: Some(call_id?.parse().ok()?),
            subagent: subagent.and_then(|it| {
                Some(Subagent { id: Id::lossy(&it.id)?, name: Id::lossy(&it.name) })
            }),
            ..Origin::new(Source::Gateway, session.client.parse().ok())
        };
        let joined = caller.clone().in_project(session.project.parse().ok());
        Some(joined.in_conversation(session.id.parse().ok()?, origin))
    }
}
