//! The results that gateways keep outside the record, which an erasure must reach too.

use std::io;
use std::sync::Arc;

use deedlog_chain::Seq;
use deedlog_command::{Blocking, Caller, Error, require};
use deedlog_policy::access::Action;
use deedlog_proto::{FindErasedCallsRequest, FindErasedCallsResponse};

use super::{Erasure, lookup};

const MAX_CALLS_ASKED: usize = 10_000;

impl Erasure {
    /// For a gateway node, which removes its own: those of the calls that a later erasure has touched.
    pub async fn find_erased_calls(
        self: &Arc<Self>,
        gateway: &Caller,
        request: FindErasedCallsRequest,
    ) -> Result<FindErasedCallsResponse, Error> {
        require(gateway, Action::RunGateway)?;
        if request.call_ids.len() > MAX_CALLS_ASKED {
            return Err(Error::Invalid(format!("call_ids holds at most {MAX_CALLS_ASKED}")));
        }
        self.blocking(move |this| {
            let erasures = lookup::erasures_after(this.ledger.reader(), Seq(request.after_seq))?;
            let mut call_ids = Vec::new();
            for id in request.call_ids {
                if lookup::is_result_erased(this.ledger.reader(), &id, &erasures)? {
                    call_ids.push(id);
                }
            }
            Ok(FindErasedCallsResponse { call_ids })
        })
        .await
    }

    pub(super) fn remove_stored_results(&self) -> Result<(), Error> {
        let erased = lookup::owed(&self.ledger)?;
        let failed = |error: io::Error| Error::Failed(error.to_string());
        let files =
            match std::fs::read_dir(self.ledger.dir().path().join(deedlog_config::RESULT_FILES)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
                files => files.map_err(failed)?,
            };
        for file in files.filter(|_| !erased.is_empty()) {
            let file = file.map_err(failed)?;
            if lookup::is_result_erased(
                self.ledger.reader(),
                &file.file_name().to_string_lossy(),
                &erased,
            )? {
                std::fs::remove_file(file.path()).map_err(failed)?;
            }
        }
        Ok(())
    }
}
