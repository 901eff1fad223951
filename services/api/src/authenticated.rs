//! Who a request is from.

use deedlog_access::keys::Credential;
use deedlog_command::Caller;

/// In the extensions of every request that has been let in.
#[derive(Clone)]
pub(crate) struct Authenticated {
    pub(crate) caller: Caller,
    /// Whether it came from outside this process.
    pub(crate) is_external: bool,
    /// What the sender showed at the port. Through a gateway node, that is the gateway's own key.
    pub(crate) credential: Option<Credential>,
}

impl Authenticated {
    pub(crate) fn of(extensions: &http::Extensions) -> Result<Self, tonic::Status> {
        let missing = || tonic::Status::unauthenticated("the request was not authenticated");
        extensions.get().cloned().ok_or_else(missing)
    }
}
