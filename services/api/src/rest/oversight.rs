//! Held calls, and pinned tools.

use deedlog_proto::*;
use utoipa_axum::routes;

use super::extract::{Body, Node, Path, Query};
use super::{Answer, Reason, Routes, data};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_approvals))
        .routes(routes!(approve_call))
        .routes(routes!(deny_call))
        .routes(routes!(list_tools))
        .routes(routes!(diff_tools))
        .routes(routes!(approve_tools))
}

/// The calls that are held, oldest first
#[utoipa::path(get, path = "/approvals", tag = "approvals", params(ListApprovalsRequest),
    responses((status = OK, body = ListApprovalsResponse)))]
async fn list_approvals(Node(node): Node, Query(request): Query<ListApprovalsRequest>) -> Answer {
    data(node.list_approvals(request).await?)
}

/// Approves a held call, which runs when its caller repeats it. Nobody answers for their own
#[utoipa::path(post, path = "/approvals/{id}/approve", tag = "approvals", params(("id" = String, Path)),
    request_body = Reason, responses((status = OK, body = Approval)))]
async fn approve_call(node: Node, Path(id): Path<String>, Body(why): Body<Reason>) -> Answer {
    answer(node, id, true, why).await
}

/// Denies a held call
#[utoipa::path(post, path = "/approvals/{id}/deny", tag = "approvals", params(("id" = String, Path)),
    request_body = Reason, responses((status = OK, body = Approval)))]
async fn deny_call(node: Node, Path(id): Path<String>, Body(why): Body<Reason>) -> Answer {
    answer(node, id, false, why).await
}

async fn answer(Node(node): Node, id: String, approve: bool, Reason { reason }: Reason) -> Answer {
    data(
        node.answer_approval(AnswerApprovalRequest { id, approve, reason, elicited: false })
            .await?,
    )
}

/// The tools that were pinned
#[utoipa::path(get, path = "/tools", tag = "tools", params(ListToolsRequest),
    responses((status = OK, body = ListToolsResponse)))]
async fn list_tools(Node(node): Node, Query(request): Query<ListToolsRequest>) -> Answer {
    data(node.list_tools(request).await?)
}

/// Each change of a tool that waits for a person
#[utoipa::path(get, path = "/tools/diff", tag = "tools", params(DiffToolsRequest),
    responses((status = OK, body = DiffToolsResponse)))]
async fn diff_tools(Node(node): Node, Query(request): Query<DiffToolsRequest>) -> Answer {
    data(node.diff_tools(request).await?)
}

/// Pins changed tools as they now are
#[utoipa::path(post, path = "/tools/approve", tag = "tools", request_body = ApproveToolsRequest,
    responses((status = OK, body = ListToolsResponse)))]
async fn approve_tools(Node(node): Node, Body(request): Body<ApproveToolsRequest>) -> Answer {
    data(node.approve_tools(request).await?)
}
