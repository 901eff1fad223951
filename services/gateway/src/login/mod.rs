//! Signing in to upstream servers with OAuth. A person logs in once, and every gateway on that data
//! directory then uses and refreshes the tokens. They are the gateway's own: a caller's never go upstream.

mod flow;
mod logout;
mod store;

use std::path::Path;
use std::sync::Arc;

use deedlog_config::{Launch, OAuthClient, Server};
use deedlog_events::Id;
use deedlog_policy::secrets::Masker;
use parking_lot::Mutex;
use rmcp::transport::auth::{AuthClient, AuthError, AuthorizationManager, OAuthClientConfig};

use self::store::{Saved, Store};
use crate::http_client::choose_tls_provider;
use crate::upstream::Requests;

pub use self::flow::{LoginError, PendingLogin};
pub use self::logout::{LoggedOut, log_out};

/// The folder of logins, in a data directory.
pub(crate) const FOLDER: &str = "logins";

/// One server's login, as a running gateway uses it. The file is read for each request, so that a
/// login, a logout or another process's refresh counts at once.
pub(crate) struct Login {
    name: String,
    oauth: OAuthClient,
    store: Store,
    /// For the login of that id.
    client: Mutex<Option<(Id, AuthClient<Requests>)>>,
    /// Set while the server turns us away: to the login that it turned away, if there was one.
    refused: Mutex<Option<Option<Id>>>,
}

impl Login {
    /// None for a server that is not on HTTP, or that has a token in its headers.
    pub(crate) fn of(server: &Server, dir: &Path, masker: &Arc<Masker>) -> Option<Self> {
        Some(Self {
            name: server.name.clone(),
            oauth: server.oauth.clone().unwrap_or_default(),
            store: Store::new(dir, &server.name, url_of(server).ok()?, Arc::clone(masker)),
            client: Mutex::default(),
            refused: Mutex::default(),
        })
    }

    /// `http` with the stored token, and the id of its login. None where nobody has logged in.
    pub(crate) async fn client(
        &self,
        http: &Requests,
    ) -> Result<Option<(Id, AuthClient<Requests>)>, AuthError> {
        let Some(Saved { id, resource, metadata, client_secret, credentials, .. }) =
            self.store.read()?
        else {
            return Ok(None);
        };
        if let Some((id, mut client)) = self.client.lock().clone().filter(|(known, _)| *known == id)
        {
            client.http_client = http.clone();
            return Ok(Some((id, client)));
        }
        // Nothing is discovered again, so a refresh token goes only to the issuer that gave it.
        let mut manager = manager(&resource, &self.oauth).await?;
        manager.set_metadata(metadata);
        let mut config = OAuthClientConfig::new(credentials.client_id, resource);
        config.client_secret = client_secret.or_else(|| self.oauth.client_secret.clone());
        manager.configure_client(config)?;
        manager.set_credential_store(self.store.clone());
        Ok(Some(self.client.lock().insert((id, AuthClient::new(http.clone(), manager))).clone()))
    }

    pub(crate) fn note_accepted(&self) {
        *self.refused.lock() = None;
    }

    /// Notes that the server turned away the login `id`, or a request with none.
    pub(crate) fn note_refused(&self, id: Option<Id>) {
        *self.refused.lock() = Some(id);
    }

    /// Keeps the scopes that the server wants for the next login to ask for, and says what to tell a person.
    pub(crate) async fn note_lack(&self, scopes: Option<String>) -> String {
        let Some(scopes) = scopes else { return "it refuses its login, and names no scope".into() };
        let noted = async {
            let _guard = self.store.lock().await?;
            let Some(mut saved) = self.store.read()? else { return Ok(()) };
            saved.wanted_scopes.extend(scopes.split_whitespace().map(str::to_owned));
            self.store.write(&saved)
        };
        match noted.await {
            Ok(()) => format!("its login lacks the scope {scopes:?}, so {}", self.advice()),
            Err(error) => {
                format!("its login lacks the scope {scopes:?}, and that cannot be noted: {error}")
            }
        }
    }

    /// Whether the server turned us away, and nobody has logged in since.
    pub(crate) fn is_needed(&self) -> bool {
        self.was_refused() && !self.is_renewed()
    }

    pub(crate) fn was_refused(&self) -> bool {
        self.refused.lock().is_some()
    }

    /// Whether the server turned us away, and somebody has logged in since.
    fn is_renewed(&self) -> bool {
        let Some(refused) = self.refused.lock().clone() else { return false };
        self.store.read().ok().flatten().is_some_and(|saved| Some(saved.id) != refused)
    }

    /// What to tell a person when one is needed.
    pub(crate) fn advice(&self) -> String {
        let name = shlex::try_quote(&self.name).unwrap_or_default();
        format!("it needs a login; run `deedlog login {name}`")
    }
}

fn url_of(server: &Server) -> Result<&str, &'static str> {
    let Launch::Http { url, headers, .. } = &server.launch else {
        return Err("it is started as a command, and only a server with a url takes a login");
    };
    if headers.keys().any(|name| name.eq_ignore_ascii_case("authorization")) {
        return Err("it has an Authorization header; remove that to use a login");
    }
    Ok(url)
}

async fn manager(url: &str, oauth: &OAuthClient) -> Result<AuthorizationManager, AuthError> {
    choose_tls_provider();
    if oauth.private_issuer {
        AuthorizationManager::new_allowing_private_addresses(url).await
    } else {
        AuthorizationManager::new(url).await
    }
}
