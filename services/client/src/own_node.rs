//! Appends to a node in this process, which need be neither encoded nor routed.

use std::sync::Arc;

use deedlog_events::identity::Principal;
use deedlog_proto::{AppendRequest, AppendResponse};
use futures::future::BoxFuture;
use tonic::Status;

/// A node's own way to append: for the principal that a gateway acts for, or else for the owner.
pub type Appender = Arc<
    dyn Fn(
            Option<Arc<Principal>>,
            AppendRequest,
        ) -> BoxFuture<'static, Result<AppendResponse, Status>>
        + Send
        + Sync,
>;

#[derive(Clone)]
pub(crate) struct OwnNode {
    pub(crate) appender: Appender,
    pub(crate) acting_for: Option<Arc<Principal>>,
}

impl OwnNode {
    pub(crate) async fn append(&self, request: AppendRequest) -> Result<AppendResponse, Status> {
        (self.appender)(self.acting_for.clone(), request).await
    }
}
