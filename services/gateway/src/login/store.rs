//! One login's file, which only its owner can read, and which processes change in turn.

use crate::ids;
use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use deedlog_events::Id;
use deedlog_policy::secrets::Masker;
use oauth2::TokenResponse;
use rmcp::transport::auth::{
    AuthError, AuthorizationMetadata, CredentialRefreshGuard, CredentialStore, StoredCredentials,
};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) struct Saved {
    /// New at each login, and the same across refreshes.
    pub(super) id: Id,
    /// What the tokens are for, as the server names itself.
    pub(super) resource: String,
    pub(super) metadata: AuthorizationMetadata,
    /// One that the issuer gave at registration. One from the config is not copied here.
    pub(super) client_secret: Option<String>,
    pub(super) credentials: StoredCredentials,
    /// Those that the server has asked for in refusing a request. Each later login asks for them too.
    #[serde(default)]
    pub(super) wanted_scopes: BTreeSet<String>,
}

#[derive(Clone)]
pub(super) struct Store {
    dir: PathBuf,
    /// It depends on the URL, so that tokens do not follow a name to another server.
    path: PathBuf,
    /// Learns each token, in case a server repeats it in a result or an error.
    masker: Arc<Masker>,
}

impl Store {
    pub(super) fn new(dir: &Path, name: &str, url: &str, masker: Arc<Masker>) -> Self {
        let path = dir.join(format!("{}.json", ids::derived_id([name, url])));
        Self { dir: dir.to_owned(), path, masker }
    }

    /// A damaged file counts as no login, which the next one mends.
    pub(super) fn read(&self) -> Result<Option<Saved>, AuthError> {
        let json = match fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            json => json.map_err(self.failed())?,
        };
        Ok(serde_json::from_slice(&json).ok().inspect(|saved| self.mask(saved)))
    }

    /// Hold the lock. After a crash the file has the old tokens or the new.
    pub(super) fn write(&self, saved: &Saved) -> Result<(), AuthError> {
        self.mask(saved);
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.dir)?;
            file.write_all(&serde_json::to_vec(saved)?)?;
            file.as_file().sync_all()?;
            file.persist(&self.path)?;
            File::open(&self.dir)?.sync_all()
        };
        write().map_err(self.failed())
    }

    /// Hold the lock. Says whether there was a login.
    pub(super) fn remove(&self) -> Result<bool, AuthError> {
        match fs::remove_file(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true).map_err(self.failed()),
        }
    }

    /// An issuer may take each refresh token only once, so two processes must not refresh at once.
    pub(super) async fn lock(&self) -> Result<File, AuthError> {
        let dir = self.dir.clone();
        let path = self.path.with_extension("lock");
        let lock = tokio::task::spawn_blocking(move || {
            DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
            let file = File::create(path)?;
            file.lock().map(|()| file)
        });
        lock.await.map_err(io::Error::from).flatten().map_err(self.failed())
    }

    fn mask(&self, saved: &Saved) {
        if let Some(tokens) = &saved.credentials.token_response {
            self.masker.learn(tokens.access_token().secret());
        }
    }

    fn failed(&self) -> impl Fn(io::Error) -> AuthError {
        |error| AuthError::CredentialStoreError(format!("{}: {error}", self.path.display()))
    }
}

#[async_trait::async_trait]
impl CredentialStore for Store {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.read()?.map(|saved| saved.credentials))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let saved = self.read()?.ok_or(AuthError::AuthorizationRequired)?;
        self.write(&Saved { credentials, ..saved })
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.remove().map(drop)
    }

    async fn on_refresh_token_rejected(&self, _: &StoredCredentials) -> Result<(), AuthError> {
        self.clear().await
    }

    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        Ok(Some(CredentialRefreshGuard::new(self.lock().await?)))
    }
}
