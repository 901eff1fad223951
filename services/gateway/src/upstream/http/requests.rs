//! One connection's HTTP requests. Their answers are read by [`Replies`], and only then given to rmcp.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use http::header::{ACCEPT, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderMap, StatusCode};
use regex::Regex;
use reqwest::Response;
use reqwest::redirect::{Action, Attempt, Policy};
use rmcp::model::*;
use rmcp::transport::common::http_header::{EVENT_STREAM_MIME_TYPE, HEADER_SESSION_ID};
use rmcp::transport::streamable_http_client::*;
use serde_json::{Value, json};
use sse_stream::{Sse, SseStream};

use super::{Fallible, Headers, HttpError};
use crate::MAX_MESSAGE_BYTES;
use crate::http_client::{choose_tls_provider, root_cause};
use crate::upstream::replies::Replies;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 10;
/// An event over this ends its stream. Up to this size we can say which reply was too large.
const MAX_EVENT_BYTES: usize = 4 * MAX_MESSAGE_BYTES;
const QUOTED_CHARS: usize = 1000;
/// rmcp parses an event again, so a result passes it as text under this key.
const PACKED: &str = "deedlog/json";
/// The event by which a server of HTTP+SSE says where messages go.
pub(super) const ENDPOINT: &str = "endpoint";

static SCOPE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?i)[\s,]scope=(?:"([^"]*)"|([^\s,]+))"#).expect("it is valid"));

pub(super) type Events = BoxStream<'static, Result<Sse, SseError>>;

#[derive(Clone)]
pub(crate) struct Requests {
    http: reqwest::Client,
    replies: Arc<Replies>,
}

impl Requests {
    pub(super) fn new() -> Result<Self, String> {
        choose_tls_provider();
        let http = reqwest::Client::builder()
            .redirect(Policy::custom(redirect))
            .referer(false)
            .connect_timeout(CONNECT_TIMEOUT)
            .build();
        Ok(Self { http: http.map_err(|error| root_cause(&error))?, replies: Arc::default() })
    }

    /// Each message becomes an event that rmcp can parse.
    fn readable(&self, events: Events) -> Events {
        let replies = Arc::clone(&self.replies);
        let rewrite = move |mut event: Sse| {
            let mut rewritten = Vec::new();
            if event.event.as_deref() != Some(ENDPOINT) {
                let messages = replies.read(event.data.take().unwrap_or_default().as_bytes());
                rewritten.extend(messages.into_iter().map(|it| event.clone().data(packed(it))));
            }
            // Its id still says where to resume.
            if rewritten.is_empty() {
                rewritten.push(event);
            }
            stream::iter(rewritten).map(Ok)
        };
        events.map_ok(rewrite).try_flatten().boxed()
    }

    async fn answer(
        &self,
        response: Response,
        request: Option<RequestId>,
        had_session: bool,
    ) -> Fallible<StreamableHttpPostResponse> {
        let status = response.status();
        check_signed_in(status, response.headers())?;
        let text_of = |name| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
        let session = text_of(HEADER_SESSION_ID);
        let kind = text_of(CONTENT_TYPE.as_str());
        let says_nothing = [StatusCode::ACCEPTED, StatusCode::NO_CONTENT].contains(&status);
        if says_nothing || status.is_success() && request.is_none() {
            return Ok(StreamableHttpPostResponse::Accepted);
        }
        let is_stream =
            kind.as_ref().is_some_and(|it| it.to_lowercase().starts_with(EVENT_STREAM_MIME_TYPE));
        if status.is_success() && is_stream {
            return Ok(StreamableHttpPostResponse::Sse(self.readable(events(response)), session));
        }
        let body = body(response).await?;
        let mut message = self.replies.read(&body).pop();
        if let Some(JsonRpcMessage::Error(error)) = &mut message {
            error.id = request;
        }
        let words =
            || String::from_utf8_lossy(&body).chars().take(QUOTED_CHARS).collect::<String>();
        // The specification has 404, but many servers say it with 400.
        let names_session = || words().to_lowercase().contains("session") && !names_request(&body);
        match (status, message) {
            (StatusCode::NOT_FOUND, _) if had_session => Err(HttpError::SessionExpired),
            (StatusCode::BAD_REQUEST, _) if had_session && names_session() => {
                Err(HttpError::SessionExpired)
            }
            (_, Some(error @ JsonRpcMessage::Error(_))) => {
                Ok(StreamableHttpPostResponse::Json(error, session))
            }
            (_, Some(message)) if status.is_success() => {
                Ok(StreamableHttpPostResponse::Json(message, session))
            }
            _ if status.is_success() => Err(HttpError::UnexpectedContentType(kind)),
            _ => Err(HttpError::UnexpectedServerResponse(
                format!("HTTP {status}: {}", words()).into(),
            )),
        }
    }
}

/// Another origin would get the configured headers, and the call. Other codes turn a POST into a GET.
fn redirect(attempt: Attempt<'_>) -> Action {
    let keeps_method = [StatusCode::TEMPORARY_REDIRECT, StatusCode::PERMANENT_REDIRECT]
        .contains(&attempt.status());
    let keeps_origin = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
    if keeps_method && keeps_origin && attempt.previous().len() <= MAX_REDIRECTS {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

fn check_signed_in(status: StatusCode, headers: &HeaderMap) -> Fallible<()> {
    let Some(challenge) = headers.get(WWW_AUTHENTICATE) else { return Ok(()) };
    let challenge = String::from_utf8_lossy(challenge.as_bytes()).into_owned();
    match status {
        StatusCode::UNAUTHORIZED => Err(HttpError::AuthRequired(AuthRequiredError::new(challenge))),
        StatusCode::FORBIDDEN => {
            let scope = SCOPE.captures(&challenge).and_then(|found| found.get(1).or(found.get(2)));
            let scope = scope.map(|found| found.as_str().to_owned());
            Err(HttpError::InsufficientScope(InsufficientScopeError::new(challenge, scope)))
        }
        _ => Ok(()),
    }
}

/// A server that answers by a request's id has read it, and may have acted.
fn names_request(body: &[u8]) -> bool {
    serde_json::from_slice::<Value>(body).is_ok_and(|reply| reply["id"].is_number())
}

async fn body(mut response: Response) -> Fallible<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > MAX_MESSAGE_BYTES {
            return Err(HttpError::ResponseBodyTooLarge { max_size: MAX_MESSAGE_BYTES });
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

fn events(response: Response) -> Events {
    let since_event = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&since_event);
    let chunks = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(io::Error::other)?;
        if counted.fetch_add(chunk.len(), Ordering::Relaxed) > MAX_EVENT_BYTES {
            return Err(io::Error::other("an event is too large"));
        }
        Ok(chunk)
    });
    let events = SseStream::from_bytes_stream(chunks);
    events.inspect(move |_| since_event.store(0, Ordering::Relaxed)).boxed()
}

fn packed(mut message: ServerJsonRpcMessage) -> String {
    if let JsonRpcMessage::Response(response) = &mut message
        && let ServerResult::CustomResult(CustomResult(result)) = &mut response.result
    {
        *result = json!({ PACKED: result.to_string() });
    }
    serde_json::to_string(&message).expect("it was JSON")
}

/// A result as its server sent it.
pub(in crate::upstream) fn unpacked(result: Value) -> Value {
    let text = result.get(PACKED).and_then(Value::as_str);
    text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or(result)
}

impl StreamableHttpClient for Requests {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Fallible<StreamableHttpPostResponse> {
        self.replies.note_sent(&message);
        let mut post = self.http.post(&*uri).json(&message).headers(HeaderMap::from_iter(headers));
        post = post.header(ACCEPT, "application/json, text/event-stream");
        if let Some(token) = token {
            post = post.bearer_auth(token);
        }
        if let Some(session) = &session {
            post = post.header(HEADER_SESSION_ID, &**session);
        }
        let request = message.into_request().map(|(_, id)| id);
        self.answer(post.send().await?, request, session.is_some()).await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Fallible<()> {
        self.http.delete_session(uri, session, token, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Fallible<Events> {
        let events = self.http.get_stream_with_max_sse_event_size(
            uri,
            session,
            last_event,
            token,
            headers,
            MAX_EVENT_BYTES,
        );
        Ok(self.readable(events.await?))
    }
}
