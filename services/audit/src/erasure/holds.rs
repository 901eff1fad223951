//! Holds. While one stands, neither an erasure nor retention touches what it names, now or later.

use std::sync::Arc;

use deedlog_chain::{Seq, SeqSet};
use deedlog_command::{Caller, Error, given, new_event, require};
use deedlog_events::hold::{self, HoldAdded, HoldReleased, ReasonContent, Target};
use deedlog_events::{Facts, content_of, encode_content, time};
use deedlog_policy::access::Action;
use deedlog_proto as proto;
use deedlog_proto::{AddHoldRequest, ListHoldsRequest, ListHoldsResponse, ReleaseHoldRequest};
use deedlog_store::{Detail, NewEvent};

use super::Erasure;
use super::request::{parse_target, validate_reason};

pub(super) struct Hold {
    /// The seq of the entry that added it.
    pub(super) id: Seq,
    pub(super) target: Target,
    reason: Option<String>,
    actor: String,
    time_us: i64,
}

impl From<Hold> for proto::Hold {
    fn from(hold: Hold) -> Self {
        Self {
            id: hold.id.0,
            target: hold.target.to_string(),
            reason: hold.reason,
            actor: hold.actor,
            created_at: time::format(hold.time_us),
        }
    }
}

impl Erasure {
    pub async fn add_hold(
        self: &Arc<Self>,
        caller: &Caller,
        request: AddHoldRequest,
    ) -> Result<proto::Hold, Error> {
        let target = parse_target(request.target)?;
        require(caller, Action::Administer)?;
        let reason = validate_reason(&request.reason)?;
        let _erasure_guard = self.lock().await;
        // A hold on a mistyped id would protect nothing.
        if target != Target::All && self.select(&target).await?.seqs.is_empty() {
            return Err(Error::NotFound(format!("there is no {target}")));
        }
        self.record_hold(caller, &HoldAdded { target }, Some(reason)).await?;
        self.holds()?
            .pop()
            .map(Into::into)
            .ok_or_else(|| Error::Failed("the hold was not recorded".into()))
    }

    pub async fn list_holds(
        &self,
        caller: &Caller,
        _: ListHoldsRequest,
    ) -> Result<ListHoldsResponse, Error> {
        require(caller, Action::ReadContent)?;
        Ok(ListHoldsResponse { holds: self.holds()?.into_iter().map(Into::into).collect() })
    }

    pub async fn release_hold(
        self: &Arc<Self>,
        caller: &Caller,
        request: ReleaseHoldRequest,
    ) -> Result<proto::Hold, Error> {
        let id = Seq(request.id);
        require(caller, Action::Administer)?;
        let reason = given(&request.reason).map(validate_reason).transpose()?;
        let _erasure_guard = self.lock().await;
        let hold = self
            .holds()?
            .into_iter()
            .find(|hold| hold.id == id)
            .ok_or_else(|| Error::NotFound(format!("no hold {id} stands")))?;
        self.record_hold(caller, &HoldReleased { hold: id }, reason).await?;
        Ok(hold.into())
    }

    /// Each hold that stands, with the entries that it covers now.
    pub(super) async fn held(&self) -> Result<Vec<(Hold, SeqSet)>, Error> {
        let mut held = Vec::new();
        for hold in self.holds()? {
            let seqs = match &hold.target {
                Target::All => vec![(Seq(1), Seq(u64::MAX))].try_into().expect("it is one range"),
                target => self.select(target).await?.seqs.into_iter().collect(),
            };
            held.push((hold, seqs));
        }
        Ok(held)
    }

    fn holds(&self) -> Result<Vec<Hold>, Error> {
        let mut holds: Vec<Hold> = Vec::new();
        for seq in self.ledger.reader().stream(hold::STREAM, Seq(1), usize::MAX)? {
            let entry = self.ledger.reader().get(seq, Detail::Content)?;
            if let Some(HoldAdded { target }) = HoldAdded::of(&entry.record) {
                let reason = content_of::<ReasonContent>(&entry).map(|reason| reason.reason);
                holds.push(Hold {
                    id: seq,
                    target,
                    reason,
                    actor: entry.record.actor,
                    time_us: entry.record.time_us,
                });
            } else if let Some(released) = HoldReleased::of(&entry.record) {
                holds.retain(|hold| hold.id != released.hold);
            }
        }
        Ok(holds)
    }

    async fn record_hold<F: Facts>(
        self: &Arc<Self>,
        caller: &Caller,
        facts: &F,
        reason: Option<ReasonContent>,
    ) -> Result<(), Error> {
        let content = reason.as_ref().map(encode_content);
        let event = NewEvent { content, ..new_event(hold::STREAM, facts) };
        self.ledger.append(&caller.name, vec![event]).await?;
        self.orders.update().await
    }
}
