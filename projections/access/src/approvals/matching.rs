//! Finds the held call that a call repeats.

use std::sync::Arc;

use deedlog_command::{Blocking, Caller, Error, given, require_gateway};
use deedlog_engine::Rows;
use deedlog_events::approval::{self, State};
use deedlog_policy::approval::MAX_HELD_PER_CALLER;
use deedlog_proto::{MatchApprovalRequest, MatchApprovalResponse};

use super::expiry::Expiry;
use super::held_calls::content;
use super::{Approvals, view};

impl Approvals {
    /// The caller's held call that has this fingerprint. `approval_id` narrows the search to one.
    pub async fn find_repeated(
        self: &Arc<Self>,
        caller: &Caller,
        request: MatchApprovalRequest,
    ) -> Result<MatchApprovalResponse, Error> {
        require_gateway(caller)?;
        let named = given(&request.approval_id).map(str::to_owned);
        let fingerprint = request.fingerprint;
        let keyed_fingerprint =
            self.ledger.keyed_digest(["held call", &caller.name, &fingerprint])?;
        let is_named = named.is_some();
        let this = Arc::clone(self);
        let actor = caller.name.clone();
        let keyed = keyed_fingerprint.clone();
        let expiry = Expiry::now(self.ledger.reader())?;
        let look_up = move |rows: &Rows<'_>| {
            let ids = match &named {
                Some(id) => vec![id.clone()],
                None => this.held_calls.candidates(rows, this.ledger.reader(), &actor, &keyed)?,
            };
            let mut open = Vec::new();
            for id in ids {
                open.extend(
                    view::get(rows, &id)?.filter(|it| it.actor == actor && expiry.spares(it)),
                );
            }
            Ok((open, view::count(rows, &actor)?))
        };
        let (mut open, count) = self.view.query(look_up).await?;
        // Two equal calls may both be held. An answered one then goes first.
        open.sort_by_key(|approval| (approval.state() == State::Pending, approval.seq));
        self.blocking(move |this| {
            let problem = match open.is_empty() {
                true => "it is unknown, was used, or has expired",
                false => "it is for another tool or other arguments",
            };
            let mut found = None;
            for approval in open {
                let held = content(this.ledger.reader(), &approval)?;
                let covered =
                    if held.fingerprint.is_some() { &keyed_fingerprint } else { &fingerprint };
                let digest = held.salt.map(|salt| approval::digest(&salt, covered));
                if digest.as_ref() == Some(&approval.held.digest) {
                    found = Some(approval);
                    break;
                }
            }
            Ok(MatchApprovalResponse {
                problem: (is_named && found.is_none()).then(|| problem.to_owned()),
                at_limit: found.is_none() && count >= MAX_HELD_PER_CALLER,
                digest: found.as_ref().map(|it| it.held.digest.clone()).unwrap_or_default(),
                seq: found.as_ref().map_or(0, |it| it.last_seq.0),
                approval: found.map(|approval| this.show(approval, true)).transpose()?,
                keyed_fingerprint,
            })
        })
        .await
    }
}
