//! The memory that a request will take while it is carried out, judged from its body's text.
//!
//! The weights are rounded up from a node's peak memory under the densest bodies of each kind.

use deedlog_proto::{CallToolRequest, ImportActivityRequest, MAX_MESSAGE_BYTES};
use prost::Message;
use tonic::Status;

use crate::call_size::{self, MAX_VALUES, Values};

/// In front of each gRPC message: a flag, and its length.
pub(super) const GRPC_PREFIX: usize = 5;

/// A body is copied as it is parsed, masked, recorded and sent on.
const PER_BYTE: usize = 10;
const PER_VALUE: usize = 300;
/// What a map or an array takes besides.
const PER_CONTAINER: usize = 860;
/// A protobuf field can take two bytes on the wire, and this much once decoded.
const PER_FIELD: usize = 640;
/// Decoding refuses more.
const MAX_FIELDS: usize = 200_000;
/// An import is parsed in batches of about this size.
const IMPORT_BATCH_BYTES: usize = 4 << 20;
const IMPORT_BATCH: &str = "a batch of an import by a port";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Mcp,
    RestCall,
    RestImport,
    Rest,
    GrpcCall,
    GrpcImport,
    GrpcHook,
    Grpc,
}

impl Kind {
    pub(super) fn of(path: &str) -> Self {
        match path {
            "/mcp" => Self::Mcp,
            "/api/v1/call" => Self::RestCall,
            "/api/v1/import" => Self::RestImport,
            "/deedlog.v1.Gateway/CallTool" => Self::GrpcCall,
            "/deedlog.v1.Activity/Import" => Self::GrpcImport,
            "/deedlog.v1.Hooks/Report" | "/deedlog.v1.Hooks/Import" => Self::GrpcHook,
            _ if path.starts_with("/api/") => Self::Rest,
            _ => Self::Grpc,
        }
    }

    /// Refuses a body of which this much is already too much.
    pub(super) fn check_length(self, body: &[u8]) -> Result<(), Status> {
        let too_long = match self {
            Self::Mcp => return call_size::check_length(body),
            Self::RestCall | Self::RestImport | Self::Rest => (body.len() > MAX_MESSAGE_BYTES)
                .then(|| format!("a body has a limit of {MAX_MESSAGE_BYTES} bytes")),
            Self::GrpcCall | Self::GrpcImport | Self::GrpcHook | Self::Grpc => {
                (body.len() > GRPC_PREFIX + MAX_MESSAGE_BYTES).then(|| {
                    format!("the message is too long; the limit is: {MAX_MESSAGE_BYTES} bytes")
                })
            }
        };
        too_long.map_or(Ok(()), |problem| Err(Status::out_of_range(problem)))
    }

    /// In bytes. A body that holds too many JSON values is refused.
    pub(super) fn cost(self, body: &[u8]) -> Result<usize, Status> {
        let parsed = match self {
            Self::Mcp => values_cost(call_size::values_of_call(body, 3)?),
            Self::RestCall => values_cost(call_size::values_of_call(body, 2)?),
            Self::Rest => values_cost(within_limit("a body", call_size::values(body))?),
            Self::RestImport => file_cost(body)?,
            Self::GrpcCall => {
                // One that is malformed is the service's to refuse.
                let call = CallToolRequest::decode(first_frame(body)).unwrap_or_default();
                values_cost(call_size::values_of_call(call.arguments_json.as_bytes(), 1)?)
            }
            Self::GrpcImport => values_cost(values_of_rows(body)?) + fields_cost(body),
            Self::GrpcHook => values_cost(call_size::most_values(body)) + fields_cost(body),
            Self::Grpc => fields_cost(body),
        };
        Ok(PER_BYTE * body.len() + parsed)
    }
}

fn values_cost(values: Values) -> usize {
    PER_VALUE * values.count + PER_CONTAINER * values.containers
}

fn fields_cost(body: &[u8]) -> usize {
    PER_FIELD * MAX_FIELDS.min(body.len() / 2)
}

/// In the fields of an import's rows that are parsed as JSON.
fn values_of_rows(body: &[u8]) -> Result<Values, Status> {
    let mut message = first_frame(body);
    let mut values = Values::default();
    // A row at a time, since a list of millions of empty rows must not be built.
    for field in std::iter::from_fn(|| next_field(&mut message)).take(MAX_FIELDS) {
        for row in ImportActivityRequest::decode(field).unwrap_or_default().rows {
            for json in [row.arguments_json, row.response_json].into_iter().flatten() {
                values += call_size::values(json.as_bytes());
            }
        }
    }
    within_limit(IMPORT_BATCH, values)
}

/// That of the costliest batch of an export's rows.
fn file_cost(mut file: &[u8]) -> Result<usize, Status> {
    let is_json = file.trim_ascii_start().starts_with(b"{");
    let mut most = 0;
    while !file.is_empty() {
        let line_end = file.iter().skip(IMPORT_BATCH_BYTES).position(|byte| *byte == b'\n');
        let length = line_end.map_or(file.len(), |at| IMPORT_BATCH_BYTES + at);
        let (batch, rest) = file.split_at(length);
        // CSV has its JSON inside quotes.
        let values = if is_json { call_size::values(batch) } else { call_size::most_values(batch) };
        most = most.max(values_cost(within_limit(IMPORT_BATCH, values)?));
        file = rest;
    }
    Ok(most)
}

fn within_limit(what: &str, values: Values) -> Result<Values, Status> {
    if values.count > MAX_VALUES {
        let problem = format!("{what} holds at most {MAX_VALUES} JSON values");
        return Err(Status::invalid_argument(problem));
    }
    Ok(values)
}

fn first_frame(body: &[u8]) -> &[u8] {
    let Some(([_flag, length @ ..], rest)) = body.split_first_chunk::<GRPC_PREFIX>() else {
        return &[];
    };
    rest.get(..u32::from_be_bytes(*length) as usize).unwrap_or_default()
}

/// Takes one field, with its key, off the front of a message.
fn next_field<'a>(message: &mut &'a [u8]) -> Option<&'a [u8]> {
    use prost::encoding::{DecodeContext, decode_key, skip_field};
    let whole = *message;
    let (tag, wire_type) = decode_key(message).ok()?;
    skip_field(wire_type, tag, message, DecodeContext::default()).ok()?;
    Some(&whole[..whole.len() - message.len()])
}
