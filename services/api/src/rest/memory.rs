//! Reading memory.

use deedlog_proto::*;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::adapter::Routes;
use super::envelope::{Answer, data};
use super::extract::{PathId, Query, Session};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_memories)).routes(routes!(show_memory))
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
struct Listing {
    /// A status, or pending for the review queue, which is oldest first. Default: any, newest first.
    status: String,
    /// Default 20.
    #[param(minimum = 1, maximum = 200)]
    limit: Option<u32>,
    /// A seq, or a time.
    as_of: String,
    /// The next_cursor of the page before.
    cursor: Option<u64>,
    /// Lists the active memories that bear on this, the best first.
    query: String,
}

/// A page of memories, or of the review queue
#[utoipa::path(get, path = "/memory", tag = "memory", params(Listing),
    responses((status = OK, body = ListMemoriesResponse)))]
async fn list_memories(
    Session { backend, sender }: Session,
    Query(listing): Query<Listing>,
) -> Answer {
    let Listing { status, limit, as_of, cursor, query } = listing;
    let request = ListMemoriesRequest { identity: None, status, limit, as_of, cursor, query };
    data(backend.node.memory.list(&sender.caller, request).await?)
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
struct When {
    /// A seq, or a time.
    as_of: String,
}

/// A memory with its revisions, events and provenance
#[utoipa::path(get, path = "/memory/{id}", tag = "memory", params(("id" = String, Path), When),
    responses((status = OK, body = AuditMemoryResponse)))]
async fn show_memory(
    Session { backend, sender }: Session,
    PathId(memory_id): PathId,
    Query(When { as_of }): Query<When>,
) -> Answer {
    data(
        backend
            .node
            .memory
            .audit(&sender.caller, AuditMemoryRequest { identity: None, memory_id, as_of })
            .await?,
    )
}
