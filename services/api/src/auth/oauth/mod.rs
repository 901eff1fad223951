//! `/mcp` as an OAuth resource server: it names its issuer (RFC 9728), and checks that issuer's JWTs.

mod jwks;
mod signatures;

use std::sync::Arc;
use std::time::Duration;

use axum::routing::get;
use axum::{Json, Router};
use deedlog_access::keys::Credential;
use deedlog_config::OAuth;
use deedlog_events::identity::{Grant, Principal, Refusal};
use deedlog_policy::grants::combined;
use http::HeaderValue;
use jsonwebtoken::errors::{Error, ErrorKind};
use jsonwebtoken::{AlgorithmFamily, Validation};
use serde::Deserialize;
use serde_json::{Value, json};
use tonic::{Code, Status};

use self::jwks::KeySet;

const METADATA: &str = "/.well-known/oauth-protected-resource";
/// How far ahead the issuer's clock may be, for a token's `nbf`.
const CLOCK_SKEW: Duration = Duration::from_secs(60);

pub(super) struct Issuer {
    config: OAuth,
    keys: Arc<KeySet>,
}

pub(super) enum Rejected {
    Token(Refusal, String),
    /// The token may be good.
    Otherwise(Status),
}

#[derive(Deserialize)]
struct Claims {
    sub: String,
    exp: f64,
    #[serde(default)]
    scope: Value,
    /// Entra ID's and Okta's name for it.
    #[serde(default)]
    scp: Value,
}

impl Issuer {
    pub(super) fn start(config: OAuth) -> Arc<Self> {
        signatures::install();
        Arc::new(Self { keys: KeySet::start(&config), config })
    }

    /// It costs no round trip, unless the token names a signing key that is not yet known.
    pub(super) async fn check(&self, token: &str) -> Result<Credential, Rejected> {
        let header = jsonwebtoken::decode_header(token).map_err(invalid)?;
        // A shared secret would let whoever can check a token make one.
        if header.alg.family() == AlgorithmFamily::Hmac {
            return Err(invalid(ErrorKind::InvalidAlgorithm.into()));
        }
        let mut rules = Validation::new(header.alg);
        rules.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        rules.set_issuer(&[&self.config.issuer.text]);
        rules.set_audience(&[self.config.audience.as_ref().unwrap_or(&self.config.resource.text)]);
        rules.validate_nbf = true;
        rules.leeway = CLOCK_SKEW.as_secs();

        let keys = self.keys.named(header.kid.as_deref()).await;
        let keys = keys.map_err(|problem| Rejected::Otherwise(Status::unavailable(problem)))?;
        let mut decoded = Err(ErrorKind::InvalidSignature.into());
        for key in keys.iter().filter(|key| key.family() == header.alg.family()) {
            decoded = jsonwebtoken::decode::<Claims>(token, key, &rules);
            if !matches!(&decoded, Err(error) if *error.kind() == ErrorKind::InvalidSignature) {
                break;
            }
        }
        let claims = decoded.map_err(invalid)?.claims;
        let expires_us = (claims.exp * 1e6) as i64;
        if expires_us <= deedlog_events::time::now_us() {
            return Err(invalid(ErrorKind::ExpiredSignature.into()));
        }
        if claims.sub.is_empty() {
            return Err(invalid(ErrorKind::MissingRequiredClaim("sub".into()).into()));
        }
        let principal =
            Principal::token_holder(Principal::name_of_subject(&claims.sub), self.grant(&claims)?);
        Ok(Credential::new(principal, Some(expires_us)))
    }

    fn grant(&self, claims: &Claims) -> Result<Grant, Rejected> {
        let lists = [&claims.scope, &claims.scp]
            .into_iter()
            .flat_map(|claim| claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice));
        let held: Vec<&str> =
            lists.filter_map(Value::as_str).flat_map(str::split_whitespace).collect();
        let granted = self.config.scopes.iter().filter(|(scope, _)| held.contains(&scope.as_str()));
        combined(granted.map(|(_, permissions)| permissions.clone().into()).collect()).ok_or_else(
            || {
                let needed =
                    format!("this token needs one of the scopes: {}", self.scopes().join(" "));
                Rejected::Otherwise(Status::permission_denied(needed))
            },
        )
    }

    fn scopes(&self) -> Vec<&str> {
        self.config.scopes.keys().map(String::as_str).collect()
    }

    /// The `WWW-Authenticate` of a refusal, which tells a client where to get a token.
    pub(super) fn challenge(&self, refusal: Code, had_secret: bool) -> Option<HeaderValue> {
        let error = match refusal {
            Code::Unauthenticated if had_secret => r#"error="invalid_token", "#.to_owned(),
            Code::Unauthenticated => String::new(),
            Code::PermissionDenied => {
                format!(r#"error="insufficient_scope", scope="{}", "#, self.scopes().join(" "))
            }
            _ => return None,
        };
        let resource = &self.config.resource.url;
        let origin = resource.origin().ascii_serialization();
        let path = resource.path().trim_end_matches('/');
        format!(r#"Bearer {error}resource_metadata="{origin}{METADATA}{path}""#).try_into().ok()
    }
}

pub(super) fn routes(issuer: &Issuer) -> Router {
    let metadata = get(Json(json!({
        "resource": issuer.config.resource.text,
        "authorization_servers": [issuer.config.issuer.text],
        "scopes_supported": issuer.scopes(),
        "bearer_methods_supported": ["header"],
        "resource_name": "deedlog",
    })));
    Router::new()
        .route(METADATA, metadata.clone())
        .route(&format!("{METADATA}/{{*resource}}"), metadata)
}

fn invalid(error: Error) -> Rejected {
    let why = match error.kind() {
        ErrorKind::ExpiredSignature => {
            return Rejected::Token(Refusal::ExpiredToken, "it has expired".into());
        }
        ErrorKind::ImmatureSignature => "it is not valid yet".into(),
        ErrorKind::InvalidIssuer => "it is from another issuer".into(),
        ErrorKind::InvalidAudience => "it is for another audience".into(),
        ErrorKind::InvalidSignature => "no key of the issuer's signed it".into(),
        ErrorKind::InvalidAlgorithm => "it is not signed with a public-key algorithm".into(),
        ErrorKind::MissingRequiredClaim(claim) => format!("it has no {claim}"),
        _ => "it is not a signed JWT with iss, aud, sub and exp".into(),
    };
    Rejected::Token(Refusal::InvalidToken, why)
}
