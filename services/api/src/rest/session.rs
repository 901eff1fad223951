//! Who the caller is, and the tickets that stand for its key.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use deedlog_command::require;
use deedlog_policy::access::{Action, allows};
use http::{HeaderValue, StatusCode};
use serde::{Deserialize, Serialize};
use tonic::Status;
use url::form_urlencoded;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::adapter::{PREFIX, Routes};
use super::envelope::{Answer, data};
use super::extract::Body;
use crate::auth;
use crate::authenticated::Authenticated;
use crate::backend::{Backend, is_of_link};
use crate::dashboard::Purpose;
use crate::refusal::Problem;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(get_caller)).routes(routes!(create_token))
}

/// Those that need no key.
pub(super) fn open_routes() -> Routes {
    Routes::new().routes(routes!(sign_in))
}

#[derive(Serialize, ToSchema)]
struct Caller {
    name: String,
    role: String,
    /// Whether a sign-in link made its key, so that signing out should revoke it.
    is_of_link: bool,
    may: Abilities,
}

#[derive(Serialize, ToSchema)]
struct Abilities {
    read_facts: bool,
    read_content: bool,
    /// Search the content that it may read, which may be only its own.
    search: bool,
    /// Get receipts of the calls that it sees, and not only of its own.
    get_receipts: bool,
    use_memory: bool,
    call_tools: bool,
    /// Answer held calls and changed tools.
    review: bool,
    administer: bool,
}

/// Who the key belongs to, and what its role and scopes allow
#[utoipa::path(get, path = "/me", tag = "session", responses((status = OK, body = Caller)))]
async fn get_caller(Extension(sender): Extension<Authenticated>) -> Answer {
    let principal = sender.caller.principal;
    let may = |action| require(&principal, action).is_ok();
    let has_role = |action| allows(principal.grant.role, action);
    data(Caller {
        name: principal.name.clone(),
        role: principal.grant.role.to_string(),
        is_of_link: is_of_link(&principal),
        may: Abilities {
            read_facts: may(Action::ReadFacts),
            read_content: may(Action::ReadContent),
            search: has_role(Action::ReadContent) || !has_role(Action::ReadFacts),
            get_receipts: has_role(Action::ReadFacts),
            use_memory: may(Action::UseMemory),
            call_tools: may(Action::CallTools),
            review: may(Action::Review),
            administer: may(Action::Administer),
        },
    })
}

#[derive(Deserialize, ToSchema)]
struct TokenWanted {
    /// stream, the default, serves /stream. download serves /bundle or /activity/export, once.
    purpose: Option<Purpose>,
}

#[derive(Serialize, ToSchema)]
struct Token {
    token: String,
    expires_in_seconds: u64,
}

/// A token to send as `?token=`, for `EventSource` and links, which cannot send a header
#[utoipa::path(post, path = "/tokens", tag = "session", request_body = TokenWanted,
    responses((status = OK, body = Token)))]
async fn create_token(
    State(backend): State<Arc<Backend>>,
    Extension(sender): Extension<Authenticated>,
    Extension(Presented(key)): Extension<Presented>,
    Body(TokenWanted { purpose }): Body<TokenWanted>,
) -> Answer {
    let purpose = purpose.unwrap_or(Purpose::Stream);
    let token = backend.dashboard.tickets.issue(purpose, &sender.caller.principal.name, key);
    let token = token.map_err(Status::from)?;
    let lifetime = purpose.lifetime();
    data(Token { token, expires_in_seconds: lifetime.as_secs() })
}

/// The key of a request for a token. Authentication takes it out of the headers.
#[derive(Clone)]
struct Presented(String);

/// Runs before authentication. It takes a token out of the query, and puts its key in the header.
pub(crate) async fn carry_tokens(
    State(backend): State<Arc<Backend>>,
    mut request: Request,
    next: Next,
) -> Response {
    let purpose = match request.uri().path().strip_prefix(PREFIX) {
        Some("/stream") => Purpose::Stream,
        Some("/bundle" | "/activity/export") => Purpose::Download,
        Some("/tokens") => {
            let key = auth::secret(request.headers()).unwrap_or_default().to_owned();
            request.extensions_mut().insert(Presented(key));
            return next.run(request).await;
        }
        _ => return next.run(request).await,
    };
    let pairs = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    let (tokens, rest): (Vec<_>, Vec<_>) =
        pairs.into_owned().partition(|(name, _)| name == "token");
    let Some((_, token)) = tokens.first() else { return next.run(request).await };
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(rest).finish();
    let Ok(uri) = format!("{}?{query}", request.uri().path()).parse() else {
        return Problem::invalid("the query is too long").into_response();
    };
    let key = backend.dashboard.tickets.redeem(purpose, token);
    let Some(key) = key.and_then(|key| HeaderValue::try_from(format!("Bearer {key}")).ok()) else {
        let stale =
            "this token is unknown, used, expired or for another route; POST /api/v1/tokens";
        return Problem::new(StatusCode::UNAUTHORIZED, stale).into_response();
    };
    *request.uri_mut() = uri;
    request.headers_mut().insert(http::header::AUTHORIZATION, key);
    next.run(request).await
}

#[derive(Deserialize, ToSchema)]
struct SignIn {
    /// From the link that `deedlog dashboard` printed.
    code: String,
    /// The key that the browser had. If a link gave it, it is revoked.
    replaces: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct SignedIn {
    key: String,
}

/// Exchanges a sign-in link's code for its key, once
#[utoipa::path(post, path = "/sign-in", tag = "session", request_body = SignIn, security(()),
    responses((status = OK, body = SignedIn)))]
async fn sign_in(
    State(backend): State<Arc<Backend>>,
    Body(SignIn { code, replaces }): Body<SignIn>,
) -> Answer {
    let stale = "this link was used already, or has expired; `deedlog dashboard` prints a new one";
    let key = backend.sign_in(&code, replaces.as_deref()).await?;
    data(SignedIn { key: key.ok_or_else(|| Problem::new(StatusCode::UNAUTHORIZED, stale))? })
}
