//! `checkpoint` and `verifier-key`: what an auditor keeps somewhere else.

use deedlog_client::proto::GetCheckpointRequest;
use serde_json::json;

use crate::context::Context;
use crate::exit::Outcome;
use crate::output;

pub(crate) async fn checkpoint(context: &Context) -> Outcome {
    let signed = context.client()?.checkpoint(GetCheckpointRequest {}).await?;
    let shown = json!({ "checkpoint": signed.note, "size": signed.size, "verifier_key": signed.verifier_key });
    context.format.print(&shown, |_| output::line(signed.note.trim_end()))
}

pub(crate) async fn verifier_key(context: &Context) -> Outcome {
    let key = context.client()?.checkpoint(GetCheckpointRequest {}).await?.verifier_key;
    context.format.print(&json!({ "verifier_key": key }), |_| output::line(&key))
}
