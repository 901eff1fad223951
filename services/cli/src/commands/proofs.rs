//! `checkpoint`, `verifier-key`, `receipt` and `signing-key`: what an auditor keeps somewhere else.

use deedlog_client::proto::{
    GetCheckpointRequest, GetReceiptRequest, RotateSigningKeyRequest, StatusRequest,
};
use serde_json::json;

use crate::context::Context;
use crate::exit::Outcome;
use crate::output;

#[derive(clap::Subcommand)]
pub(crate) enum SigningKey {
    /// Sign from now on with a new key, which the old one vouches for
    Rotate,
}

pub(crate) async fn rotate(context: &Context) -> Outcome {
    let client = context.client()?;
    let key = client.rotate_signing_key(RotateSigningKeyRequest {}).await?.verifier_key;
    if client.status(StatusRequest {}).await.is_ok_and(|status| status.cluster.is_some()) {
        output::note("No follower can take over until it has a copy of the new key's file.");
    }
    context.format.print(&json!({ "verifier_key": key }), |_| {
        output::note(
            "Histories still verify with the old key. New receipts, and witnesses, need this one:",
        );
        output::line(&key)
    })
}

pub(crate) async fn receipt(seq: u64, context: &Context) -> Outcome {
    let receipt = context.client()?.receipt(GetReceiptRequest { seq }).await?.receipt;
    output::note(deedlog_verify::NO_COMPLETENESS);
    context
        .format
        .print(&json!({ "seq": seq, "receipt": receipt }), |_| output::line(receipt.trim_end()))
}

pub(crate) async fn checkpoint(context: &Context) -> Outcome {
    let signed = context.client()?.checkpoint(GetCheckpointRequest {}).await?;
    let shown = json!({ "checkpoint": signed.note, "size": signed.size, "verifier_key": signed.verifier_key });
    context.format.print(&shown, |_| output::line(signed.note.trim_end()))
}

pub(crate) async fn verifier_key(context: &Context) -> Outcome {
    let key = context.client()?.checkpoint(GetCheckpointRequest {}).await?.verifier_key;
    context.format.print(&json!({ "verifier_key": key }), |_| output::line(&key))
}
