//! Keeps the gateway attached to its node, with its rules declared.

use crate::ids;
use std::sync::Arc;
use std::time::Instant;

use deedlog_chain::Seq;
use deedlog_client::proto::{AttachRequest, NewEvent, new_event};
use deedlog_client::{Client, Error};
use deedlog_events::rules::{Rules, RulesDeclared};
use deedlog_events::{Facts, Id, encode_content};
use futures::StreamExt;
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

pub(crate) struct Recorder {
    pub(crate) gateway_id: Id,
    pub(crate) node: Client,
    declaration: NewEvent,
    current: Arc<Mutex<Option<Attached>>>,
    /// When attaching last failed, and why. Calls that waited for that attempt share its error.
    failed: parking_lot::Mutex<Option<(Instant, Error)>>,
}

struct Attached {
    rules: Seq,
    /// Ends when the node goes away.
    attachment: AbortOnDropHandle<()>,
}

impl Recorder {
    pub(crate) fn new(node: Client, rules: &Rules) -> Self {
        let facts = RulesDeclared { policy_version: deedlog_policy::Version::CURRENT.number() };
        let content = encode_content(rules);
        // The same rules have the same id, so they are recorded once however often they are declared.
        let id = ids::derived_id([
            &*facts.policy_version.to_string(),
            &*String::from_utf8_lossy(&content),
        ]);
        let declaration = NewEvent { id: id.into(), content, ..event(&facts) };
        Self {
            gateway_id: ids::new_id(),
            node,
            declaration,
            current: Arc::default(),
            failed: Default::default(),
        }
    }

    /// The seq of the rules, for a decision to cite. Attaches first, if the gateway is not.
    pub(crate) async fn rules(&self) -> Result<Seq, Error> {
        let asked = Instant::now();
        let mut current = self.current.lock().await;
        if let Some(current) = current.as_ref().filter(|current| !current.attachment.is_finished())
        {
            return Ok(current.rules);
        }
        if let Some((_, error)) = self.failed.lock().as_ref().filter(|(at, _)| *at > asked) {
            return Err(error.clone());
        }
        let attached = self.attach().await;
        let attached = attached
            .inspect_err(|error| *self.failed.lock() = Some((Instant::now(), error.clone())));
        Ok(current.insert(attached?).rules)
    }

    async fn attach(&self) -> Result<Attached, Error> {
        let attachment =
            self.node.attach(AttachRequest { gateway_id: self.gateway_id.to_string() }).await?;
        let attachment = AbortOnDropHandle::new(tokio::spawn(attachment.for_each(async |_| ())));
        let declared = self.node.append(vec![self.declaration.clone()]).await?;
        let rules = Seq(declared.first().map_or(0, |position| position.seq));
        Ok(Attached { rules, attachment })
    }
}

pub(crate) fn event<F: Facts>(facts: &F) -> NewEvent {
    NewEvent {
        kind: F::KIND.into(),
        facts: Some(new_event::Facts::FactsMsgpack(facts.encode())),
        ..NewEvent::default()
    }
}
