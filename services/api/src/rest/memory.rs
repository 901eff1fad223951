//! Memory. A rejection by policy is an ordinary answer, and not an error.

use deedlog_proto::*;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::extract::{Body, Node, Path, Query};
use super::{Answer, Routes, data};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_memories, commit_memory))
        .routes(routes!(search_memory))
        .routes(routes!(ingest_output))
        .routes(routes!(confirm_memory))
        .routes(routes!(correct_memory))
        .routes(routes!(undo_memory))
        .routes(routes!(forget_memory))
        .routes(routes!(show_memory))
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
}

/// A page of memories, or of the review queue
#[utoipa::path(get, path = "/memory", tag = "memory", params(Listing),
    responses((status = OK, body = ListMemoriesResponse)))]
async fn list_memories(Node(node): Node, Query(listing): Query<Listing>) -> Answer {
    let Listing { status, limit, as_of, cursor } = listing;
    let request = ListMemoriesRequest { identity: None, status, limit, as_of, cursor };
    data(node.list_memories(request).await?)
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
    Node(node): Node,
    Path(memory_id): Path<String>,
    Query(When { as_of }): Query<When>,
) -> Answer {
    data(node.audit_memory(AuditMemoryRequest { identity: None, memory_id, as_of }).await?)
}

/// Routes whose body is the request itself.
macro_rules! commands {
    ($(#[$doc:meta] $route:literal $name:ident = $method:ident($request:ident) -> $response:ident;)*) => {$(
        #[$doc]
        #[utoipa::path(post, path = $route, tag = "memory", request_body = $request,
            responses((status = OK, body = $response)))]
        async fn $name(Node(node): Node, Body(request): Body<$request>) -> Answer {
            data(node.$method(request).await?)
        }
    )*};
}

commands! {
    /// Offers a memory to the commit policy
    "/memory" commit_memory = commit_memory(CommitMemoryRequest) -> MemoryDecision;
    /// Active memories, ranked for a query. What is handed out is recorded
    "/memory/search" search_memory = context_pack(ContextPackRequest) -> ContextPackResponse;
    /// Keeps an output as a source, and draws candidates from it
    "/memory/ingest" ingest_output = ingest(IngestRequest) -> IngestResponse;
    /// Confirms, edits or rejects a memory that waits
    "/memory/confirm" confirm_memory = confirm_memory(ConfirmMemoryRequest) -> MemoryDecision;
    /// Replaces a memory's text
    "/memory/correct" correct_memory = correct_memory(CorrectMemoryRequest) -> MemoryDecision;
    /// Reverts a change, as a new revision
    "/memory/undo" undo_memory = undo_memory(UndoMemoryRequest) -> MemoryDecision;
    /// Hides a memory from every agent
    "/memory/forget" forget_memory = forget_memory(ForgetMemoryRequest) -> MemoryDecision;
}
