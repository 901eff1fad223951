//! When an approval ends unused.

use deedlog_chain::Seq;
use deedlog_chain::kinds::SignerChanged;
use deedlog_command::Error;
use deedlog_events::approval::State;
use deedlog_events::time;
use deedlog_store::Reader;

use super::view::Approval;

/// What ends an approval before it is used.
#[derive(Clone, Copy)]
pub(super) struct Expiry {
    now_us: i64,
    /// A restore or a promotion changes the signer, and may have lost the entry that used an approval.
    signer_changed: Seq,
}

impl Expiry {
    pub(super) fn now(ledger: &Reader) -> Result<Self, Error> {
        let changes = ledger.stream(SignerChanged::STREAM, Seq(1), usize::MAX)?;
        Ok(Self {
            now_us: time::now_us(),
            signer_changed: changes.last().copied().unwrap_or_default(),
        })
    }

    pub(super) fn spares(self, approval: &Approval) -> bool {
        let may_be_used =
            approval.state() == State::Approved && approval.last_seq < self.signer_changed;
        self.now_us <= approval.expires_us && !may_be_used
    }
}
