//! Making, listing and revoking keys.

use deedlog_chain::Seq;
use deedlog_command::{Caller, Error, new_event, require};
use deedlog_events::identity::{HolderReadmitted, KeyCreated, KeyRevoked, Principal, key_stream};
use deedlog_events::{Facts, Id, time};
use deedlog_policy::access::Action;
use deedlog_proto as proto;
use deedlog_proto::{
    CreateKeyRequest, CreateKeyResponse, ListKeysRequest, ListKeysResponse, ReadmitRequest,
    ReadmitResponse, RevokeKeyRequest,
};
use deedlog_store::NewEvent;

use super::keyring::hash;
use super::view::{self, Key};
use super::{Keys, messages};

impl Keys {
    /// Makes a key, and returns it with its secret. A lapsed key's name may be used again, by
    /// a new principal that inherits nothing.
    pub async fn create(
        &self,
        caller: &Caller,
        request: CreateKeyRequest,
    ) -> Result<CreateKeyResponse, Error> {
        let secret = format!("dl_{}", hex::encode(rand::random::<[u8; 32]>()));
        let wanted = messages::created(request.key.unwrap_or_default(), hash(&secret))?;
        let name = wanted.name.clone();
        require(caller, Action::Administer)?;
        if Principal::is_reserved(&name) {
            return Err(Error::Invalid(
                "a key cannot be named owner, node, agent:…, oauth:… or nats:…".into(),
            ));
        }
        let has_passed = |time_us: Option<i64>| time_us.is_some_and(|at| at <= time::now_us());
        if has_passed(wanted.expires_at) {
            return Err(Error::Invalid("the expiry must lie in the future".into()));
        }
        let last = match self.key(&name).await? {
            Some(key) if key.revoked_us.is_none() && !has_passed(key.created.expires_at) => {
                return Err(Error::Taken(format!("a key named {name} exists; revoke it first")));
            }
            key => key.map_or(Seq(0), |key| key.updated_seq),
        };
        let earlier = self.keys_named(name.as_str())?.len();
        let principal = (earlier > 0).then(|| Principal::of_later_key(&name, earlier + 1));
        let key = self.change_key(caller, &name, last, &KeyCreated { principal, ..wanted }).await?;
        Ok(CreateKeyResponse { key: Some(messages::message(key)), secret })
    }

    pub async fn list(
        &self,
        caller: &Caller,
        _: ListKeysRequest,
    ) -> Result<ListKeysResponse, Error> {
        require(caller, Action::Administer)?;
        let keys = self.view.query(view::all).await?;
        Ok(ListKeysResponse { keys: keys.into_iter().map(messages::message).collect() })
    }

    /// Once this returns the key opens nothing, and its streams end.
    pub async fn revoke(
        &self,
        caller: &Caller,
        request: RevokeKeyRequest,
    ) -> Result<proto::Key, Error> {
        if let Some(holder) = Principal::holder_named(&request.name) {
            return self.revoke_holder(caller, &holder).await;
        }
        let name = Error::parse("name", &request.name)?;
        require(caller, Action::Administer)?;
        let mut key = self.key(&name).await?.ok_or_else(|| no_key(&name))?;
        if key.revoked_us.is_none() {
            let revoked = KeyRevoked { name: name.clone() };
            key = self.change_key(caller, &name, key.updated_seq, &revoked).await?;
        }
        Ok(messages::message(key))
    }

    /// Every token of theirs is refused from now on, those that are yet to be issued too.
    async fn revoke_holder(&self, caller: &Caller, name: &Id) -> Result<proto::Key, Error> {
        require(caller, Action::Administer)?;
        if self.key(name).await?.is_none() {
            let event = new_event(&key_stream(name.as_str()), &KeyRevoked { name: name.clone() });
            self.ledger.append(&caller.name, vec![event]).await?;
            self.ring.holder_revoked(name.as_str()).cancel();
            self.fill_keyring().await?;
        }
        self.key(name).await?.map(messages::message).ok_or_else(|| no_key(name))
    }

    /// Lets the holder of tokens in again, who was revoked.
    pub async fn readmit(
        &self,
        caller: &Caller,
        request: ReadmitRequest,
    ) -> Result<ReadmitResponse, Error> {
        require(caller, Action::Administer)?;
        let no_holder =
            || Error::Invalid("only a token's holder, oauth:SUB, can be readmitted".into());
        let name = Principal::holder_named(&request.name).ok_or_else(no_holder)?;
        self.key(&name).await?.ok_or_else(|| Error::NotFound(format!("{name} is not revoked")))?;
        let event = new_event(&key_stream(name.as_str()), &HolderReadmitted { name: name.clone() });
        self.ledger.append(&caller.name, vec![event]).await?;
        self.fill_keyring().await?;
        Ok(ReadmitResponse { name: name.into() })
    }

    async fn change_key<F: Facts>(
        &self,
        caller: &Caller,
        name: &Id,
        last: Seq,
        facts: &F,
    ) -> Result<Key, Error> {
        let event =
            NewEvent { expected_seq: Some(last), ..new_event(&key_stream(name.as_str()), facts) };
        let earlier = self.ring.by_name(name.as_str());
        self.ledger.append(&caller.name, vec![event]).await?;
        let key = self.fill_keyring().await.map(|()| self.key(name));
        // Either change ends the name's earlier key, even where the view cannot be read.
        earlier.inspect(|credential| credential.revoked.cancel());
        key?.await?.ok_or_else(|| no_key(name))
    }

    async fn key(&self, name: &Id) -> Result<Option<Key>, Error> {
        let name = name.clone();
        Ok(self.view.query(move |rows| view::get(rows, &name)).await?)
    }
}

fn no_key(name: &Id) -> Error {
    Error::NotFound(format!("no key is named {name}"))
}
