//! MCP over Streamable HTTP.

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use deedlog_events::Id;
use futures::stream::BoxStream;
use http::{HeaderName, HeaderValue};
use rmcp::model::{ClientJsonRpcMessage, GetExtensions, JsonRpcMessage};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::auth::AuthClient;
use rmcp::transport::streamable_http_client::*;

use super::paced::PacedTransport;
use crate::MAX_MESSAGE_BYTES;
use crate::http_client::{choose_tls_provider, root_cause};
use crate::login::Login;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// rmcp reports an event over its limit as a lost reply. Up to this size we can say what happened.
const MAX_EVENT_BYTES: usize = 4 * MAX_MESSAGE_BYTES;
/// How many messages wait in each of rmcp's queues, which do not count their bytes.
const QUEUED_MESSAGES: usize = 2;

type Headers = HashMap<HeaderName, HeaderValue>;
type Fallible<T> = Result<T, StreamableHttpError<reqwest::Error>>;

/// In a request's extensions, the headers for that request alone.
#[derive(Clone)]
pub(super) struct OwnHeaders(pub(super) Vec<(String, String)>);

/// The server turned a request away, or was not asked, for want of a good token.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct NotSignedIn(String);

pub(super) fn transport(
    url: &str,
    headers: &BTreeMap<String, String>,
    login: Option<Arc<Login>>,
) -> Result<PacedTransport<StreamableHttpClientTransport<Client>>, String> {
    choose_tls_provider();
    // A redirect would carry the configured headers, and the call, to somewhere else.
    let client = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .build();
    let headers = headers.iter().map(|(name, value)| {
        header(name, value).ok_or_else(|| format!("its header {name:?} is malformed"))
    });
    let mut config = StreamableHttpClientTransportConfig::with_uri(url)
        .custom_headers(headers.collect::<Result<_, _>>()?)
        .max_concurrent_requests(1024)
        .max_sse_event_size(MAX_EVENT_BYTES)
        .max_json_response_size(MAX_MESSAGE_BYTES)
        // It would send the request again.
        .reinit_on_expired_session(false);
    config.channel_buffer_capacity = QUEUED_MESSAGES;
    let client = Client { http: client.map_err(|error| root_cause(&error))?, login };
    Ok(PacedTransport::new(StreamableHttpClientTransport::with_client(client, config)))
}

fn header(name: &str, value: &str) -> Option<(HeaderName, HeaderValue)> {
    Some((name.parse().ok()?, value.parse().ok()?))
}

pub(super) fn is_too_large(error: &(dyn Error + 'static)) -> bool {
    matches!(
        error.downcast_ref(),
        Some(StreamableHttpError::<reqwest::Error>::ResponseBodyTooLarge { .. })
    )
}

/// Whether only a login stands in the way. The connection is sound, and the server did not act.
pub(super) fn is_not_signed_in(error: &(dyn Error + 'static)) -> bool {
    matches!(
        error.downcast_ref(),
        Some(StreamableHttpError::<reqwest::Error>::Io(inner))
            if inner.get_ref().is_some_and(|cause| cause.is::<NotSignedIn>())
    )
}

/// Whether the server cannot have acted on the request.
pub(super) fn was_not_delivered(error: &(dyn Error + 'static)) -> bool {
    match error.downcast_ref() {
        Some(StreamableHttpError::<reqwest::Error>::Client(inner)) => inner.is_connect(),
        other => matches!(other, Some(StreamableHttpError::SessionExpired)),
    }
}

/// reqwest's client, adding the login's token and each request's [`OwnHeaders`].
#[derive(Clone)]
pub(super) struct Client {
    http: reqwest::Client,
    login: Option<Arc<Login>>,
}

/// Makes a request by rmcp's OAuth client where there is a login. That sends it a second time only
/// after a 401, with a fresh token.
macro_rules! send {
    ($self:ident.$request:ident($($argument:expr),*)) => {{
        let (login_id, answer) = match $self.signed_in().await? {
            Some((id, client)) => (Some(id), client.$request($($argument),*).await),
            None => (None, $self.http.$request($($argument),*).await),
        };
        $self.explained(login_id, answer)
    }};
}

impl Client {
    async fn signed_in(&self) -> Fallible<Option<(Id, AuthClient<reqwest::Client>)>> {
        let Some(login) = &self.login else { return Ok(None) };
        login.client(&self.http).await.or_else(|error| self.explained(None, Err(error.into())))
    }

    fn explained<T>(&self, login_id: Option<Id>, answer: Fallible<T>) -> Fallible<T> {
        let Some(login) = &self.login else { return answer };
        let problem = match answer {
            Err(StreamableHttpError::AuthRequired(_)) => {
                login.note_refused(login_id);
                login.advice()
            }
            Err(StreamableHttpError::InsufficientScope(lack)) => format!(
                "its login lacks the scope {:?}; add that to its oauth.scopes, and log in again",
                lack.required_scope.unwrap_or_default()
            ),
            Err(StreamableHttpError::Auth(error)) => format!("its login cannot be used: {error}"),
            other => return other.inspect(|_| login.note_accepted()),
        };
        Err(std::io::Error::other(NotSignedIn(problem)).into())
    }
}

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
            && let Some(OwnHeaders(own)) = request.request.extensions().get()
        {
            headers.extend(own.iter().filter_map(|(name, value)| header(name, value)));
        }
        send!(self.post_message_with_response_limits(uri, message, session, auth, headers, limits))
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        auth: Option<String>,
        headers: Headers,
    ) -> Fallible<()> {
        send!(self.delete_session(uri, session, auth, headers))
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        auth: Option<String>,
        headers: Headers,
    ) -> Fallible<BoxStream<'static, Result<sse_stream::Sse, SseError>>> {
        send!(self.get_stream_with_max_sse_event_size(
            uri,
            session,
            last_event,
            auth,
            headers,
            MAX_EVENT_BYTES
        ))
    }
}
