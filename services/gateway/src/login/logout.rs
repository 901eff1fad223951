//! Ends a login: here, and at its issuer where that can revoke tokens (RFC 7009).

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use deedlog_config::Server;
use oauth2::TokenResponse;
use serde::Serialize;

use super::flow::{failure, secure};
use super::store::{Saved, Store};
use super::{FOLDER, LoginError, url_of};
use crate::http_client::{root_cause, without_redirects};

const ISSUER_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Serialize)]
pub struct LoggedOut {
    /// Whether there was a login.
    pub removed: bool,
    pub revoked: bool,
    /// Why its tokens are still good.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

/// The tokens are deleted whatever the issuer says.
pub async fn log_out(server: &Server, data: &Path) -> Result<LoggedOut, LoginError> {
    let url = url_of(server).map_err(|problem| LoginError::Unsuitable(problem.into()))?;
    let masker = Arc::default();
    let store = Store::new(&data.join(FOLDER), &server.name, url, Arc::clone(&masker));
    let _guard = store.lock().await.map_err(failure(&masker))?;
    let saved = store.read().map_err(failure(&masker))?;
    let removed = store.remove().map_err(failure(&masker))?;
    let Some(saved) = saved else {
        return Ok(LoggedOut { removed, revoked: false, problem: None });
    };
    let problem = revoke(server, &saved).await.err();
    Ok(LoggedOut { removed, revoked: problem.is_none(), problem })
}

async fn revoke(server: &Server, saved: &Saved) -> Result<(), String> {
    let field = |name: &str| saved.metadata.additional_fields.get(name);
    let endpoint = field("revocation_endpoint").and_then(|it| it.as_str());
    let endpoint = endpoint.ok_or("its issuer has no way to revoke them")?;
    let endpoint =
        secure("its issuer's revocation endpoint", endpoint).map_err(|it| it.to_string())?;
    let methods = field("revocation_endpoint_auth_methods_supported").and_then(|it| it.as_array());
    let wants_basic = methods.is_none_or(|all| !all.contains(&"client_secret_post".into()));
    let configured = server.oauth.as_ref().and_then(|oauth| oauth.client_secret.as_ref());
    let secret = saved.client_secret.as_ref().or(configured);
    let client_id = &saved.credentials.client_id;

    let http = without_redirects().timeout(ISSUER_TIMEOUT).build();
    let http = http.map_err(|error| root_cause(&error))?;
    let mut refusal = None;
    for (kind, token) in tokens(saved) {
        let mut form = vec![("token", token), ("token_type_hint", kind), ("client_id", client_id)];
        let mut request = http.post(endpoint.clone());
        match secret {
            Some(secret) if wants_basic => {
                request = request.basic_auth(encoded(client_id), Some(encoded(secret)))
            }
            Some(secret) => form.push(("client_secret", secret)),
            None => {}
        }
        let answer = request.form(&form).send().await;
        let answer = answer
            .map_err(|error| format!("its issuer cannot be reached: {}", root_cause(&error)))?;
        if !answer.status().is_success() {
            refusal
                .get_or_insert(format!("its issuer answered {} for the {kind}", answer.status()));
        }
    }
    refusal.map_or(Ok(()), Err)
}

/// The one that lasts longer comes first.
fn tokens(saved: &Saved) -> Vec<(&str, &str)> {
    let Some(tokens) = &saved.credentials.token_response else { return Vec::new() };
    let refresh = tokens.refresh_token().map(|token| ("refresh_token", token.secret().as_str()));
    refresh.into_iter().chain([("access_token", tokens.access_token().secret().as_str())]).collect()
}

/// As RFC 6749 has it for Basic authentication.
fn encoded(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
