//! Answering held calls.

use deedlog_proto::*;
use utoipa_axum::routes;

use super::adapter::Routes;
use super::envelope::{Answer, data};
use super::extract::{Body, Path, Reason, Session};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(approve_call)).routes(routes!(deny_call))
}

/// Approves a held call, which runs when its caller repeats it. Nobody answers for their own
#[utoipa::path(post, path = "/approvals/{id}/approve", tag = "approvals", params(("id" = String, Path)),
    request_body = Reason, responses((status = OK, body = Approval)))]
async fn approve_call(session: Session, Path(id): Path<String>, Body(why): Body<Reason>) -> Answer {
    answer(session, id, true, why).await
}

/// Denies a held call
#[utoipa::path(post, path = "/approvals/{id}/deny", tag = "approvals", params(("id" = String, Path)),
    request_body = Reason, responses((status = OK, body = Approval)))]
async fn deny_call(session: Session, Path(id): Path<String>, Body(why): Body<Reason>) -> Answer {
    answer(session, id, false, why).await
}

async fn answer(
    Session { backend, sender }: Session,
    id: String,
    approve: bool,
    Reason { reason }: Reason,
) -> Answer {
    data(
        backend
            .node
            .approvals
            .answer(&sender.caller, AnswerApprovalRequest { id, approve, reason, elicited: false })
            .await?,
    )
}
