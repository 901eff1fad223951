//! The commands about the process, and its place in a cluster.

use deedlog_command::{Caller, Error, Pages, require};
use deedlog_events::identity::Principal;
use deedlog_policy::access::Action;
use deedlog_proto::{
    AttachRequest, AttachResponse, PromoteRequest, PromoteResponse, RetireRequest, RetireResponse,
    StatusRequest, StatusResponse,
};

use super::Backend;
use crate::auth::Trust;
use crate::authenticated::Authenticated;

impl Backend {
    pub(crate) fn trust(&self) -> Trust {
        self.process.member.clone().map_or(Trust::Alone, Trust::Member)
    }

    pub(crate) async fn status(
        &self,
        caller: &Caller,
        _: StatusRequest,
    ) -> Result<StatusResponse, Error> {
        let status = self.node.status(caller).await?;
        let member = self.process.member.as_ref();
        let (cluster, followers) = member.map(|member| member.status()).unwrap_or_default();
        let listen = self.process.listen.or(self.dashboard.port.address());
        Ok(StatusResponse {
            version: env!("CARGO_PKG_VERSION").into(),
            pid: std::process::id(),
            background: self.process.background,
            listen: listen.map(|address| address.to_string()),
            tls: self.process.has_tls,
            failure: status.failure.or_else(|| member?.alarm()),
            nats: member.map(|member| member.relay_status()),
            cluster,
            followers,
            webhooks: self.process.webhooks.status(),
            ..status
        })
    }

    pub(crate) async fn promote(
        &self,
        caller: &Caller,
        request: PromoteRequest,
    ) -> Result<PromoteResponse, Error> {
        require(caller, Action::Administer)?;
        // Among the entries that are lost may be the revocation of the caller's key.
        if request.accept_loss && caller.name != Principal::OWNER {
            return Err(Error::Denied("only the owner may accept a loss; run `deedlog promote` on the member's own machine".into()));
        }
        if let Some(member) = &self.process.member {
            member.promote(request.accept_loss).await.map_err(Error::Stale)?;
        }
        let ledger = &self.node.ledger;
        Ok(PromoteResponse {
            epoch: deedlog_cluster::epoch(ledger)?,
            size: ledger.reader().head().0,
            verifier_key: ledger.signed().0.into(),
        })
    }

    pub(crate) async fn retire(
        &self,
        caller: &Caller,
        request: RetireRequest,
    ) -> Result<RetireResponse, Error> {
        require(caller, Action::Administer)?;
        let alone = || Error::NotFound("this node has no members and no brokers".into());
        let member = self.process.member.as_ref().ok_or_else(alone)?;
        Ok(RetireResponse { seq: member.retire(caller, &request.name).await? })
    }

    /// Answers at once and at each change of the controls, and ends when the gateway should attach anew.
    pub(crate) fn attach(
        &self,
        sender: &Authenticated,
        request: AttachRequest,
    ) -> Result<Pages<AttachResponse>, Error> {
        let attachment = self.node.open_calls.attach(&sender.caller, request.clone())?;
        let mut following = self.node.controls.follow(&sender.caller, request);
        let ledger = self.node.ledger.clone();
        let is_external = sender.is_external;
        Ok(Box::pin(async_stream::stream! {
            let _attachment = attachment;
            loop {
                let change = tokio::select! {
                    biased;
                    change = following.next() => change,
                    // The node's own gateway outlasts the shutdown, to record its last calls.
                    () = ledger.stopping().cancelled(), if is_external => break,
                    () = ledger.wait_for_role(false) => break,
                };
                yield change.map(|seq| vec![AttachResponse { controls_seq: seq.0 }]);
            }
        }))
    }
}
