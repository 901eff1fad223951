//! Keys in memory, so that checking one costs no I/O, and all that holds one learns when it ends.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use deedlog_events::identity::{KeyCreated, Principal};
use deedlog_events::time;
use parking_lot::RwLock;
use tokio_util::sync::CancellationToken;

/// An expiry goes by the wall clock, which may be set while a timer runs.
const CLOCK_CHECK: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Lapse {
    #[error("the key was revoked")]
    Revoked,
    #[error("the key or token has expired")]
    Expired,
    #[error("the key is suspended until the owner confirms a restore")]
    Suspended,
}

impl Lapse {
    /// The lapse that entries give a key. An expiry goes by the clock.
    pub fn on_record(is_revoked: bool, is_suspended: bool) -> Option<Self> {
        is_revoked.then_some(Self::Revoked).or(is_suspended.then_some(Self::Suspended))
    }
}

/// Who a key or a token stands for, and for how long.
#[derive(Clone)]
pub struct Credential {
    pub principal: Arc<Principal>,
    pub expires_us: Option<i64>,
    pub revoked: CancellationToken,
    pub is_suspended: bool,
}

impl Credential {
    pub fn new(principal: Principal, expires_us: Option<i64>) -> Self {
        let principal = Arc::new(principal);
        Self { principal, expires_us, revoked: CancellationToken::new(), is_suspended: false }
    }

    pub(super) fn of(key: KeyCreated) -> Self {
        Self::new(Principal { name: key.principal().to_owned(), grant: key.grant }, key.expires_at)
    }

    /// Why it is no longer good, if it is not.
    pub fn lapse(&self) -> Option<Lapse> {
        if self.revoked.is_cancelled() {
            return Some(Lapse::Revoked);
        }
        let has_expired = self.expires_us.is_some_and(|at| at <= time::now_us());
        has_expired.then_some(Lapse::Expired).or(self.is_suspended.then_some(Lapse::Suspended))
    }

    /// Returns once it is no longer good.
    pub async fn lapsed(&self) -> Lapse {
        loop {
            match (self.lapse(), self.expires_us) {
                (Some(lapse), _) => return lapse,
                (None, None) => self.revoked.cancelled().await,
                (None, Some(at)) => {
                    let left = Duration::from_micros(at.abs_diff(time::now_us()));
                    let _ =
                        tokio::time::timeout(left.min(CLOCK_CHECK), self.revoked.cancelled()).await;
                }
            }
        }
    }
}

/// The latest key of each name, lapsed or not.
#[derive(Default)]
pub struct Keyring(RwLock<Held>);

#[derive(Default)]
struct Held {
    version: String,
    by_hash: HashMap<String, Credential>,
    by_name: HashMap<String, Credential>,
    /// Fires as a token's holder, who has been let in, is revoked.
    holders: HashMap<String, CancellationToken>,
}

impl Keyring {
    pub fn by_secret(&self, secret: &str) -> Option<Credential> {
        let hash = hash(secret);
        self.0.read().by_hash.get(&hash).cloned()
    }

    pub fn by_name(&self, name: &str) -> Option<Credential> {
        self.0.read().by_name.get(name).cloned()
    }

    pub fn by_principal(&self, principal: &str) -> Option<Credential> {
        self.by_name(Principal::key_name(principal))
            .filter(|credential| credential.principal.name == principal)
    }

    /// Has fired, or will, as the holder of tokens who has this name is revoked.
    pub fn holder_revoked(&self, name: &str) -> CancellationToken {
        let mut held = self.0.write();
        match held.by_name.get(name) {
            Some(revoked) => revoked.revoked.clone(),
            None => held.holders.entry(name.to_owned()).or_default().clone(),
        }
    }

    pub fn version(&self) -> String {
        self.0.read().version.clone()
    }

    /// Takes the keys as they now are, each with its lapse on record. One that is gone is revoked too.
    pub fn replace(
        &self,
        version: String,
        keys: impl IntoIterator<Item = (KeyCreated, Option<Lapse>)>,
    ) {
        let mut held = self.0.write();
        held.version = version;
        held.by_name.clear();
        let mut before = std::mem::take(&mut held.by_hash);
        for (key, lapse) in keys {
            let name = key.name.to_string();
            let key_hash = key.key_hash.clone();
            let mut credential = before.remove(&key_hash).unwrap_or_else(|| Credential::of(key));
            credential.is_suspended = lapse == Some(Lapse::Suspended);
            if lapse == Some(Lapse::Revoked) {
                credential.revoked.cancel();
                held.holders.remove(&name).inspect(|holder| holder.cancel());
            }
            held.by_name.insert(name, credential.clone());
            held.by_hash.insert(key_hash, credential);
        }
        before.values().for_each(|gone| gone.revoked.cancel());
    }
}

pub(super) fn hash(secret: &str) -> String {
    blake3::hash(secret.as_bytes()).to_hex().to_string()
}
