//! Erasure, and the holds that stop it.

use deedlog_proto::target::Of;
use deedlog_proto::*;
use futures::TryStreamExt;
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::adapter::Routes;
use super::envelope::{Answer, data};
use super::extract::{Body, Path, Reason, Session};
use super::streams;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(erase))
        .routes(routes!(watch_erase))
        .routes(routes!(add_hold))
        .routes(routes!(release_hold))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum ErasureTarget {
    /// Or a source's id.
    MemoryId(String),
    CallId(String),
    RunId(String),
    Seq(u64),
    /// For a hold only.
    All(bool),
}

impl From<ErasureTarget> for Option<Target> {
    fn from(target: ErasureTarget) -> Self {
        let of = match target {
            ErasureTarget::MemoryId(id) => Of::MemoryId(id),
            ErasureTarget::CallId(id) => Of::CallId(id),
            ErasureTarget::RunId(id) => Of::RunId(id),
            ErasureTarget::Seq(seq) => Of::Seq(seq),
            ErasureTarget::All(all) => Of::All(all),
        };
        Some(Target { of: Some(of) })
    }
}

#[derive(Deserialize, ToSchema)]
struct Erasure {
    target: Option<ErasureTarget>,
    /// In place of a target: every entry that has any of these texts as whole words.
    #[serde(default)]
    matching: Vec<String>,
    /// Whether a part of a word matches too.
    #[serde(default)]
    substring: bool,
    /// A dry run needs none.
    #[serde(default)]
    reason: String,
    /// Only says what would be erased.
    #[serde(default)]
    dry_run: bool,
    /// Whether to issue a certificate.
    #[serde(default)]
    certificate: bool,
}

impl From<Erasure> for EraseRequest {
    fn from(
        Erasure { target, matching, substring, reason, dry_run, certificate }: Erasure,
    ) -> Self {
        Self {
            target: target.and_then(Into::into),
            matching,
            substring,
            reason,
            dry_run,
            certificate,
        }
    }
}

/// Removes content for good. The chain still verifies
#[utoipa::path(post, path = "/erase", tag = "erasure", request_body = Erasure,
    responses((status = OK, body = EraseResponse)))]
async fn erase(Session { backend, sender }: Session, Body(erasure): Body<Erasure>) -> Answer {
    data(backend.node.erasure.erase(&sender.caller, erasure.into()).await?)
}

/// The same, as events `{"stage":…,"done":…,"total":…}`, of which the last has the `result`
#[utoipa::path(post, path = "/erase/progress", tag = "erasure", request_body = Erasure,
    responses((status = OK, body = String, content_type = "text/event-stream")))]
async fn watch_erase(Session { backend, sender }: Session, Body(erasure): Body<Erasure>) -> Answer {
    let steps = backend.node.erasure.erase_with_progress(&sender.caller, erasure.into()).await?;
    let steps = streams::items(backend.as_use(&sender, steps));
    Ok(streams::events(steps.map_ok(|step| streams::event(&step))))
}

#[derive(Deserialize, ToSchema)]
struct NewHold {
    target: ErasureTarget,
    reason: String,
}

/// Stops erasure and retention
#[utoipa::path(post, path = "/holds", tag = "erasure", request_body = NewHold,
    responses((status = OK, body = Hold)))]
async fn add_hold(
    Session { backend, sender }: Session,
    Body(NewHold { target, reason }): Body<NewHold>,
) -> Answer {
    data(
        backend
            .node
            .erasure
            .add_hold(&sender.caller, AddHoldRequest { target: target.into(), reason })
            .await?,
    )
}

/// Lifts a hold
#[utoipa::path(post, path = "/holds/{id}/release", tag = "erasure", params(("id" = u64, Path)),
    request_body = Reason, responses((status = OK, body = Hold)))]
async fn release_hold(
    Session { backend, sender }: Session,
    Path(id): Path<u64>,
    Body(why): Body<Reason>,
) -> Answer {
    data(
        backend
            .node
            .erasure
            .release_hold(&sender.caller, ReleaseHoldRequest { id, reason: why.reason })
            .await?,
    )
}
