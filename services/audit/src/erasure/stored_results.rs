//! The results that gateways keep outside the record, which an erasure must reach too.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use deedlog_activity::view::row_at;
use deedlog_chain::{Record, Seq};
use deedlog_command::{Blocking, Caller, Error, require};
use deedlog_events::call::OutcomeContent;
use deedlog_events::content_of;
use deedlog_policy::access::Action;
use deedlog_proto::{FindErasedCallsRequest, FindErasedCallsResponse};
use deedlog_store::Detail;
use deedlog_text::Query;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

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
        for (call_id, path) in self.stored_results()?.into_iter().filter(|_| !erased.is_empty()) {
            if lookup::is_result_erased(self.ledger.reader(), &call_id, &erased)? {
                fs::remove_file(path).map_err(failed)?;
            }
        }
        Ok(())
    }

    /// The outcomes whose stored results have a text. Those are whole, where the record may be cut or masked.
    pub(super) fn stored_results_with(&self, query: &Query) -> Result<Vec<Record>, Error> {
        let ledger = self.ledger.reader();
        let mut found = Vec::new();
        for (call_id, path) in self.stored_results()? {
            let Some(seq) =
                row_at(ledger, &call_id, ledger.head())?.and_then(|row| row.outcome_seq)
            else {
                continue;
            };
            let outcome = ledger.get(seq, Detail::Content)?;
            let stored = match fs::read(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                stored => stored.map_err(failed)?,
            };
            let json = match content_of::<OutcomeContent>(&outcome)
                .and_then(|content| content.result_key)
            {
                Some(wrapped) => {
                    let key = self.ledger.wrapping_key(&call_id)?.open_key(&wrapped);
                    key.and_then(|key| key.open(stored)).unwrap_or_default()
                }
                None => stored,
            };
            let result = serde_json::from_slice::<(IgnoredAny, &RawValue)>(&json);
            if result.is_ok_and(|(_, result)| query.is_in(result.get())) {
                found.push(outcome.record);
            }
        }
        Ok(found)
    }

    /// Each file, with the id of its call.
    fn stored_results(&self) -> Result<Vec<(String, PathBuf)>, Error> {
        let files = match fs::read_dir(self.ledger.dir().path().join(deedlog_config::RESULT_FILES))
        {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            files => files.map_err(failed)?,
        };
        let named =
            |file: fs::DirEntry| (file.file_name().to_string_lossy().into_owned(), file.path());
        files.map(|file| file.map(named).map_err(failed)).collect()
    }
}

fn failed(error: io::Error) -> Error {
    Error::Failed(error.to_string())
}
