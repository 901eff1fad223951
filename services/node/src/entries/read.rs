//! Reading entries. Content is left out for a caller who may not read it.

use std::sync::Arc;

use deedlog_chain::Seq;
use deedlog_command::{Blocking, Caller, Error, Pages, given, require, wire};
use deedlog_policy::access::{Action, allows};
use deedlog_proto::{Entry, ReadRequest, ReadResponse, SubscribeRequest};
use deedlog_store::{Detail, Stored};

use super::Entries;

const DEFAULT_LIMIT: u32 = 100;
const MAX_LIMIT: u32 = 1000;

impl Entries {
    /// A page of the ledger, or of one stream.
    pub async fn read(
        self: &Arc<Self>,
        caller: &Caller,
        request: ReadRequest,
    ) -> Result<ReadResponse, Error> {
        let limit = match request.limit {
            0 => DEFAULT_LIMIT,
            1..=MAX_LIMIT => request.limit,
            _ => return Err(Error::Invalid(format!("limit must be at most {MAX_LIMIT}"))),
        };
        let detail = detail(caller, request.omit_content)?;
        self.blocking(move |this| {
            let ledger = this.ledger.reader();
            let from = Seq(request.from_seq);
            let page = match given(&request.stream) {
                Some(stream) => ledger.stream_page(stream, from, limit as usize, detail)?,
                None => ledger.page(from, limit as usize, detail)?,
            };
            Ok(ReadResponse {
                entries: page.into_iter().map(message).collect(),
                size: ledger.head().0,
            })
        })
        .await
    }

    /// Every entry from a seq on, and then each new one.
    pub async fn subscribe(
        &self,
        caller: &Caller,
        request: SubscribeRequest,
    ) -> Result<Pages<Entry>, Error> {
        let detail = detail(caller, request.omit_content)?;
        Ok(self.ledger.watch(caller, Seq(request.from_seq), detail, message))
    }
}

fn detail(caller: &Caller, omit_content: bool) -> Result<Detail, Error> {
    require(caller, Action::ReadFacts)?;
    let with_content = !omit_content && allows(caller.grant.role, Action::ReadContent);
    Ok(if with_content { Detail::Content } else { Detail::Facts })
}

fn message(stored: Stored) -> Entry {
    wire::entry(stored.entry, stored.ends_batch)
}
