//! Checkpoints, proofs and receipts.

use std::sync::Arc;

use axum::Extension;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State};
use axum::response::IntoResponse;
use base64::prelude::*;
use deedlog_proto::*;
use serde::Deserialize;
use serde_json::json;

use super::{Answer, data};
use crate::Shared;
use crate::auth::Access;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Inclusion {
    seq: u64,
    size: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Consistency {
    old_size: u64,
    size: Option<u64>,
}

pub(super) async fn checkpoint(
    State(shared): State<Arc<Shared>>,
    Extension(access): Extension<Access>,
) -> Answer {
    let signed = shared.client_for(&access.principal).checkpoint(GetCheckpointRequest {}).await?;
    data(
        json!({ "checkpoint": signed.note, "size": signed.size, "verifier_key": signed.verifier_key }),
    )
}

pub(super) async fn inclusion(
    State(shared): State<Arc<Shared>>,
    Extension(access): Extension<Access>,
    query: Result<Query<Inclusion>, QueryRejection>,
) -> Answer {
    let Query(Inclusion { seq, size }) = query?;
    proof(
        &shared
            .client_for(&access.principal)
            .inclusion_proof(GetInclusionProofRequest { seq, size })
            .await?,
    )
}

pub(super) async fn consistency(
    State(shared): State<Arc<Shared>>,
    Extension(access): Extension<Access>,
    query: Result<Query<Consistency>, QueryRejection>,
) -> Answer {
    let Query(Consistency { old_size, size }) = query?;
    proof(
        &shared
            .client_for(&access.principal)
            .consistency_proof(GetConsistencyProofRequest { old_size, size })
            .await?,
    )
}

pub(super) async fn receipt(
    State(shared): State<Arc<Shared>>,
    Extension(access): Extension<Access>,
    Path(seq): Path<u64>,
) -> Answer {
    Ok(shared
        .client_for(&access.principal)
        .receipt(GetReceiptRequest { seq })
        .await?
        .receipt
        .into_response())
}

fn proof(proof: &Proof) -> Answer {
    data(
        json!({ "size": proof.size, "hashes": proof.hashes.iter().map(|hash| BASE64_STANDARD.encode(hash)).collect::<Vec<_>>() }),
    )
}
