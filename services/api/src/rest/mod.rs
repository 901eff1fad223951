//! REST. Each route hands a message to the same command as its gRPC method does.

mod activity;
mod adapter;
mod approvals;
mod calls;
mod commands;
mod entries;
mod envelope;
mod erasure;
mod evidence;
mod extract;
mod keys;
mod memory;
mod openapi;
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
use tonic::Status;

use self::adapter::{PREFIX, Routes};
use crate::backend::Backend;
use crate::refusal::{Problem, refuse};

pub use self::entries::DecodedEntry;
pub(crate) use self::session::carry_tokens;

fn keyed() -> Routes {
    let areas = [
        activity::routes(),
        streams::routes(),
        calls::routes(),
        approvals::routes(),
        memory::routes(),
        runs::routes(),
        entries::routes(),
        proofs::routes(),
        evidence::routes(),
        erasure::routes(),
        keys::routes(),
        commands::routes(),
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
pub(crate) fn routes(backend: &Arc<Backend>) -> Router {
    let routes = keyed().route("/openapi.json", get(async || Json(openapi())));
    router(routes, backend)
}

/// The routes that need none: the page's files, and the exchange of a sign-in link.
pub(crate) fn open_routes(backend: &Arc<Backend>) -> Router {
    router(session::open_routes(), backend).merge(deedlog_dashboard::routes())
}

fn router(routes: Routes, backend: &Arc<Backend>) -> Router {
    let wrong_method = async |request: Request| {
        let problem = format!("this route does not take {}", request.method());
        Problem::new(StatusCode::METHOD_NOT_ALLOWED, problem)
    };
    Router::from(Routes::new().nest(PREFIX, routes))
        .method_not_allowed_fallback(wrong_method)
        .layer(map_response(keep_private))
        .with_state(Arc::clone(backend))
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
    refuse(&request, Status::unimplemented("there is no such route"))
}
