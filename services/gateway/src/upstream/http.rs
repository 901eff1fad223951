//! MCP over Streamable HTTP.

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::BoxStream;
use http::{HeaderName, HeaderValue};
use rmcp::model::{ClientJsonRpcMessage, GetExtensions, JsonRpcMessage};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::*;

use crate::MAX_MESSAGE_BYTES;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// rmcp reports an event over its limit as a lost reply. Up to this size we can say what happened.
const MAX_EVENT_BYTES: usize = 4 * MAX_MESSAGE_BYTES;

type Headers = HashMap<HeaderName, HeaderValue>;
type Fallible<T> = Result<T, StreamableHttpError<reqwest::Error>>;

/// In a request's extensions, a header for that request alone.
#[derive(Clone)]
pub(super) struct ContextHeader(pub(super) String, pub(super) String);

pub(super) fn transport(
    url: &str,
    headers: &BTreeMap<String, String>,
) -> Result<StreamableHttpClientTransport<Client>, String> {
    #[allow(deprecated, reason = "ring builds in seconds, and needs no cmake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // A redirect would carry the configured headers, and the call, to somewhere else.
    let client = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .build();
    let headers = headers.iter().map(|(name, value)| {
        header(name, value).ok_or_else(|| format!("its header {name:?} is malformed"))
    });
    let config = StreamableHttpClientTransportConfig::with_uri(url)
        .custom_headers(headers.collect::<Result<_, _>>()?)
        .max_concurrent_requests(1024)
        .max_sse_event_size(MAX_EVENT_BYTES)
        .max_json_response_size(MAX_MESSAGE_BYTES)
        // It would send the request again.
        .reinit_on_expired_session(false);
    Ok(StreamableHttpClientTransport::with_client(
        Client(client.map_err(|error| describe(&error))?),
        config,
    ))
}

fn header(name: &str, value: &str) -> Option<(HeaderName, HeaderValue)> {
    Some((name.parse().ok()?, value.parse().ok()?))
}

/// The root cause, which unlike reqwest's own message does not hold the URL.
pub(super) fn describe(error: &(dyn Error + 'static)) -> String {
    let error = match error.downcast_ref() {
        Some(StreamableHttpError::<reqwest::Error>::Client(inner)) => inner,
        _ => error,
    };
    std::iter::successors(Some(error), |&cause| cause.source()).last().unwrap_or(error).to_string()
}

pub(super) fn is_too_large(error: &(dyn Error + 'static)) -> bool {
    matches!(
        error.downcast_ref(),
        Some(StreamableHttpError::<reqwest::Error>::ResponseBodyTooLarge { .. })
    )
}

/// Whether the server cannot have acted on the request.
pub(super) fn was_not_delivered(error: &(dyn Error + 'static)) -> bool {
    match error.downcast_ref() {
        Some(StreamableHttpError::<reqwest::Error>::Client(inner)) => inner.is_connect(),
        other => matches!(other, Some(StreamableHttpError::SessionExpired)),
    }
}

/// reqwest's client, adding each request's [`ContextHeader`].
#[derive(Clone)]
pub(super) struct Client(reqwest::Client);

impl StreamableHttpClient for Client {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        auth: Option<String>,
        headers: Headers,
    ) -> Fallible<StreamableHttpPostResponse> {
        self.post_message_with_response_limits(
            uri,
            message,
            session,
            auth,
            headers,
            StreamableHttpResponseLimits::default(),
        )
        .await
    }

    async fn post_message_with_response_limits(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        auth: Option<String>,
        mut headers: Headers,
        limits: StreamableHttpResponseLimits,
    ) -> Fallible<StreamableHttpPostResponse> {
        if let JsonRpcMessage::Request(request) = &message
            && let Some(ContextHeader(name, value)) = request.request.extensions().get()
        {
            headers.extend(header(name, value));
        }
        self.0.post_message_with_response_limits(uri, message, session, auth, headers, limits).await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        auth: Option<String>,
        headers: Headers,
    ) -> Fallible<()> {
        self.0.delete_session(uri, session, auth, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        auth: Option<String>,
        headers: Headers,
    ) -> Fallible<BoxStream<'static, Result<sse_stream::Sse, SseError>>> {
        self.0
            .get_stream_with_max_sse_event_size(
                uri,
                session,
                last_event,
                auth,
                headers,
                MAX_EVENT_BYTES,
            )
            .await
    }
}
