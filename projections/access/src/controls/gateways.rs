//! The gateways that are attached, and which change each has fetched.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use deedlog_chain::Seq;
use deedlog_command::{Caller, Error};
use deedlog_proto::AttachRequest;
use parking_lot::Mutex;

use super::Controls;

/// However busy the ledger is, it is looked at no more often for one gateway.
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// By a number of their own, since one that reconnects may be attached twice for a moment.
#[derive(Default)]
pub(super) struct Gateways {
    attached: Mutex<BTreeMap<u64, Attached>>,
    next_number: AtomicU64,
}

struct Attached {
    request: AttachRequest,
    principal: String,
    fetched: Seq,
}

/// A gateway's place among those that are told of changes.
pub struct Following {
    controls: Arc<Controls>,
    number: u64,
    told: Option<Seq>,
}

impl Controls {
    /// The caller has been found to be a gateway.
    pub fn follow(self: &Arc<Self>, caller: &Caller, request: AttachRequest) -> Following {
        let number = self.gateways.next_number.fetch_add(1, Ordering::Relaxed);
        let gateway = Attached { request, principal: caller.name.clone(), fetched: Seq(0) };
        self.gateways.attached.lock().insert(number, gateway);
        Following { controls: Arc::clone(self), number, told: None }
    }
}

impl Following {
    /// The seq of the last change: at once, and then each time that there is a later one.
    pub async fn next(&mut self) -> Result<Seq, Error> {
        let ledger = self.controls.ledger.reader();
        loop {
            let head = ledger.head();
            let seq = self.controls.current()?.seq;
            if self.told.replace(seq) != Some(seq) {
                return Ok(seq);
            }
            tokio::time::sleep(LOOK_EVERY).await;
            if !ledger.wait_for(head.next()).await {
                return Err(Error::Stopping);
            }
        }
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        self.controls.gateways.attached.lock().remove(&self.number);
    }
}

impl Gateways {
    pub(super) fn note_fetch(&self, gateway_id: &str, seq: Seq) {
        for gateway in
            self.attached.lock().values_mut().filter(|it| it.request.gateway_id == gateway_id)
        {
            gateway.fetched = gateway.fetched.max(seq);
        }
    }

    /// Each by its key and its process.
    pub(super) fn behind(&self, seq: Seq) -> Vec<String> {
        let name = |gateway: &Attached| match gateway.request.pid {
            0 => format!("{}, of an older version", gateway.principal),
            pid => format!("{}, process {pid}", gateway.principal),
        };
        self.attached.lock().values().filter(|gateway| gateway.fetched < seq).map(name).collect()
    }
}
