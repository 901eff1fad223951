//! Who a request is from, by the door that it came through.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use deedlog_config::Settings;
use deedlog_events::identity::Principal;
use deedlog_gateway::Caller;
use deedlog_proto::PRINCIPAL_HEADER;
use http::header::{self, HeaderValue};
use http::uri::Authority;
use http::{Method, StatusCode};
use tonic::Status;

use crate::{Shared, grpc, rest};

/// In the extensions of every request that reaches a service.
#[derive(Clone)]
pub(crate) struct Access {
    pub(crate) principal: Arc<Principal>,
    /// Whether a gateway of the owner's is acting for the principal.
    pub(crate) by_gateway: bool,
    /// Whether it came from outside this process.
    pub(crate) external: bool,
}

pub(crate) async fn in_process(request: Request, next: Next) -> Response {
    as_owner(request, next, false).await
}

pub(crate) async fn on_socket(
    State(shared): State<Arc<Shared>>,
    request: Request,
    next: Next,
) -> Response {
    let _in_use = shared.usage.begin();
    as_owner(request, next, true).await
}

async fn as_owner(mut request: Request, next: Next, external: bool) -> Response {
    let acting_for =
        request.headers().get(PRINCIPAL_HEADER).map(|json| serde_json::from_slice(json.as_bytes()));
    let (principal, by_gateway) = match acting_for {
        None => (Principal::owner(), false),
        Some(Ok(principal)) => (principal, true),
        Some(Err(_)) => {
            return refuse(
                &request,
                Status::invalid_argument(format!("{PRINCIPAL_HEADER} is malformed")),
            );
        }
    };
    request.extensions_mut().insert(Access {
        principal: Arc::new(principal),
        by_gateway,
        external,
    });
    next.run(request).await
}

pub(crate) async fn by_key(
    State(shared): State<Arc<Shared>>,
    mut request: Request,
    next: Next,
) -> Response {
    let Some(key) = key(request.headers()) else {
        let how = "a key is needed, as X-API-Key or Authorization: Bearer; make one with `deedlog keys create`";
        return refuse(&request, Status::unauthenticated(how));
    };
    let principal = match shared.node.authenticate(&key).await {
        Ok(Some(principal)) => principal,
        Ok(None) => {
            return refuse(
                &request,
                Status::unauthenticated("this key is unknown, or was revoked"),
            );
        }
        Err(error) => return refuse(&request, grpc::status(error)),
    };
    let _in_use = shared.usage.begin();
    request.extensions_mut().insert(Access {
        principal: Arc::new(principal),
        by_gateway: false,
        external: true,
    });
    next.run(request).await
}

fn key(headers: &http::HeaderMap) -> Option<String> {
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let bearer = || {
        text("authorization")?
            .split_once(' ')
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
    };
    text("x-api-key").or_else(|| Some(bearer()?.1)).map(|key| key.trim().to_owned())
}

pub(crate) async fn as_mcp_caller(
    State(shared): State<Arc<Shared>>,
    mut request: Request,
    next: Next,
) -> Response {
    if let Some(Access { principal, .. }) = request.extensions().get() {
        let caller = Caller::new(Principal::clone(principal), shared.client_for(principal), None);
        request.extensions_mut().insert(caller);
    }
    next.run(request).await
}

/// Which sites may use the port. A page from any other must not, even through a rebound name.
pub(crate) struct PortRules {
    hosts: Vec<String>,
    origins: Vec<String>,
}

impl PortRules {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self { hosts: settings.allowed_hosts.clone(), origins: settings.allowed_origins.clone() }
    }

    fn admits_host(&self, authority: &str) -> bool {
        authority.parse::<Authority>().is_ok_and(|authority| {
            let host = authority.host();
            host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || self
                    .hosts
                    .iter()
                    .map(String::as_str)
                    .chain(["localhost"])
                    .any(|name| name.eq_ignore_ascii_case(host))
        })
    }
}

pub(crate) async fn check_site(
    State(rules): State<Arc<PortRules>>,
    request: Request,
    next: Next,
) -> Response {
    let named = request.headers().get(header::HOST).and_then(|host| host.to_str().ok());
    let host =
        named.or_else(|| request.uri().authority().map(Authority::as_str)).unwrap_or_default();
    if !rules.admits_host(host) {
        return refuse(
            &request,
            Status::permission_denied("this Host is not allowed; add it to allowed_hosts"),
        );
    }
    let is_own = |origin: &HeaderValue| {
        origin
            .to_str()
            .ok()
            .and_then(|origin| origin.split_once("://"))
            .is_some_and(|(_, site)| site == host)
    };
    let Some(origin) =
        request.headers().get(header::ORIGIN).filter(|origin| !is_own(origin)).cloned()
    else {
        return next.run(request).await;
    };
    if !rules.origins.iter().any(|allowed| origin == allowed.trim_end_matches('/')) {
        return refuse(
            &request,
            Status::permission_denied("this Origin is not allowed; add it to allowed_origins"),
        );
    }
    let mut response = if request.method() == Method::OPTIONS {
        StatusCode::NO_CONTENT.into_response()
    } else {
        next.run(request).await
    };
    response.headers_mut().extend([
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin),
        (header::ACCESS_CONTROL_ALLOW_HEADERS, HeaderValue::from_static("authorization, *")),
        (header::ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("*")),
        (header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("*")),
        (header::VARY, HeaderValue::from_static("origin")),
    ]);
    response
}

/// An error in the protocol that the request speaks.
pub(crate) fn refuse(request: &Request, status: Status) -> Response {
    let is_grpc = request
        .headers()
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"));
    if is_grpc { status.into_http() } else { rest::Problem::from(status).into_response() }
}
