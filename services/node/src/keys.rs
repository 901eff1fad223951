//! Keys: making, revoking and recognising them. Only their hashes are kept.

use std::collections::HashMap;

use deedlog_chain::Seq;
use deedlog_events::identity::{Grant, KeyCreated, KeyRevoked, Principal};
use deedlog_events::{Facts, Id};
use deedlog_policy::access::Action;
use deedlog_store::NewEvent;
use deedlog_views::keys::{self, Key};
use parking_lot::Mutex;
use tokio::sync::RwLock;
use tokio_util::sync::CancellationToken;

use crate::{Error, Node, require};

#[derive(Default)]
pub(crate) struct Cache {
    /// The live keys by hash. None until first use, and after each change.
    live: RwLock<Option<HashMap<String, Principal>>>,
    revocations: Mutex<HashMap<String, CancellationToken>>,
}

impl Cache {
    /// Fires when the key of this name is revoked.
    pub(crate) fn revocation_of(&self, name: &str) -> CancellationToken {
        self.revocations.lock().entry(name.to_owned()).or_default().clone()
    }
}

impl Node {
    /// Whose key this is, if it is live.
    pub async fn authenticate(&self, secret: &str) -> Result<Option<Principal>, Error> {
        let hash = hash(secret);
        if let Some(live) = &*self.keys.live.read().await {
            return Ok(live.get(&hash).cloned());
        }
        let mut cache = self.keys.live.write().await;
        let live = self.all_keys().await?.into_iter().filter(|key| key.revoked_us.is_none());
        let by_hash = live.map(|Key { created, .. }| {
            (created.key_hash, Principal { name: created.name.into(), grant: created.grant })
        });
        Ok(cache.insert(by_hash.collect()).get(&hash).cloned())
    }

    /// Makes a key, and returns it with its secret. A revoked key's name may be used again.
    pub async fn create_key(
        &self,
        caller: &Principal,
        name: Id,
        grant: Grant,
    ) -> Result<(Key, String), Error> {
        require(caller, Action::Administer)?;
        if Principal::is_reserved(&name) {
            return Err(Error::Invalid("a key cannot be named owner, node or agent:…".into()));
        }
        let last = match self.key(&name).await? {
            Some(key) if key.revoked_us.is_none() => {
                return Err(Error::Taken(format!("a key named {name} exists; revoke it first")));
            }
            key => key.map_or(Seq(0), |key| key.updated_seq),
        };
        let secret = format!("dl_{}", hex::encode(rand::random::<[u8; 32]>()));
        let created = KeyCreated { name: name.clone(), key_hash: hash(&secret), grant };
        Ok((self.change_key(caller, &name, last, &created).await?, secret))
    }

    pub async fn list_keys(&self, caller: &Principal) -> Result<Vec<Key>, Error> {
        require(caller, Action::Administer)?;
        self.all_keys().await
    }

    /// Once this returns the key opens nothing, and its streams end.
    pub async fn revoke_key(&self, caller: &Principal, name: Id) -> Result<Key, Error> {
        require(caller, Action::Administer)?;
        let key = self.key(&name).await?.ok_or_else(|| no_key(&name))?;
        if key.revoked_us.is_some() {
            return Ok(key);
        }
        let revoked = self
            .change_key(caller, &name, key.updated_seq, &KeyRevoked { name: name.clone() })
            .await;
        if let Some(revocation) = self.keys.revocations.lock().remove(name.as_str()) {
            revocation.cancel();
        }
        revoked
    }

    async fn change_key<F: Facts>(
        &self,
        caller: &Principal,
        name: &Id,
        last: Seq,
        facts: &F,
    ) -> Result<Key, Error> {
        let event = NewEvent {
            kind: F::KIND.into(),
            stream: format!("key/{name}"),
            facts: facts.encode(),
            expected_seq: Some(last),
            ..NewEvent::default()
        };
        let mut cache = self.keys.live.write().await;
        *cache = None;
        self.ledger.append(&caller.name, vec![event]).await?;
        self.key(name).await?.ok_or_else(|| no_key(name))
    }

    async fn key(&self, name: &Id) -> Result<Option<Key>, Error> {
        Ok(self.all_keys().await?.into_iter().find(|key| key.created.name == *name))
    }

    async fn all_keys(&self) -> Result<Vec<Key>, Error> {
        Ok(self.views.query(&self.views.keys, keys::all).await?)
    }
}

fn hash(secret: &str) -> String {
    blake3::hash(secret.as_bytes()).to_hex().to_string()
}

fn no_key(name: &Id) -> Error {
    Error::NotFound(format!("no key is named {name}"))
}
