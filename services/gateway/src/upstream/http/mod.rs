//! MCP over HTTP: Streamable HTTP, and the older HTTP+SSE.

mod events;
mod requests;
mod signed_in;
pub(super) mod sse;

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::sync::Arc;

use http::{HeaderName, HeaderValue};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::*;

pub(super) use self::events::unpacked;
use self::requests::Failed;
pub(crate) use self::requests::Requests;
use self::signed_in::{Client, NotSignedIn};
use super::CallError;
use super::paced::PacedTransport;
use crate::http_client::root_cause;
use crate::login::Login;

/// How many messages wait in each of rmcp's queues, which do not count their bytes.
const QUEUED_MESSAGES: usize = 2;

type Headers = HashMap<HeaderName, HeaderValue>;
type HttpError = StreamableHttpError<reqwest::Error>;
type Fallible<T> = Result<T, HttpError>;

/// In a request's extensions, the headers for that request alone.
#[derive(Clone)]
pub(super) struct OwnHeaders(pub(super) Vec<(String, String)>);

pub(super) fn transport(
    url: &str,
    headers: &BTreeMap<String, String>,
    login: Option<Arc<Login>>,
) -> Result<PacedTransport<StreamableHttpClientTransport<Client>>, String> {
    let mut config = StreamableHttpClientTransportConfig::with_uri(url)
        .custom_headers(parse_headers(headers)?)
        .max_concurrent_requests(1024)
        // The tools of a new session are first compared with their pins.
        .reinit_on_expired_session(false);
    config.channel_buffer_capacity = QUEUED_MESSAGES;
    let client = Client::new(login, false)?;
    Ok(PacedTransport::new(StreamableHttpClientTransport::with_client(client, config)))
}

fn parse_headers(headers: &BTreeMap<String, String>) -> Result<Headers, String> {
    let parsed = headers.iter().map(|(name, value)| {
        header(name, value).ok_or_else(|| format!("its header {name:?} is malformed"))
    });
    parsed.collect()
}

fn header(name: &str, value: &str) -> Option<(HeaderName, HeaderValue)> {
    Some((name.parse().ok()?, value.parse().ok()?))
}

/// What became of a request that a transport failed to send, or to get the reply to.
pub(super) fn call_error(error: &(dyn Error + 'static)) -> CallError {
    let cause = root_cause(error);
    match error.downcast_ref() {
        Some(HttpError::ResponseBodyTooLarge { .. }) => CallError::TooLarge,
        Some(HttpError::SessionExpired) => CallError::Expired,
        Some(HttpError::Client(inner)) if inner.is_connect() => CallError::NotDelivered(cause),
        Some(HttpError::Io(inner)) => match inner.get_ref() {
            Some(inner) if inner.is::<NotSignedIn>() => CallError::NotSignedIn(cause),
            Some(inner) if inner.downcast_ref().is_some_and(is_turned_away) => {
                CallError::TurnedAway(cause)
            }
            _ => CallError::Unreadable(cause),
        },
        _ => CallError::Lost(cause),
    }
}

/// These statuses say that the request was not carried out.
fn is_turned_away(failed: &Failed) -> bool {
    [401, 403, 405, 413, 429].contains(&failed.status.as_u16())
}
