//! Tool calls through the node's own gateway.

use std::sync::Arc;

use axum::extract::State;
use deedlog_proto::*;
use http::request::Parts;
use serde::Deserialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::adapter::Routes;
use super::envelope::{Answer, data};
use super::extract::Body;
use crate::backend::Backend;
use crate::calls;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(call_tool))
}

#[derive(Deserialize, ToSchema)]
struct Call {
    /// One of the gateway's MCP tools.
    #[schema(example = "call_tool_read")]
    name: String,
    #[schema(value_type = Option<Object>)]
    arguments: Option<Box<RawValue>>,
}

/// Makes one call, decided and recorded like any other
///
/// The data is an MCP tool result. A refusal is one too, with `isError`.
#[utoipa::path(post, path = "/call", tag = "calls", request_body = Call,
    responses((status = OK, body = Object)))]
async fn call_tool(
    State(backend): State<Arc<Backend>>,
    parts: Parts,
    Body(Call { name, arguments }): Body<Call>,
) -> Answer {
    let arguments_json = arguments.map(|json| json.get().to_owned()).unwrap_or_default();
    let caller = calls::caller(backend.gateway_client(), &parts.headers, &parts.extensions)?;
    let request = CallToolRequest { name, arguments_json };
    let result = calls::call_tool(backend.gateway(), &caller, request).await?.result_json;
    data(RawValue::from_string(result).expect("the gateway wrote it as JSON"))
}
