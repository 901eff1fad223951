//! The commands about the process, and its place in a cluster.

use deedlog_command::{Caller, Error, Pages, require};
use deedlog_policy::access::Action;
use deedlog_proto::{
    AttachRequest, AttachResponse, PromoteRequest, PromoteResponse, StatusRequest, StatusResponse,
};

use super::Backend;
use crate::authenticated::Authenticated;

impl Backend {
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
            ..status
        })
    }

    pub(crate) async fn promote(
        &self,
        caller: &Caller,
        _: PromoteRequest,
    ) -> Result<PromoteResponse, Error> {
        require(caller, Action::Administer)?;
        if let Some(member) = &self.process.member {
            member.promote().await.map_err(Error::Stale)?;
        }
        let ledger = &self.node.ledger;
        Ok(PromoteResponse {
            epoch: deedlog_cluster::epoch(ledger)?,
            size: ledger.reader().head().0,
            verifier_key: ledger.signed().0.into(),
        })
    }

    /// Answers once, and ends when the gateway should attach anew.
    pub(crate) fn attach(
        &self,
        sender: &Authenticated,
        request: AttachRequest,
    ) -> Result<Pages<AttachResponse>, Error> {
        let attachment = self.node.open_calls.attach(&sender.caller, request)?;
        let ledger = self.node.ledger.clone();
        let is_external = sender.is_external;
        Ok(Box::pin(async_stream::stream! {
            let _attachment = attachment;
            yield Ok(vec![AttachResponse {}]);
            tokio::select! {
                // The node's own gateway outlasts the shutdown, to record its last calls.
                () = ledger.stopping().cancelled(), if is_external => {}
                () = ledger.wait_for_role(false) => {}
            }
        }))
    }
}
