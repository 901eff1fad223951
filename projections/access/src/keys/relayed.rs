//! A gateway node acts for its callers. The ledger's node, and not the gateway, says with what rights.

use std::sync::Arc;

use deedlog_chain::Seq;
use deedlog_chain::kinds::Erased;
use deedlog_command::{Caller, Error, require};
use deedlog_events::Id;
use deedlog_events::identity::{Principal, Role};
use deedlog_policy::access::Action;
use deedlog_policy::grants::through_gateway;
use deedlog_proto::{GetKeyringRequest, GetKeyringResponse, KnownKey};

use super::{Credential, Keys, messages};

impl Keys {
    /// The caller that `gateway` says it acts for, with the rights that they have through it.
    /// A key's are those on record, whatever is claimed. The credential may have lapsed.
    pub async fn relayed_caller(
        &self,
        gateway: &Principal,
        claimed: Principal,
    ) -> Result<Credential, Error> {
        require(gateway, Action::RunGateway)?;
        let own = match claimed.name.parse::<Id>() {
            Ok(name) if claimed.is_token_holder() => {
                let revoked = self.holder_revoked(name.as_str()).await?;
                Some(Credential {
                    revoked,
                    ..Credential::new(Principal::token_holder(name, claimed.grant), None)
                })
            }
            _ => match self.find_key(|keys| keys.by_principal(&claimed.name)).await? {
                None => self.replaced_credential(&claimed.name)?,
                latest => latest,
            },
        };
        let relayed = own.and_then(|credential| {
            let grant = through_gateway(&gateway.grant, &credential.principal.grant)?;
            Some(Credential {
                principal: Arc::new(Principal { name: claimed.name, grant }),
                ..credential
            })
        });
        relayed.ok_or_else(|| {
            Error::Denied("a gateway acts only for agents within its own scopes".into())
        })
    }

    /// Each key with the grant that it has through this gateway, and the viewers' keys, which open its
    /// metrics alone. There are none where the gateway has this version already.
    pub async fn keyring_for_gateway(
        &self,
        gateway: &Caller,
        request: GetKeyringRequest,
    ) -> Result<GetKeyringResponse, Error> {
        require(gateway, Action::RunGateway)?;
        let changed = self.keys_since(request.version.clone()).await?;
        let (version, keys) = changed.unwrap_or((request.version, Vec::new()));
        let served = keys.into_iter().filter_map(|mut key| {
            let is_holder = key.created.name.as_str().starts_with(Principal::TOKEN_PREFIX);
            if key.created.grant.role != Role::Viewer && !is_holder {
                key.created.grant = through_gateway(&gateway.grant, &key.created.grant)?;
            }
            Some(KnownKey { hash: key.created.key_hash.clone(), key: Some(messages::message(key)) })
        });
        let from = Seq(request.erasure_seq.saturating_add(1));
        let last_erasure = self.ledger.reader().stream(Erased::STREAM, from, usize::MAX)?.pop();
        // A follower may not have heard of a revocation yet.
        if !self.ledger.takes_writes() {
            return Err(Error::Unavailable("this node is a follower, or takes no writes".into()));
        }
        Ok(GetKeyringResponse {
            version,
            keys: served.collect(),
            gateway: Some(messages::of_grant(gateway.grant.clone())),
            erasure_seq: last_erasure.map_or(request.erasure_seq, |seq| seq.0),
        })
    }
}
