//! OTLP's traces, over HTTP and over gRPC. Both carry one message, which is bounded before it is decoded.

use std::io::Read;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Extension, Json, Router};
use deedlog_agents::otlp::{self, ExportTraceServiceResponse, MAX_BYTES};
use deedlog_command::{Blocking, Error, require};
use deedlog_policy::access::Action;
use deedlog_proto::MAX_MESSAGE_BYTES;
use flate2::read::MultiGzDecoder;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use http_body_util::{BodyExt, Full};
use prost::Message;
use tokio::sync::Semaphore;
use tonic::Status;

use crate::authenticated::Authenticated;
use crate::backend::Backend;
use crate::call_size;
use crate::refusal::Problem;

const HTTP_PATH: &str = "/v1/traces";
const GRPC_PATH: &str = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
const PROTOBUF: &str = "application/x-protobuf";
const JSON: &str = "application/json";

/// A small body may decompress to a large batch, so few are decoded at once.
static DECODING: Semaphore = Semaphore::const_new(2);

struct Batch {
    bytes: Bytes,
    /// Such as `gzip`.
    compression: Option<HeaderValue>,
    is_json: bool,
}

pub(crate) fn routes(backend: &Arc<Backend>) -> Router {
    Router::new()
        .route(HTTP_PATH, post(over_http))
        .route(GRPC_PATH, post(over_grpc))
        .layer(DefaultBodyLimit::max(MAX_MESSAGE_BYTES))
        .with_state(Arc::clone(backend))
}

async fn over_http(
    State(backend): State<Arc<Backend>>,
    Extension(sender): Extension<Authenticated>,
    headers: HeaderMap,
    bytes: Bytes,
) -> Result<Response, Problem> {
    let has_type = |kind: &str| {
        headers
            .get(header::CONTENT_TYPE)
            .is_some_and(|it| it.as_bytes().starts_with(kind.as_bytes()))
    };
    let is_json = has_type(JSON);
    if !is_json && !has_type(PROTOBUF) {
        return Err(Problem::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            format!("send {PROTOBUF} or {JSON}"),
        ));
    }
    let batch =
        Batch { bytes, compression: headers.get(header::CONTENT_ENCODING).cloned(), is_json };
    let answer = take(&backend, &sender, batch).await?;
    Ok(if is_json {
        Json(answer).into_response()
    } else {
        ([(header::CONTENT_TYPE, PROTOBUF)], answer.encode_to_vec()).into_response()
    })
}

async fn over_grpc(
    State(backend): State<Arc<Backend>>,
    Extension(sender): Extension<Authenticated>,
    headers: HeaderMap,
    frame: Bytes,
) -> Response {
    let Some(([is_compressed, _, _, _, _], message)) = frame.split_first_chunk() else {
        return Status::invalid_argument("the request has no message").into_http();
    };
    let compression = headers.get("grpc-encoding").filter(|_| *is_compressed != 0).cloned();
    let batch = Batch { bytes: frame.slice_ref(message), compression, is_json: false };
    let answer = match take(&backend, &sender, batch).await {
        Ok(answer) => answer.encode_to_vec(),
        // An exporter sends a batch again only after this code.
        Err(Error::Busy(message)) => return Status::unavailable(message).into_http(),
        Err(error) => return Status::from(error).into_http(),
    };
    let frame = [&[0][..], &(answer.len() as u32).to_be_bytes(), &answer].concat();
    let trailers =
        HeaderMap::from_iter([(HeaderName::from_static("grpc-status"), HeaderValue::from(0))]);
    // A body of a known length would get a header that says so, which gRPC has no use for.
    let body = Full::new(Bytes::from(frame)).with_trailers(async { Some(Ok(trailers)) });
    ([(header::CONTENT_TYPE, "application/grpc")], Body::new(body.map_frame(|frame| frame)))
        .into_response()
}

async fn take(
    backend: &Arc<Backend>,
    sender: &Authenticated,
    batch: Batch,
) -> Result<ExportTraceServiceResponse, Error> {
    require(&sender.caller, Action::Publish)?;
    let _room = DECODING.acquire().await;
    let request = backend.blocking(move |_| batch.decode()).await?;
    backend.agents().take_spans(&sender.caller, request).await
}

impl Batch {
    fn decode(self) -> Result<otlp::ExportTraceServiceRequest, Error> {
        let bytes = match self.compression.as_ref().map(HeaderValue::as_bytes) {
            None | Some(b"identity") => self.bytes,
            Some(b"gzip") => {
                let mut plain = Vec::new();
                let read = MultiGzDecoder::new(&self.bytes[..])
                    .take(MAX_BYTES as u64 + 1)
                    .read_to_end(&mut plain);
                read.map_err(|error| Error::Invalid(format!("it is not gzip: {error}")))?;
                plain.into()
            }
            Some(_) => {
                return Err(Error::Invalid(
                    "a batch is compressed with gzip, or not at all".into(),
                ));
            }
        };
        if bytes.len() > MAX_BYTES {
            return Err(Error::Invalid(format!(
                "a batch of spans has a limit of {MAX_BYTES} bytes"
            )));
        } else if !self.is_json {
            return otlp::decode(&bytes);
        } else if call_size::values(&bytes).count > call_size::MAX_VALUES {
            return Err(Error::Invalid(format!(
                "a body holds at most {} JSON values",
                call_size::MAX_VALUES
            )));
        }
        serde_json::from_slice(&bytes)
            .map_err(|error| Error::Invalid(format!("it is no OTLP batch of spans: {error}")))
    }
}
