//! A gateway's copy of the published policy and the suspensions.

use std::sync::Arc;

use deedlog_chain::Seq;
use deedlog_client::proto::{GetControlsRequest, Suspension};
use deedlog_client::{Client, Code, Error};
use deedlog_events::Id;
use deedlog_events::controls::{Policy, Suspendee};
use deedlog_events::run::Team;
use deedlog_policy::rules::RuleSet;
use parking_lot::Mutex;

#[derive(Default)]
pub(crate) struct Controls {
    seq: u64,
    pub(crate) published: Option<Arc<Published>>,
    suspensions: Vec<(Suspendee, Suspension)>,
}

pub(crate) struct Published {
    pub(crate) version: u32,
    pub(crate) policy: Policy,
    pub(crate) set: RuleSet,
}

impl Controls {
    pub(crate) fn suspension(
        &self,
        principal: &str,
        run: Option<(&Id, &Team)>,
    ) -> Option<&Suspension> {
        self.suspensions.iter().find(|(target, _)| target.covers(principal, run)).map(|(_, it)| it)
    }

    pub(crate) fn suspension_at(&self, seq: Seq) -> Option<&Suspension> {
        self.suspensions.iter().map(|(_, it)| it).find(|it| it.seq == seq.0)
    }
}

pub(crate) struct ControlsCopy {
    node: Client,
    gateway_id: Id,
    current: Mutex<Arc<Controls>>,
    /// Held during a fetch, so that an older answer never replaces a newer one.
    fetching: tokio::sync::Mutex<()>,
}

impl ControlsCopy {
    pub(crate) fn new(node: Client, gateway_id: Id) -> Arc<Self> {
        Arc::new(Self { node, gateway_id, current: Mutex::default(), fetching: Default::default() })
    }

    pub(crate) fn current(&self) -> Arc<Controls> {
        Arc::clone(&self.current.lock())
    }

    /// The node has said which change is its last. Most ledgers have none, and cost no request.
    pub(crate) async fn catch_up(&self, seq: u64) -> Result<(), Error> {
        if seq == 0 && self.current().seq == 0 { Ok(()) } else { self.fetch().await }
    }

    pub(crate) async fn fetch(&self) -> Result<(), Error> {
        let _fetching = self.fetching.lock().await;
        let request = GetControlsRequest { gateway_id: self.gateway_id.to_string() };
        let in_force = self.node.get_controls(request).await?;
        let published =
            in_force.policy.map(|message| self.compiled(message)).transpose().map_err(|cause| {
                Error::new(
                    Code::Internal,
                    format!("this version of deedlog cannot obey the published policy: {cause}"),
                )
            })?;
        let suspensions = in_force.suspensions.into_iter().map(|it| (it.target(), it)).collect();
        *self.current.lock() = Arc::new(Controls { seq: in_force.seq, published, suspensions });
        Ok(())
    }

    fn compiled(&self, message: deedlog_client::proto::Policy) -> Result<Arc<Published>, String> {
        let version = message.version;
        let policy = message.parse()?;
        if let Some(known) = self
            .current()
            .published
            .clone()
            .filter(|it| it.version == version && it.policy == policy)
        {
            return Ok(known);
        }
        let set = RuleSet::compile(&policy.rules).map_err(|error| error.to_string())?;
        Ok(Arc::new(Published { version, policy, set }))
    }
}
