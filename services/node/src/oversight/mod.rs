//! Approvals and pins.

impl crate::Node {
    pub async fn pins_settled(&self) {
        drop(self.pinning.lock().await);
    }
}
