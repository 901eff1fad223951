//! The checks of Host and Origin, which come before any key.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use deedlog_config::Settings;
use http::header::{self, HeaderValue};
use http::uri::Authority;
use http::{Method, StatusCode};
use tonic::Status;

use crate::refusal::refuse;

/// Which sites may use the port. A page from any other must not, even through a rebound name.
pub(crate) struct PortRules {
    hosts: Vec<String>,
    origins: Vec<String>,
}

impl PortRules {
    pub(crate) fn new(settings: &Settings) -> Self {
        let resource = settings.oauth.as_ref().and_then(|oauth| oauth.resource.url.host_str());
        let hosts = settings.allowed_hosts.iter().cloned().chain(resource.map(str::to_owned));
        Self { hosts: hosts.collect(), origins: settings.allowed_origins.clone() }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_an_address_localhost_or_a_listed_name() {
        let rules = PortRules { hosts: vec!["ledger.example".into()], origins: Vec::new() };
        for host in ["127.0.0.1:8080", "[::1]:8080", "LOCALHOST", "ledger.example:443"] {
            assert!(rules.admits_host(host), "{host}");
        }
        for host in ["", "other.example", "localhost.other.example", "127.0.0.1.other.example"] {
            assert!(!rules.admits_host(host), "{host}");
        }
    }
}
