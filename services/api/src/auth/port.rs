//! Authenticates the port's requests, on a ledger's node and on a gateway node: by a key, or on `/mcp` by a token.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, Request, State};
use axum::middleware::Next;
use axum::response::Response;
use deedlog_access::keys::{Credential, Keys, Lapse};
use deedlog_client::Client;
use deedlog_command::{Caller, Route, require};
use deedlog_config::Settings;
use deedlog_events::identity::{Principal, Refusal, Role};
use deedlog_policy::access::Action;
use deedlog_policy::grants::through_gateway;
use http::request::Parts;
use http::{HeaderMap, header};
use tonic::Status;

use super::cut;
use super::failures::Failures;
use super::oauth::{self, Issuer, Rejected};
use super::owner::acting_for;
use super::stale::Trust;
use crate::authenticated::Authenticated;
use crate::ledger_link::LedgerLink;
use crate::paths;
use crate::refusal::refuse_by;

const APPENDS: [&str; 2] = [paths::APPEND, paths::APPEND_STREAM];

/// Where the keys are known from.
pub(crate) enum KeySource {
    Own(Arc<Keys>),
    Fetched(Arc<LedgerLink>),
}

pub(crate) struct Authenticator {
    keys: KeySource,
    pub(super) trust: Trust,
    issuer: Option<Arc<Issuer>>,
    failures: Arc<Failures>,
}

/// A gateway node has its own servers, so it gets no use of this node's.
fn is_for_gateways(path: &str) -> bool {
    path.strip_prefix("/deedlog.v1.")
        .is_some_and(|method| !method.starts_with("Gateway/") && method != "Runs/ApplyUndo")
}

impl Authenticator {
    /// `recorder` appends the failed sign-ins.
    pub(crate) fn new(
        keys: KeySource,
        trust: Trust,
        recorder: Client,
        settings: &Settings,
    ) -> Arc<Self> {
        let issuer = settings.oauth.clone().map(Issuer::start);
        Arc::new(Self { keys, trust, issuer, failures: Failures::start(recorder) })
    }

    /// The protected-resource metadata, which needs no key. There is none without an issuer.
    pub(crate) fn oauth_routes(&self) -> axum::Router {
        self.issuer.as_deref().map(oauth::routes).unwrap_or_default()
    }

    /// Lets the keys that were revoked meanwhile lapse. A gateway node's have, once it is trusted.
    pub(super) async fn catch_up(&self) -> Result<(), Status> {
        match &self.keys {
            KeySource::Own(keys) => Ok(keys.fill_keyring().await?),
            KeySource::Fetched(_) => Ok(()),
        }
    }

    async fn admit(&self, request: &Parts) -> Result<(Credential, Authenticated), Status> {
        let from = request.extensions.get::<ConnectInfo<SocketAddr>>().map(|peer| peer.0.ip());
        let secret = secret(&request.headers).ok_or_else(|| {
            Status::unauthenticated("a key is needed, as X-API-Key or Authorization: Bearer; make one with `deedlog keys create`")
        })?;
        // A JWT has dots, and a key has none.
        let credential = match self.issuer.as_ref().filter(|_| secret.contains('.')) {
            Some(issuer) if request.uri.path() == paths::MCP => {
                self.by_token(issuer, secret, from).await?
            }
            Some(_) => {
                return Err(Status::unauthenticated(
                    "a token opens only /mcp; here a key is needed",
                ));
            }
            None => self.by_key(secret, request.uri.path(), from).await?,
        };
        let relayed = self.relayed(&credential.principal, request).await?;
        let route = if relayed.is_some() { Route::GatewayNode } else { Route::Direct };
        let Credential { principal, revoked, .. } = relayed.unwrap_or_else(|| credential.clone());
        let caller = Caller { principal, route, revoked };
        let sender =
            Authenticated { caller, is_external: true, credential: Some(credential.clone()) };
        Ok((credential, sender))
    }

    async fn by_key(
        &self,
        secret: &str,
        path: &str,
        from: Option<IpAddr>,
    ) -> Result<Credential, Status> {
        let (known, unknown) = match &self.keys {
            KeySource::Own(keys) => (
                keys.recognise(secret).await.map_err(Status::from)?,
                "this key is unknown, or was revoked",
            ),
            KeySource::Fetched(link) => (
                link.recognise(secret).await?.filter(|credential| {
                    credential.principal.grant.role == Role::Agent || path == paths::METRICS
                }),
                "this key is unknown, or was revoked, or is not for this gateway node, which serves agents within its own scopes",
            ),
        };
        let Some(credential) = known else {
            self.failures.note(Refusal::UnknownKey, None, from);
            return Err(Status::unauthenticated(unknown));
        };
        let (reason, message) = match credential.lapse() {
            None => return Ok(credential),
            Some(Lapse::Revoked) => (Refusal::RevokedKey, "this key was revoked"),
            Some(Lapse::Expired) => (Refusal::ExpiredKey, "this key has expired"),
            Some(Lapse::Suspended) => (
                Refusal::SuspendedKey,
                "this key is suspended: the ledger was restored, and its owner has yet to run `deedlog confirm restore`",
            ),
        };
        self.failures.note(reason, Some(credential.principal.agent()), from);
        Err(Status::unauthenticated(message))
    }

    async fn by_token(
        &self,
        issuer: &Issuer,
        token: &str,
        from: Option<IpAddr>,
    ) -> Result<Credential, Status> {
        let mut credential = issuer.check(token).await.map_err(|rejected| match rejected {
            Rejected::Token(reason, why) => {
                self.failures.note(reason, None, from);
                Status::unauthenticated(format!("this token is refused: {why}"))
            }
            Rejected::Otherwise(status) => status,
        })?;
        let name = &credential.principal.name;
        credential.revoked = match &self.keys {
            KeySource::Own(keys) => keys.holder_revoked(name).await?,
            KeySource::Fetched(link) => link.holder_revoked(name).await?,
        };
        if credential.revoked.is_cancelled() {
            self.failures.note(Refusal::RevokedKey, Some(name), from);
            return Err(Status::unauthenticated("this token's holder was revoked"));
        }
        if let KeySource::Fetched(link) = &self.keys {
            let grant = through_gateway(&link.own_grant().await?, &credential.principal.grant)
                .ok_or_else(|| {
                    Status::permission_denied("this token's scopes lie outside this gateway node's")
                })?;
            Arc::make_mut(&mut credential.principal).grant = grant;
        }
        Ok(credential)
    }

    /// The caller that a gateway node acts for, if the request is such. `deedlog mcp --url` names
    /// a local agent, for which no key can vouch, and so acts as its key.
    async fn relayed(
        &self,
        sender: &Principal,
        request: &Parts,
    ) -> Result<Option<Credential>, Status> {
        let claimed = acting_for(&request.headers)?.filter(|claimed| !claimed.is_local_agent());
        let (KeySource::Own(keys), Some(claimed)) = (&self.keys, claimed) else { return Ok(None) };
        require(sender, Action::RunGateway).map_err(Status::from)?;
        let path = request.uri.path();
        if !is_for_gateways(path) {
            return Err(Status::permission_denied(
                "a gateway node may not ask this for its callers",
            ));
        }
        let credential = keys.relayed_caller(sender, claimed).await.map_err(Status::from)?;
        match credential.lapse() {
            // The outcome of a call that was under way is still recorded.
            Some(lapse) if !APPENDS.contains(&path) => {
                Err(Status::permission_denied(lapse.to_string()))
            }
            _ => Ok(Some(credential)),
        }
    }
}

pub(crate) async fn by_key(
    State(authenticator): State<Arc<Authenticator>>,
    request: Request,
    next: Next,
) -> Response {
    let (mut parts, body) = request.into_parts();
    // First, so that the key is checked against no less than the trust rests on.
    let needs_trust = authenticator.trust.is_needed_by(&parts);
    if needs_trust
        && parts.uri.path() != paths::MCP
        && let Err(refusal) = authenticator.trust.check()
    {
        return refuse_by(&parts.headers, refusal);
    }
    let (credential, sender) = match authenticator.admit(&parts).await {
        Ok(admitted) => admitted,
        Err(status) => {
            let challenge =
                authenticator.issuer.as_ref().filter(|_| parts.uri.path() == paths::MCP).and_then(
                    |issuer| issuer.challenge(status.code(), secret(&parts.headers).is_some()),
                );
            let mut response = refuse_by(&parts.headers, status);
            if let Some(challenge) = challenge {
                response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
            }
            return response;
        }
    };
    // No handler has a use for them, so none can pass them on.
    parts.headers.remove(header::AUTHORIZATION);
    parts.headers.remove("x-api-key");
    parts.extensions.insert(sender);
    let doubted = async move {
        if needs_trust { authenticator.trust.run_out().await } else { std::future::pending().await }
    };
    cut::while_good(credential, doubted, Request::from_parts(parts, body), next).await
}

pub(crate) fn secret(headers: &HeaderMap) -> Option<&str> {
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let bearer = || {
        text("authorization")?
            .split_once(' ')
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
    };
    text("x-api-key").or_else(|| Some(bearer()?.1)).map(str::trim)
}
