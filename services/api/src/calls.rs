//! Calls of a gateway's tools that come by gRPC or REST.

use deedlog_client::Client;
use deedlog_command::given;
use deedlog_events::identity::Principal;
use deedlog_gateway::{Caller, LiveGateway, Trace};
use deedlog_proto::{CallToolRequest, CallToolResponse};
use tonic::Status;

use crate::admission::MemoryCharge;
use crate::authenticated::Authenticated;
use crate::call_size;

/// The gateway's caller for an authenticated request. `node` may act for it.
pub(crate) fn caller(
    node: &Client,
    headers: &http::HeaderMap,
    extensions: &http::Extensions,
) -> Result<Caller, Status> {
    let principal = Authenticated::of(extensions)?.caller.principal;
    let caller = Caller::new(Principal::clone(&principal), node.acting_for(&principal), None);
    Ok(caller.holding(extensions.get::<MemoryCharge>().cloned()).traced(Trace::of_headers(headers)))
}

pub(crate) async fn call_tool(
    gateway: &LiveGateway,
    caller: &Caller,
    request: CallToolRequest,
) -> Result<CallToolResponse, Status> {
    call_size::check(request.arguments_json.as_bytes())?;
    let arguments = serde_json::from_str(given(&request.arguments_json).unwrap_or("{}"));
    let arguments = arguments.map_err(|error| {
        Status::invalid_argument(format!("arguments_json must be a JSON object: {error}"))
    })?;
    let result = gateway.current().call_tool(caller, &request.name, arguments).await;
    Ok(CallToolResponse { result_json: result.to_string() })
}
