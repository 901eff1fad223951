//! Who sent a command, and whether they may.

use std::ops::Deref;
use std::sync::Arc;

use deedlog_events::identity::Principal;
use deedlog_policy::access::{self, Action};
use tokio_util::sync::CancellationToken;

use crate::Error;

/// How a command reached the node.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Route {
    /// Its principal sent it.
    Direct,
    /// A gateway of the owner's sent it for its principal, in this process or on the Unix socket.
    LocalGateway,
    /// A gateway node, which has a key of its own, sent it for its principal.
    GatewayNode,
}

/// An authenticated sender of a command. It reads as its [`Principal`].
#[derive(Clone)]
pub struct Caller {
    pub principal: Arc<Principal>,
    pub route: Route,
    /// Fires when the principal's key is revoked, which ends its streams.
    pub revoked: CancellationToken,
}

impl Caller {
    /// One who sends its own commands, and has no key that could be revoked.
    pub fn new(principal: Principal) -> Self {
        Self {
            principal: Arc::new(principal),
            route: Route::Direct,
            revoked: CancellationToken::new(),
        }
    }

    pub fn owner() -> Self {
        Self::new(Principal::owner())
    }

    /// Whether a gateway, of either kind, acts for it.
    pub fn is_relayed(&self) -> bool {
        self.route != Route::Direct
    }
}

impl Deref for Caller {
    type Target = Principal;

    fn deref(&self) -> &Principal {
        &self.principal
    }
}

/// Refuses a caller whose role does not allow `action`, or who would read beyond its scopes by it.
pub fn require(caller: &Principal, action: Action) -> Result<(), Error> {
    require_role(caller, action)?;
    if matches!(action, Action::ReadFacts | Action::ReadContent)
        && access::is_confined(&caller.grant)
    {
        return Err(Error::Denied(
            "this key has scopes, so it reads the activity within them and not the whole ledger"
                .into(),
        ));
    }
    Ok(())
}

/// For a command that itself keeps to the caller's scopes.
pub fn require_role(caller: &Principal, action: Action) -> Result<(), Error> {
    if access::allows(caller.grant.role, action) {
        return Ok(());
    }
    Err(Error::Denied(format!("the role {} may not {}", caller.grant.role, action.describe())))
}

/// For a command that takes a gateway's word, as on a call's unmasked arguments.
pub fn require_gateway(caller: &Caller) -> Result<(), Error> {
    if caller.is_relayed() { Ok(()) } else { require(caller, Action::RunGateway) }
}
