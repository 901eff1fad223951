//! Whose a key is. The answers come from a keyring in memory, which follows the view.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use deedlog_chain::Seq;
use deedlog_command::Error;
use deedlog_events::Facts;
use deedlog_events::identity::{KeyCreated, Principal, key_stream};
use deedlog_store::Detail;
use tokio_util::sync::CancellationToken;

use super::view::{self, Key};
use super::{Credential, Keyring, Keys, Lapse};

/// How soon a change that this node did not make itself, as on a follower, reaches the keyring.
const FOLLOW_EVERY: Duration = Duration::from_millis(200);

impl Keys {
    /// Whose key this is or was. A known one costs no I/O.
    pub async fn recognise(&self, secret: &str) -> Result<Option<Credential>, Error> {
        self.find_key(|keys| keys.by_secret(secret)).await
    }

    /// Has fired, or will, as the holder of tokens who has this name is revoked.
    pub async fn holder_revoked(&self, name: &str) -> Result<CancellationToken, Error> {
        if !self.is_current() {
            self.fill_keyring().await?;
        }
        Ok(self.ring.holder_revoked(name))
    }

    /// Only a leader makes every change itself, and so knows that its keyring is current.
    fn is_current(&self) -> bool {
        self.ledger.leads() && self.filled_as_leader.load(Ordering::Relaxed)
    }

    /// Why a caller that a gateway node has let in is no longer good, if it is not.
    pub fn lapse_of(&self, caller: &Principal) -> Option<Lapse> {
        match self.ring.by_principal(&caller.name) {
            Some(credential) => credential.lapse(),
            None => (!caller.is_token_holder()).then_some(Lapse::Revoked),
        }
    }

    /// The lapsed credential of a key whose name a later one has taken.
    pub(super) fn replaced_credential(&self, principal: &str) -> Result<Option<Credential>, Error> {
        let mut made = self.keys_named(Principal::key_name(principal))?;
        made.pop();
        let replaced = made.into_iter().rfind(|key| key.principal() == principal);
        Ok(replaced.map(Credential::of).inspect(|credential| credential.revoked.cancel()))
    }

    /// Follows the changes to keys that this node does not make itself, until it stops.
    pub async fn keep_keyring(self: Arc<Self>) {
        while !self.ledger.stopping().is_cancelled() {
            let next = self.ledger.reader().head().next();
            match self.fill_keyring().await {
                Ok(()) => {
                    _ = self
                        .ledger
                        .stopping()
                        .run_until_cancelled(self.ledger.reader().wait_for(next))
                        .await;
                }
                Err(error) => tracing::debug!(%error, "cannot read the keys"),
            }
            tokio::time::sleep(FOLLOW_EVERY).await;
        }
    }

    /// A key that is missing or has lapsed is looked for again, in case it has just been made.
    pub(super) async fn find_key(
        &self,
        find: impl Fn(&Keyring) -> Option<Credential>,
    ) -> Result<Option<Credential>, Error> {
        let is_current = self.is_current();
        if let Some(live) = find(&self.ring).filter(|it| is_current && it.lapse().is_none()) {
            return Ok(Some(live));
        }
        self.fill_keyring().await?;
        Ok(find(&self.ring))
    }

    /// The keys and their version, unless that is still `known`.
    pub(super) async fn keys_since(
        &self,
        known: String,
    ) -> Result<Option<(String, Vec<Key>)>, Error> {
        let changed = self.view.query(move |rows| match view::version(rows)? {
            version if version == known => Ok(None),
            version => Ok(Some((version, view::all(rows)?))),
        });
        Ok(changed.await?)
    }

    /// Brings the keyring up to the ledger's head.
    pub async fn fill_keyring(&self) -> Result<(), Error> {
        let ring = &self.ring;
        let _guard = self.filling.lock().await;
        let leads = self.ledger.leads();
        if let Some((version, keys)) = self.keys_since(ring.version()).await? {
            let with_lapse = |key: Key| {
                let lapse = Lapse::on_record(key.revoked_us.is_some(), key.suspended);
                (key.created, lapse)
            };
            ring.replace(version, keys.into_iter().map(with_lapse));
        }
        self.filled_as_leader.store(leads, Ordering::Relaxed);
        Ok(())
    }

    /// Every key that has had this name, oldest first.
    pub(super) fn keys_named(&self, name: &str) -> Result<Vec<KeyCreated>, Error> {
        let mut made = Vec::new();
        for seq in self.ledger.reader().stream(&key_stream(name), Seq(1), usize::MAX)? {
            made.extend(KeyCreated::of(&self.ledger.reader().get(seq, Detail::Facts)?.record));
        }
        Ok(made)
    }
}
