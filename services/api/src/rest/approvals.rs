//! Answering held calls.

use deedlog_proto::*;
use utoipa_axum::routes;

use super::adapter::Routes;
use super::envelope::{Answer, data};
use super::extract::{Body, PathId, Reason, Session};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(approve_call))
        .routes(routes!(deny_call))
        .routes(routes!(withdraw_approval))
}

/// Approves a held call, which runs when its caller repeats it. Nobody approves their own
#[utoipa::path(post, path = "/approvals/{id}/approve", tag = "approvals", params(("id" = String, Path)),
    request_body = Reason, responses((status = OK, body = Approval)))]
async fn approve_call(session: Session, PathId(id): PathId, Body(why): Body<Reason>) -> Answer {
    answer(session, AnswerApprovalRequest { approve: true, ..denial(id, why) }).await
}

/// Denies a held call
#[utoipa::path(post, path = "/approvals/{id}/deny", tag = "approvals", params(("id" = String, Path)),
    request_body = Reason, responses((status = OK, body = Approval)))]
async fn deny_call(session: Session, PathId(id): PathId, Body(why): Body<Reason>) -> Answer {
    answer(session, denial(id, why)).await
}

/// Denies a call that was approved, and has not run
#[utoipa::path(post, path = "/approvals/{id}/withdraw", tag = "approvals", params(("id" = String, Path)),
    request_body = Reason, responses((status = OK, body = Approval)))]
async fn withdraw_approval(
    session: Session,
    PathId(id): PathId,
    Body(why): Body<Reason>,
) -> Answer {
    answer(session, AnswerApprovalRequest { withdraw: true, ..denial(id, why) }).await
}

fn denial(id: String, Reason { reason }: Reason) -> AnswerApprovalRequest {
    AnswerApprovalRequest { id, reason, ..AnswerApprovalRequest::default() }
}

async fn answer(Session { backend, sender }: Session, request: AnswerApprovalRequest) -> Answer {
    data(backend.node.approvals.answer(&sender.caller, request).await?)
}
