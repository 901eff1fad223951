//! The commands that a restore must not undo. Each returns once its order is copied for one.

use deedlog_command::{Caller, Error};
use deedlog_proto::{
    ControlsInForce, Key, PublishPolicyRequest, ResumeRequest, RevokeKeyRequest, SuspendRequest,
};

use crate::Node;

impl Node {
    pub async fn revoke_key(
        &self,
        caller: &Caller,
        request: RevokeKeyRequest,
    ) -> Result<Key, Error> {
        self.copied(self.keys.revoke(caller, request).await?).await
    }

    pub async fn publish_policy(
        &self,
        caller: &Caller,
        request: PublishPolicyRequest,
    ) -> Result<ControlsInForce, Error> {
        self.copied(self.controls.publish(caller, request).await?).await
    }

    pub async fn suspend(
        &self,
        caller: &Caller,
        request: SuspendRequest,
    ) -> Result<ControlsInForce, Error> {
        self.copied(self.controls.suspend(caller, request).await?).await
    }

    pub async fn resume(
        &self,
        caller: &Caller,
        request: ResumeRequest,
    ) -> Result<ControlsInForce, Error> {
        self.copied(self.controls.resume(caller, request).await?).await
    }

    async fn copied<T>(&self, answer: T) -> Result<T, Error> {
        self.orders.update().await.map(|()| answer)
    }
}
