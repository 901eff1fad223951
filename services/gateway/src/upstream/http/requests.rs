//! One connection's HTTP requests. Their answers are read by [`Replies`], and only then given to rmcp.

use std::io;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE, LOCATION, WWW_AUTHENTICATE};
use http::{HeaderMap, Method, StatusCode};
use regex::Regex;
use reqwest::{RequestBuilder, Response};
use rmcp::model::*;
use rmcp::transport::common::http_header::{
    EVENT_STREAM_MIME_TYPE, HEADER_LAST_EVENT_ID, HEADER_SESSION_ID,
};
use rmcp::transport::streamable_http_client::*;
use serde_json::{Value, json};

use super::events::{Events, events};
use super::{Fallible, Headers, HttpError};
use crate::MAX_MESSAGE_BYTES;
use crate::http_client::{root_cause, without_redirects};
use crate::upstream::replies::Replies;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 10;
const QUOTED_CHARS: usize = 1000;

static SCOPE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?i)[\s,]scope=(?:"([^"]*)"|([^\s,]+))"#).expect("it is valid"));

/// A failure that is no JSON-RPC error.
#[derive(Debug, thiserror::Error)]
#[error("HTTP {status}: {words}")]
pub(super) struct Failed {
    pub(super) status: StatusCode,
    words: String,
}

#[derive(Clone)]
pub(crate) struct Requests {
    http: reqwest::Client,
    replies: Arc<Replies>,
    /// With HTTP+SSE, the URL of each POST names its session.
    has_session_in_url: bool,
}

/// Where a request goes, and what says whose it is.
struct Target {
    uri: Arc<str>,
    session: Option<Arc<str>>,
    token: Option<String>,
    headers: Headers,
}

impl Requests {
    pub(super) fn new(has_session_in_url: bool) -> Result<Self, String> {
        let http = without_redirects().connect_timeout(CONNECT_TIMEOUT);
        let http = http.build().map_err(|error| root_cause(&error))?;
        Ok(Self { http, replies: Arc::default(), has_session_in_url })
    }

    fn request(&self, method: Method, target: &Target) -> RequestBuilder {
        let mut request = self.http.request(method, &*target.uri);
        request = request.header(ACCEPT, "application/json, text/event-stream");
        request = request.headers(HeaderMap::from_iter(target.headers.clone()));
        if let Some(token) = &target.token {
            request = request.bearer_auth(token);
        }
        if let Some(session) = &target.session {
            request = request.header(HEADER_SESSION_ID, &**session);
        }
        request
    }

    /// Follows redirects within the origin: another would get the configured headers, and the call.
    async fn send(&self, request: RequestBuilder) -> Fallible<Response> {
        let mut request = request.build()?;
        for _ in 0..MAX_REDIRECTS {
            let response = self.http.execute(request.try_clone().expect("it is in memory")).await?;
            // After any other, a POST may have been carried out.
            let is_moved = matches!(
                (response.status().as_u16(), request.method()),
                (307 | 308, _) | (301..=303, &Method::GET)
            );
            let place = header_text(&response, LOCATION.as_str())
                .and_then(|it| request.url().join(&it).ok());
            match place.filter(|place| is_moved && place.origin() == request.url().origin()) {
                Some(place) => *request.url_mut() = place,
                None => return check_signed_in(response),
            }
        }
        Err(HttpError::UnexpectedServerResponse("it redirects in a circle".into()))
    }

    /// The specification says it with 404. Many servers use 400, as they also do for other faults, so a ping must fail alike.
    async fn has_expired(&self, target: &Target, status: StatusCode, body: &[u8]) -> bool {
        let is_suspect = [StatusCode::NOT_FOUND, StatusCode::BAD_REQUEST].contains(&status);
        if !is_suspect || target.session.is_none() && !self.has_session_in_url {
            return false;
        }
        let (cause, was_read) = refusal(body);
        if status == StatusCode::NOT_FOUND && !was_read {
            return true;
        }
        let ping = json!({ "jsonrpc": "2.0", "id": "deedlog", "method": "ping" });
        let ping = self.request(Method::POST, target).json(&ping).timeout(CONNECT_TIMEOUT);
        match self.send(ping).await {
            Ok(answer) if answer.status() == status => {
                read_body(answer).await.is_ok_and(|it| refusal(&it).0 == cause)
            }
            _ => false,
        }
    }
}

fn header_text(response: &Response, name: &str) -> Option<String> {
    Some(String::from_utf8_lossy(response.headers().get(name)?.as_bytes()).into_owned())
}

fn is_stream(response: &Response) -> bool {
    let kind = header_text(response, CONTENT_TYPE.as_str()).unwrap_or_default();
    response.status().is_success() && kind.to_lowercase().starts_with(EVENT_STREAM_MIME_TYPE)
}

fn check_signed_in(response: Response) -> Fallible<Response> {
    match (response.status(), header_text(&response, WWW_AUTHENTICATE.as_str())) {
        (StatusCode::UNAUTHORIZED, Some(challenge)) => {
            Err(HttpError::AuthRequired(AuthRequiredError::new(challenge)))
        }
        (StatusCode::FORBIDDEN, Some(challenge)) => {
            let scope = SCOPE.captures(&challenge).and_then(|found| found.get(1).or(found.get(2)));
            let scope = scope.map(|found| found.as_str().to_owned());
            Err(HttpError::InsufficientScope(InsufficientScopeError::new(challenge, scope)))
        }
        _ => Ok(response),
    }
}

/// A failure's words, and whether it has the request's id. A server that knows that may have acted.
fn refusal(body: &[u8]) -> (String, bool) {
    let reply: Value = serde_json::from_slice(body).unwrap_or_default();
    let words = reply["error"]["message"]
        .as_str()
        .map_or_else(|| String::from_utf8_lossy(body), Into::into);
    (words.chars().take(QUOTED_CHARS).collect(), reply["id"].is_number())
}

fn failed(status: StatusCode, body: &[u8]) -> HttpError {
    io::Error::other(Failed { status, words: refusal(body).0 }).into()
}

async fn read_body(mut response: Response) -> Fallible<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > MAX_MESSAGE_BYTES {
            return Err(HttpError::ResponseBodyTooLarge { max_size: MAX_MESSAGE_BYTES });
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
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
        use StreamableHttpPostResponse::{Accepted, Json, Sse};
        self.replies.note_sent(&message);
        let target = Target { uri, session, token, headers };
        let response = self.send(self.request(Method::POST, &target).json(&message)).await?;
        let request = message.into_request().map(|(_, id)| id);
        let status = response.status();
        let session = header_text(&response, HEADER_SESSION_ID);
        let says_nothing = [StatusCode::ACCEPTED, StatusCode::NO_CONTENT].contains(&status);
        if says_nothing || status.is_success() && (request.is_none() || self.has_session_in_url) {
            return Ok(Accepted);
        }
        if is_stream(&response) {
            return Ok(Sse(events(response, Arc::clone(&self.replies)), session));
        }
        let body = read_body(response).await?;
        if self.has_expired(&target, status, &body).await {
            return Err(HttpError::SessionExpired);
        }
        match self.replies.read(&body).pop() {
            Some(JsonRpcMessage::Error(error)) => {
                Ok(Json(JsonRpcMessage::error(error.error, request), session))
            }
            Some(reply @ JsonRpcMessage::Response(_)) if status.is_success() => {
                Ok(Json(reply, session))
            }
            _ => Err(failed(status, &body)),
        }
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Fallible<()> {
        let target = Target { uri, session: Some(session), token, headers };
        self.send(self.request(Method::DELETE, &target)).await.map(drop)
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Fallible<Events> {
        let target = Target { uri, session, token, headers };
        let mut request = self.request(Method::GET, &target);
        if let Some(id) = last_event {
            request = request.header(HEADER_LAST_EVENT_ID, id);
        }
        let response = self.send(request).await?;
        match response.status() {
            _ if is_stream(&response) => Ok(events(response, Arc::clone(&self.replies))),
            StatusCode::NOT_FOUND if target.session.is_some() => Err(HttpError::SessionExpired),
            StatusCode::METHOD_NOT_ALLOWED => Err(HttpError::ServerDoesNotSupportSse),
            status => Err(failed(status, b"it is no event stream")),
        }
    }
}
