//! The parts of a request. A name that is not known is an error, since ignoring a misspelt filter
//! or scope would answer another question.

use std::convert::Infallible;
use std::fmt::Display;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRequest, FromRequestParts, Request};
use deedlog_proto::{ActivityFilter, MAX_MESSAGE_BYTES, MAX_SMALL_MESSAGE_BYTES};
use http::StatusCode;
use http::request::Parts;
use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer};
use utoipa::ToSchema;

use crate::authenticated::Authenticated;
use crate::backend::Backend;
use crate::connections::Connection;
use crate::refusal::Problem;

const MAX_KEYLESS_BYTES: usize = 64 * 1024;
/// More than any query has names that it knows.
const MAX_UNKNOWN_NOTED: usize = 64;

/// The commands, and who is calling them.
pub(super) struct Session {
    pub(super) backend: Arc<Backend>,
    pub(super) sender: Authenticated,
}

impl FromRequestParts<Arc<Backend>> for Session {
    type Rejection = Problem;

    async fn from_request_parts(
        parts: &mut Parts,
        backend: &Arc<Backend>,
    ) -> Result<Self, Problem> {
        Ok(Self { backend: Arc::clone(backend), sender: Authenticated::of(&parts.extensions)? })
    }
}

/// A request that has no fields.
pub(super) struct Empty<T>(pub(super) T);

impl<S: Sync, T: Default> FromRequestParts<S> for Empty<T> {
    type Rejection = Infallible;

    async fn from_request_parts(_: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self(T::default()))
    }
}

pub(super) struct Path<T>(pub(super) T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        Ok(Self(path.map_err(|rejection| Problem::invalid(rejection.body_text()))?.0))
    }
}

/// An id in a path. A browser drops a segment that is `.` or `..`, so a `~` may stand before any.
pub(super) struct PathId(pub(super) String);

impl<S: Send + Sync> FromRequestParts<S> for PathId {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let Path(id) = Path::<String>::from_request_parts(parts, state).await?;
        Ok(Self(id.strip_prefix('~').unwrap_or(&id).to_owned()))
    }
}

pub(super) struct Query<T>(pub(super) T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let (query, unknown) = read_query(parts)?;
        refuse_unknown("parameter", unknown.first()).map(|()| Self(query))
    }
}

/// A query that holds activity's filters beside `T`.
pub(super) struct Filtered<T>(pub(super) Option<ActivityFilter>, pub(super) T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Filtered<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let (filter, not_filters) = read_query(parts)?;
        let (rest, not_rest) = read_query(parts)?;
        refuse_unknown("parameter", not_filters.iter().find(|name| not_rest.contains(name)))?;
        Ok(Self(Some(filter), rest))
    }
}

/// The body as it came.
pub(super) struct Upload(pub(super) Bytes);

impl<S: Send + Sync> FromRequest<S> for Upload {
    type Rejection = Problem;

    async fn from_request(mut request: Request, state: &S) -> Result<Self, Problem> {
        let has_key = request.extensions().get::<Authenticated>().is_some();
        let limit = if has_key { MAX_MESSAGE_BYTES } else { MAX_KEYLESS_BYTES };
        DefaultBodyLimit::max(limit).apply(&mut request);
        let keyless = request.extensions().get::<Arc<Connection>>().filter(|_| !has_key).cloned();
        let turn = keyless.as_ref().map(|connection| connection.keyless_body.try_acquire());
        let _turn = turn.transpose().map_err(|_| {
            let advice = "without a key, a connection sends one body at a time; try again";
            Problem::new(StatusCode::TOO_MANY_REQUESTS, advice)
        })?;
        let bytes = Bytes::from_request(request, state).await;
        bytes.map(Self).map_err(|rejection| match rejection.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => {
                Problem::new(status, format!("a body has a limit of {limit} bytes"))
            }
            status => Problem::new(status, rejection.body_text()),
        })
    }
}

/// A JSON object. No body at all is an empty one.
pub(super) struct Body<T>(pub(super) T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let Upload(bytes) = Upload::from_request(request, state).await?;
        // UTF-8 alone, which is what admission has judged its cost by.
        let (text, is_malformed) = encoding_rs::UTF_8.decode_with_bom_removal(&bytes);
        if is_malformed {
            return Err(Problem::invalid("the body must be UTF-8"));
        }
        let json = match text.as_bytes().trim_ascii() {
            [] => &b"{}"[..],
            json @ [b'{', ..] => json,
            _ => return Err(Problem::invalid("the body must be a JSON object")),
        };
        let mut reader = serde_json::Deserializer::from_slice(json);
        let (body, unknown) = read(&mut reader)?;
        reader.end().map_err(Problem::invalid)?;
        refuse_unknown("field", unknown.first()).map(|()| Self(body))
    }
}

/// A [`Body`] that is a proto message, and is held to the size that gRPC takes of it.
pub(super) struct Message<T>(pub(super) T);

impl<S: Send + Sync, T: DeserializeOwned + prost::Message> FromRequest<S> for Message<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let Body(message) = Body::<T>::from_request(request, state).await?;
        if message.encoded_len() > MAX_SMALL_MESSAGE_BYTES {
            return Err(Problem::invalid(format!(
                "the message is too long; the limit is: {MAX_SMALL_MESSAGE_BYTES} bytes"
            )));
        }
        Ok(Self(message))
    }
}

fn read_query<T: DeserializeOwned>(parts: &Parts) -> Result<(T, Vec<String>), Problem> {
    let pairs = url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
    read(serde_urlencoded::Deserializer::new(pairs))
}

/// The value, and the names that it has no place for.
fn read<'de, T: DeserializeOwned>(
    input: impl Deserializer<'de, Error: Display>,
) -> Result<(T, Vec<String>), Problem> {
    let mut unknown = Vec::new();
    let mut note = |path: serde_ignored::Path<'_>| {
        if unknown.len() < MAX_UNKNOWN_NOTED {
            unknown.push(path.to_string());
        }
    };
    let value =
        serde_path_to_error::deserialize(serde_ignored::Deserializer::new(input, &mut note));
    Ok((value.map_err(Problem::invalid)?, unknown))
}

fn refuse_unknown(what: &str, name: Option<&String>) -> Result<(), Problem> {
    name.map_or(Ok(()), |name| Err(Problem::invalid(format!("unknown {what} `{name}`"))))
}

/// The body of a request that only says why.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default)]
pub(super) struct Reason {
    pub(super) reason: String,
}
