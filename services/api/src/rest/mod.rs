//! REST, as a client of the gRPC services.

mod activity;
mod admin;
mod calls;
mod entries;
mod envelope;
mod erasure;
mod evidence;
mod extract;
mod memory;
mod openapi;
mod oversight;
mod proofs;
mod runs;
mod session;
mod streams;

use std::sync::Arc;

use axum::extract::Request;
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};
use http::{HeaderValue, StatusCode, header};
use serde::Deserialize;
use tonic::Status;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;

pub use self::entries::DecodedEntry;
pub(crate) use self::envelope::Problem;
use self::envelope::{Answer, data};
pub(crate) use self::session::carry_tokens;
use crate::{Shared, auth};

const PREFIX: &str = "/api/v1";

type Routes = OpenApiRouter<Context>;

#[derive(Clone)]
pub(crate) struct Context {
    pub(crate) shared: Arc<Shared>,
    /// The gRPC services, behind no door.
    pub(crate) services: Router,
}

/// The body of a request that only says why.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default)]
struct Reason {
    reason: String,
}

fn keyed() -> Routes {
    let areas = [
        activity::routes(),
        streams::routes(),
        calls::routes(),
        oversight::routes(),
        memory::routes(),
        runs::routes(),
        entries::routes(),
        proofs::routes(),
        evidence::routes(),
        erasure::routes(),
        admin::routes(),
        session::routes(),
    ];
    areas.into_iter().fold(Routes::new(), Routes::merge)
}

/// The OpenAPI document of the REST API.
pub fn openapi() -> serde_json::Value {
    let all = keyed().merge(session::open_routes());
    openapi::document(Routes::new().nest(PREFIX, all).into_openapi())
}

/// The routes that need a key.
pub(crate) fn routes(context: &Context) -> Router {
    let routes = keyed().route("/openapi.json", get(async || Json(openapi())));
    router(routes, context)
}

/// The routes that need none: the page's files, and the exchange of a sign-in link.
pub(crate) fn open_routes(context: &Context) -> Router {
    router(session::open_routes(), context).merge(deedlog_dashboard::routes())
}

fn router(routes: Routes, context: &Context) -> Router {
    let wrong_method = async |request: Request| {
        let problem = format!("this route does not take {}", request.method());
        Problem::new(StatusCode::METHOD_NOT_ALLOWED, problem)
    };
    Router::from(Routes::new().nest(PREFIX, routes))
        .method_not_allowed_fallback(wrong_method)
        .layer(map_response(keep_private))
        .with_state(context.clone())
}

/// Content in a browser's cache would be out of erasure's reach.
async fn keep_private(mut response: Response) -> Response {
    response.headers_mut().extend([
        (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
        (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
    ]);
    response
}

pub(crate) async fn no_route(request: Request) -> Response {
    auth::refuse(&request, Status::unimplemented("there is no such route"))
}
