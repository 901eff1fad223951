//! Tells a client of the direct surface when lists change, and when its resources do.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::{ErrorData, ServerNotification};
use rmcp::service::SubscriptionContext;
use rmcp::{Peer, RoleServer};
use serde_json::json;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;
use tokio_util::task::AbortOnDropHandle;

use super::passthrough::forward;
use crate::{Caller, Gateway};

const SUBSCRIBE: &str = "resources/subscribe";
const MAX_SUBSCRIPTIONS: usize = 1000;

/// Each resource, with the task that keeps its server telling of it.
type Subscriptions = Arc<Mutex<HashMap<String, AbortOnDropHandle<()>>>>;

#[derive(Default)]
pub(super) struct Watch {
    subscriptions: Subscriptions,
    notifier: Mutex<Option<AbortOnDropHandle<()>>>,
}

impl Watch {
    /// For a session of the older era, for as long as it lasts.
    pub(super) fn tell_session(&self, gateway: &Gateway, caller: Caller, peer: Peer<RoleServer>) {
        let mut notices = gateway.upstreams.notices();
        let subscriptions = Arc::clone(&self.subscriptions);
        *self.notifier.lock() = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            while let Some(notice) = next(&mut notices, &caller, &subscriptions).await {
                let _ = peer.send_notification(notice).await;
            }
        })));
    }

    /// For a `subscriptions/listen` of the newer era, until it is cancelled.
    pub(super) async fn tell_listener(
        gateway: Arc<Gateway>,
        caller: Caller,
        context: SubscriptionContext,
    ) {
        let watch = Self::default();
        let mut notices = gateway.upstreams.notices();
        let tell = async {
            for uri in context.accepted().resource_subscriptions.iter().flatten() {
                let _ = watch.subscribe(&gateway, &caller, uri.clone()).await;
            }
            // It would keep servers running after they have left the config.
            drop(gateway);
            while let Some(notice) = next(&mut notices, &caller, &watch.subscriptions).await {
                // The sink refuses what the client did not ask for.
                let _ = context.sink().send(notice).await;
            }
        };
        context.request_context().ct.run_until_cancelled(tell).await;
    }

    pub(super) async fn subscribe(
        &self,
        gateway: &Gateway,
        caller: &Caller,
        uri: String,
    ) -> Result<(), ErrorData> {
        if self.subscriptions.lock().len() >= MAX_SUBSCRIPTIONS {
            return Err(ErrorData::invalid_params(
                format!("a client has at most {MAX_SUBSCRIPTIONS} subscriptions"),
                None,
            ));
        }
        let (upstream, session) = gateway.owner_of(caller, &uri).await?;
        let holder = if session.is_modern() {
            let filter = json!({ "resourceSubscriptions": [uri] });
            tokio::spawn(async move { session.hold_subscription(filter, || ()).await })
        } else {
            let params = json!({ "uri": uri });
            let renewing = upstream.repeat_in_new_sessions(SUBSCRIBE, params.clone());
            match forward(&session, SUBSCRIBE, params, &caller.link()).await {
                Err(error) if !session.is_closed() => return Err(error),
                _ => tokio::spawn(renewing),
            }
        };
        self.subscriptions.lock().insert(uri, AbortOnDropHandle::new(holder));
        Ok(())
    }

    /// A server of the older era is not told, since another client may want the same resource.
    pub(super) fn unsubscribe(&self, uri: &str) {
        self.subscriptions.lock().remove(uri);
    }
}

async fn next(
    notices: &mut Receiver<(String, ServerNotification)>,
    caller: &Caller,
    subscriptions: &Subscriptions,
) -> Option<ServerNotification> {
    loop {
        match notices.recv().await {
            Ok((_, ServerNotification::ResourceUpdatedNotification(updated)))
                if !subscriptions.lock().contains_key(&updated.params.uri) => {}
            Ok((server, notice)) if caller.sees(&server) => return Some(notice),
            Ok(_) | Err(RecvError::Lagged(_)) => {}
            Err(RecvError::Closed) => return None,
        }
    }
}
