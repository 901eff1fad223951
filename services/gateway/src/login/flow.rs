//! The authorization code flow, with PKCE: discovery, registration, and the exchange of the code.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use deedlog_config::{SecureUrl, Server};
use deedlog_policy::secrets::Masker;
use rmcp::transport::auth::{
    AuthError, AuthorizationMetadata, AuthorizationRequest, AuthorizationSession, CredentialStore,
    InMemoryCredentialStore,
};
use url::Url;

use super::store::{Saved, Store};
use super::{FOLDER, manager, url_of};
use crate::http_client::root_cause;
use crate::ids;

#[derive(Debug, thiserror::Error)]
pub enum LoginError {
    /// The config must change first.
    #[error("{0}")]
    Unsuitable(String),
    #[error("{0}")]
    Unreachable(String),
    #[error("{0}")]
    Refused(String),
}

/// A login that waits for its person to come back from the issuer.
pub struct PendingLogin {
    session: AuthorizationSession,
    page: Url,
    metadata: AuthorizationMetadata,
    registered_secret: Option<String>,
    wanted_scopes: BTreeSet<String>,
    /// Holds the tokens until they are saved, so that a failed login leaves an earlier one alone.
    granted: InMemoryCredentialStore,
    store: Store,
    masker: Arc<Masker>,
}

impl PendingLogin {
    /// Finds the server's issuer, and registers with it unless the config names a client.
    pub async fn begin(server: &Server, data: &Path, redirect: &str) -> Result<Self, LoginError> {
        let url = url_of(server).map_err(|problem| LoginError::Unsuitable(problem.into()))?;
        secure("its url", url)?;
        let masker = Arc::new(Masker::new(crate::credentials::known(server)));
        let oauth = server.oauth.clone().unwrap_or_default();
        let failed = failure(&masker);
        let mut manager = manager(url, &oauth).await.map_err(&failed)?;
        let found = manager.resolve_metadata().await.map_err(&failed)?;
        let metadata = found.metadata;
        secure("its issuer's sign-in page", &metadata.authorization_endpoint)?;
        secure("its issuer's token endpoint", &metadata.token_endpoint)?;
        if let Some(endpoint) = &metadata.registration_endpoint {
            secure("its issuer's registration endpoint", endpoint)?;
        }
        let granted = InMemoryCredentialStore::new();
        manager.set_metadata(metadata.clone());
        manager.set_credential_store(granted.clone());

        let scopes = oauth.scopes.filter(|scopes| !scopes.is_empty());
        let mut scopes = scopes.unwrap_or_else(|| manager.select_scopes(None, &[]));
        let store = Store::new(&data.join(FOLDER), &server.name, url, Arc::clone(&masker));
        // A step up keeps what was granted, or the next call would lack that.
        let last = store.read().map_err(&failed)?.filter(|it| !it.wanted_scopes.is_empty());
        let wanted_scopes: BTreeSet<String> = last
            .into_iter()
            .flat_map(|it| it.wanted_scopes.into_iter().chain(it.credentials.granted_scopes))
            .collect();
        scopes.retain(|scope| !wanted_scopes.contains(scope));
        scopes.extend(wanted_scopes.iter().cloned());
        let (client_id, registered_secret) = match oauth.client_id {
            Some(client_id) => (client_id, None),
            None => {
                let scopes: Vec<&str> = scopes.iter().map(String::as_str).collect();
                let registered = manager.register_client("deedlog", redirect, &scopes).await;
                let client = registered.map_err(|error| match found.source.is_discovered() {
                    true => LoginError::Unsuitable(format!(
                        "{}. Register a client with its issuer, and give that as oauth.client_id",
                        failed(error)
                    )),
                    false => LoginError::Refused(
                        "it names no OAuth issuer, and may need no login".into(),
                    ),
                })?;
                (client.client_id, client.client_secret)
            }
        };
        let mut request = AuthorizationRequest::new(redirect)
            .with_scopes(scopes)
            .with_preregistered_client(client_id);
        request.client_secret = registered_secret.clone().or(oauth.client_secret);
        let session = AuthorizationSession::new(manager, request)
            .await
            .map_err(|(_, error)| failed(error))?;
        let page = secure("its issuer's sign-in page", session.get_authorization_url())?;
        Ok(Self {
            session,
            page,
            metadata,
            registered_secret,
            wanted_scopes,
            granted,
            store,
            masker,
        })
    }

    /// The page where the person signs in.
    pub fn page(&self) -> &Url {
        &self.page
    }

    /// Whether `redirect` answers this login, and is not a stray or an older one.
    pub fn is_answered_by(&self, redirect: &Url) -> bool {
        parameter(redirect, "state") == parameter(&self.page, "state")
    }

    /// Trades the redirect's code for tokens, and stores them. Gives the scopes that were granted.
    pub async fn finish(self, redirect: &Url) -> Result<Vec<String>, LoginError> {
        if let Some(error) = parameter(redirect, "error") {
            let why = parameter(redirect, "error_description").map(|why| format!(": {why}"));
            return Err(LoginError::Refused(format!(
                "its issuer said {error}{}",
                why.unwrap_or_default()
            )));
        }
        let failed = failure(&self.masker);
        self.session.handle_callback_url(redirect.as_str()).await.map_err(&failed)?;
        let granted = self.granted.load().await.map_err(&failed)?;
        let (credentials, resource) = granted
            .zip(parameter(&self.page, "resource"))
            .ok_or_else(|| LoginError::Refused("its issuer gave no token".into()))?;
        let scopes = credentials.granted_scopes.clone();
        let id = ids::new_id();
        let metadata = self.metadata;
        let client_secret = self.registered_secret;
        let _guard = self.store.lock().await.map_err(&failed)?;
        self.store
            .write(&Saved {
                id,
                resource,
                metadata,
                client_secret,
                credentials,
                wanted_scopes: self.wanted_scopes,
            })
            .map_err(failed)?;
        Ok(scopes)
    }
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

/// Tokens and passwords cross no network in the clear, and a browser is sent to nothing but a page.
pub(super) fn secure(what: &str, url: &str) -> Result<Url, LoginError> {
    let url = SecureUrl::try_from(url.to_owned());
    url.map(|secure| secure.url).map_err(|rule| LoginError::Unsuitable(format!("{what} {rule}")))
}

pub(super) fn failure(masker: &Arc<Masker>) -> impl Fn(AuthError) -> LoginError + use<> {
    let masker = Arc::clone(masker);
    move |error| {
        let cause = root_cause(&error);
        let masked = |text: String| masker.text(&text).into_owned();
        match error {
            AuthError::DiscoveryRequestFailed { .. } | AuthError::HttpError(_) => {
                LoginError::Unreachable(masked(format!(
                    "it, or its issuer, cannot be reached: {cause}"
                )))
            }
            AuthError::CredentialStoreError(problem) => LoginError::Unreachable(problem),
            other => LoginError::Refused(masked(other.to_string())),
        }
    }
}
