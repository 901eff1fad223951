//! Keeps the gateway attached to its node, with its rules declared and the controls fetched.

use crate::controls::ControlsCopy;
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
    pub(crate) controls: Arc<ControlsCopy>,
    declaration: NewEvent,
    current: Arc<Mutex<Option<Attached>>>,
    /// When attaching last failed, and why. Calls that waited for that attempt share its error.
    failed: parking_lot::Mutex<Option<(Instant, Error)>>,
}

struct Attached {
    /// None until they are declared.
    rules: Option<Seq>,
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
        let gateway_id = ids::new_id();
        Self {
            controls: ControlsCopy::new(node.clone(), gateway_id.clone()),
            gateway_id,
            node,
            declaration,
            current: Arc::default(),
            failed: Default::default(),
        }
    }

    /// The seq of the rules, for a decision to cite. Attaches first, if the gateway is not.
    pub(crate) async fn rules(&self) -> Result<Seq, Error> {
        self.once_attached(async |attached| {
            if attached.rules.is_none() {
                let declared = self.node.append(vec![self.declaration.clone()]).await?;
                attached.rules = declared.first().map(|position| Seq(position.seq));
            }
            Ok(attached.rules.unwrap_or_default())
        })
        .await
    }

    /// Attaches, if the gateway is not, and records nothing.
    pub(crate) async fn stay_attached(&self) -> Result<(), Error> {
        self.once_attached(async |_| Ok(())).await
    }

    async fn once_attached<T>(
        &self,
        work: impl AsyncFnOnce(&mut Attached) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let asked = Instant::now();
        let mut current = self.current.lock().await;
        current.take_if(|current| current.attachment.is_finished());
        let is_ready = current.as_ref().is_some_and(|current| current.rules.is_some());
        if let Some((_, error)) =
            self.failed.lock().as_ref().filter(|(at, _)| *at > asked && !is_ready)
        {
            return Err(error.clone());
        }
        let done = async {
            match &mut *current {
                Some(attached) => work(attached).await,
                none => work(none.insert(self.attach().await?)).await,
            }
        };
        done.await.inspect_err(|error| *self.failed.lock() = Some((Instant::now(), error.clone())))
    }

    async fn attach(&self) -> Result<Attached, Error> {
        let request =
            AttachRequest { gateway_id: self.gateway_id.to_string(), pid: std::process::id() };
        let mut changes = self.node.attach(request).await?;
        let first = changes.next().await.transpose()?.unwrap_or_default();
        self.controls.catch_up(first.controls_seq).await?;
        let controls = Arc::clone(&self.controls);
        let follow = async move {
            while let Some(Ok(change)) = changes.next().await {
                // The node takes no decision that is made without it, and that has it fetched again.
                let _ = controls.catch_up(change.controls_seq).await;
            }
        };
        Ok(Attached { rules: None, attachment: AbortOnDropHandle::new(tokio::spawn(follow)) })
    }
}

pub(crate) fn event<F: Facts>(facts: &F) -> NewEvent {
    NewEvent {
        kind: F::KIND.into(),
        facts: Some(new_event::Facts::FactsMsgpack(facts.encode())),
        ..NewEvent::default()
    }
}
