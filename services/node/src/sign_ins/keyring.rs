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
}

/// Who a key or a token stands for, and for how long.
#[derive(Clone)]
pub struct Pass {
    pub principal: Arc<Principal>,
    pub expires_us: Option<i64>,
    pub revoked: CancellationToken,
}

impl Pass {
    /// Why it is no longer good, if it is not.
    pub fn lapse(&self) -> Option<Lapse> {
        if self.revoked.is_cancelled() {
            return Some(Lapse::Revoked);
        }
        self.expires_us.filter(|at| *at <= time::now_us()).map(|_| Lapse::Expired)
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
    by_hash: HashMap<String, Pass>,
    by_name: HashMap<String, Pass>,
}

impl Keyring {
    pub fn by_secret(&self, secret: &str) -> Option<Pass> {
        let hash = hash(secret);
        self.0.read().by_hash.get(&hash).cloned()
    }

    pub fn by_name(&self, name: &str) -> Option<Pass> {
        self.0.read().by_name.get(name).cloned()
    }

    pub fn version(&self) -> String {
        self.0.read().version.clone()
    }

    /// Takes the keys as they now are, each with whether it is revoked. One that is gone is revoked too.
    pub fn replace(&self, version: String, keys: impl IntoIterator<Item = (KeyCreated, bool)>) {
        let mut held = self.0.write();
        let mut before = std::mem::replace(&mut *held, Held { version, ..Held::default() }).by_hash;
        for (KeyCreated { name, key_hash, grant, expires_at }, is_revoked) in keys {
            let pass = before.remove(&key_hash).unwrap_or_else(|| Pass {
                principal: Arc::new(Principal { name: name.into(), grant }),
                expires_us: expires_at,
                revoked: CancellationToken::new(),
            });
            if is_revoked {
                pass.revoked.cancel();
            }
            held.by_name.insert(pass.principal.name.clone(), pass.clone());
            held.by_hash.insert(key_hash, pass);
        }
        before.values().for_each(|gone| gone.revoked.cancel());
    }
}

pub(crate) fn hash(secret: &str) -> String {
    blake3::hash(secret.as_bytes()).to_hex().to_string()
}
