//! The issuer's signing keys, found through its metadata and kept up to date.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use deedlog_config::{OAuth, SecureUrl};
use jsonwebtoken::DecodingKey;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use parking_lot::RwLock;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::poll::Poll;

const REFRESH_EVERY: Duration = Duration::from_secs(5 * 60);
/// However many tokens name unknown keys, the issuer is asked no more often.
const LEAST_GAP: Duration = Duration::from_secs(2);
const MAX_DOCUMENT_BYTES: usize = 1024 * 1024;

pub(super) struct KeySet {
    /// Each with its `kid`. They stay while the issuer is out of reach.
    keys: RwLock<Vec<(Option<String>, DecodingKey)>>,
    poll: Poll,
}

#[derive(Deserialize)]
struct Metadata {
    issuer: String,
    jwks_uri: SecureUrl,
}

#[derive(Deserialize)]
struct Published {
    /// One of a kind that is not understood costs only itself.
    keys: Vec<Value>,
}

impl KeySet {
    pub(super) fn start(config: &OAuth) -> Arc<Self> {
        let poll = Poll::new("the OAuth issuer", REFRESH_EVERY, LEAST_GAP);
        let set = Arc::new(Self { keys: RwLock::default(), poll });
        let kept = Arc::clone(&set);
        let config = config.clone();
        tokio::spawn(async move { kept.poll.run(|| kept.refresh(&config)).await });
        set
    }

    /// The keys that a token with this `kid` may be signed with.
    pub(super) async fn named(&self, kid: Option<&str>) -> Result<Vec<DecodingKey>, String> {
        let known = || -> Vec<_> {
            let keys = self.keys.read();
            let named = keys.iter().filter(|(id, _)| kid.is_none() || id.as_deref() == kid);
            named.map(|(_, key)| key.clone()).collect()
        };
        if known().is_empty() {
            self.poll.afresh().await?;
        }
        Ok(known())
    }

    async fn refresh(&self, config: &OAuth) -> Result<(), String> {
        let location = match &config.jwks_uri {
            Some(given) => given.clone(),
            None => discover(&config.issuer).await?,
        };
        let signing_key = |published| {
            let jwk: Jwk = serde_json::from_value(published).ok()?;
            let key = DecodingKey::from_jwk(&jwk).ok()?;
            (jwk.common.public_key_use != Some(PublicKeyUse::Encryption))
                .then_some((jwk.common.key_id, key))
        };
        let published: Published = fetch(&location).await?;
        *self.keys.write() = published.keys.into_iter().filter_map(signing_key).collect();
        Ok(())
    }
}

/// By RFC 8414, or else by OpenID Connect Discovery.
async fn discover(issuer: &SecureUrl) -> Result<SecureUrl, String> {
    let origin = issuer.url.origin().ascii_serialization();
    let path = issuer.url.path().trim_end_matches('/');
    let oauth = format!("{origin}/.well-known/oauth-authorization-server{path}").try_into()?;
    let openid = format!("{origin}{path}/.well-known/openid-configuration").try_into()?;
    let metadata: Metadata = match fetch(&oauth).await {
        Ok(metadata) => metadata,
        Err(_) => fetch(&openid).await?,
    };
    if metadata.issuer != issuer.text {
        return Err(format!(
            "it calls itself {:?}, which oauth.issuer must match exactly",
            metadata.issuer
        ));
    }
    Ok(metadata.jwks_uri)
}

async fn fetch<T: DeserializeOwned>(location: &SecureUrl) -> Result<T, String> {
    #[allow(deprecated, reason = "ring builds in seconds, and needs no cmake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let read = async {
        let client = reqwest::Client::builder().https_only(location.url.scheme() == "https");
        let client = if location.is_loopback() { client.no_proxy() } else { client };
        let mut response =
            client.build()?.get(location.url.clone()).send().await?.error_for_status()?;
        let mut document = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            document.extend(chunk);
            if document.len() > MAX_DOCUMENT_BYTES {
                return Err(format!("it is over the limit of {MAX_DOCUMENT_BYTES} bytes").into());
            }
        }
        Ok(serde_json::from_slice(&document)?)
    };
    read.await.map_err(|error: Box<dyn Error + Send + Sync>| {
        let first: &dyn Error = &*error;
        let cause =
            std::iter::successors(Some(first), |&cause| cause.source()).last().unwrap_or(first);
        format!("{}: {cause}", location.text)
    })
}
