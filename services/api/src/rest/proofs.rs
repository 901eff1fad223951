//! Checkpoints, proofs and receipts.

use axum::response::IntoResponse;
use base64::prelude::*;
use deedlog_proto::*;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::adapter::Routes;
use super::envelope::{Answer, data};
use super::extract::{Path, Query, Session};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_checkpoint))
        .routes(routes!(prove_inclusion))
        .routes(routes!(prove_consistency))
        .routes(routes!(get_receipt))
}

#[derive(Serialize, ToSchema)]
struct Checkpoint {
    /// A C2SP tlog-checkpoint in a signed note.
    checkpoint: String,
    size: u64,
    verifier_key: String,
}

/// A fresh checkpoint, and the key that checks it
#[utoipa::path(get, path = "/checkpoint", tag = "evidence",
    responses((status = OK, body = Checkpoint)))]
async fn get_checkpoint(Session { backend, sender }: Session) -> Answer {
    let GetCheckpointResponse { note, size, verifier_key } =
        backend.node.proofs.checkpoint(&sender.caller, GetCheckpointRequest {}).await?;
    data(Checkpoint { checkpoint: note, size, verifier_key })
}

/// As in RFC 6962.
#[derive(Serialize, ToSchema)]
struct TreeProof {
    size: u64,
    /// In base64.
    hashes: Vec<String>,
}

impl From<Proof> for TreeProof {
    fn from(Proof { size, hashes }: Proof) -> Self {
        Self { size, hashes: hashes.iter().map(|hash| BASE64_STANDARD.encode(hash)).collect() }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Inclusion {
    seq: u64,
    /// Default: that of the latest checkpoint.
    size: Option<u64>,
}

/// That an entry is in the tree of a size
#[utoipa::path(get, path = "/proofs/inclusion", tag = "evidence", params(Inclusion),
    responses((status = OK, body = TreeProof)))]
async fn prove_inclusion(
    Session { backend, sender }: Session,
    Query(asked): Query<Inclusion>,
) -> Answer {
    let request = GetInclusionProofRequest { seq: asked.seq, size: asked.size };
    data(TreeProof::from(backend.node.proofs.inclusion(&sender.caller, request).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Consistency {
    old_size: u64,
    /// Default: that of the latest checkpoint.
    size: Option<u64>,
}

/// That the tree of a size extends that of an older one
#[utoipa::path(get, path = "/proofs/consistency", tag = "evidence", params(Consistency),
    responses((status = OK, body = TreeProof)))]
async fn prove_consistency(
    Session { backend, sender }: Session,
    Query(asked): Query<Consistency>,
) -> Answer {
    let request = GetConsistencyProofRequest { old_size: asked.old_size, size: asked.size };
    data(TreeProof::from(backend.node.proofs.consistency(&sender.caller, request).await?))
}

/// An entry's receipt, as a C2SP tlog-proof
#[utoipa::path(get, path = "/receipts/{seq}", tag = "evidence", params(("seq" = u64, Path)),
    responses((status = OK, body = String, content_type = "text/plain")))]
async fn get_receipt(Session { backend, sender }: Session, Path(seq): Path<u64>) -> Answer {
    Ok(backend
        .node
        .proofs
        .receipt(&sender.caller, GetReceiptRequest { seq })
        .await?
        .receipt
        .into_response())
}
