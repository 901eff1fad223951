//! Listing and answering held calls, and ending those that expire.

use std::sync::Arc;

use deedlog_chain::{Content, Seq};
use deedlog_command::{
    Blocking, Caller, Error, new_event, require, require_role, unless_overtaken,
};
use deedlog_events::approval::{AnswerContent, ApprovalAnswered, ApprovalExpired, State, Via};
use deedlog_events::call::{self, DecisionContent, IntentDecided};
use deedlog_events::identity::Principal;
use deedlog_events::{CallEvent, Decoded, Event, Facts, Id, content_of, encode_content, time};
use deedlog_policy::access::{Action, allows};
use deedlog_policy::approval::{covers_call, speaks_for_a_person};

use deedlog_policy::secrets::Masker;
use deedlog_policy::{client_tools, rules};
use deedlog_proto as proto;
use deedlog_proto::{AnswerApprovalRequest, ListApprovalsRequest, ListApprovalsResponse};
use deedlog_store::{AppendError, Detail, NewEvent};

use super::Approvals;
use super::expiry::Expiry;
use super::view::{self, Approval};

const MOST_SHOWN: u32 = 200;
const MAX_REASON_CHARS: usize = 1000;
/// Longer arguments are left to the call's activity row.
const MAX_SHOWN_ARGUMENT_BYTES: usize = 64 * 1024;

impl Approvals {
    /// A page of those within the caller's scopes, and how many there are.
    pub async fn list(
        self: &Arc<Self>,
        caller: &Caller,
        request: ListApprovalsRequest,
    ) -> Result<ListApprovalsResponse, Error> {
        require_role(caller, Action::ReadFacts)?;
        let limit = match request.limit.unwrap_or(MOST_SHOWN) {
            limit @ 1..=MOST_SHOWN => limit as usize,
            _ => return Err(Error::Invalid(format!("limit must be from 1 to {MOST_SHOWN}"))),
        };
        let mut open = self.open_approvals().await?;
        let expiry = Expiry::now(self.ledger.reader())?;
        open.retain(|approval| {
            expiry.spares(approval)
                && (request.all || approval.state() == State::Pending)
                && covers_call(&caller.grant, &approval.call)
        });
        open.sort_by_key(|approval| approval.seq);
        let total = open.len() as u64;
        open.retain(|approval| approval.seq > Seq(request.cursor));
        let next_cursor = (open.len() > limit).then(|| open[limit - 1].seq.0);
        let with_texts = allows(caller.grant.role, Action::ReadContent);
        let show = move |this: &Self| {
            open.into_iter().take(limit).map(|one| this.show(one, with_texts)).collect()
        };
        Ok(ListApprovalsResponse { approvals: self.blocking(show).await?, total, next_cursor })
    }

    /// When each call was held that waits for an answer now.
    pub async fn waiting_since_us(&self, caller: &Caller) -> Result<Vec<i64>, Error> {
        require(caller, Action::ReadFacts)?;
        let expiry = Expiry::now(self.ledger.reader())?;
        let open = self.open_approvals().await?.into_iter();
        let waiting =
            open.filter(|approval| expiry.spares(approval) && approval.state() == State::Pending);
        Ok(waiting.map(|approval| approval.requested_us).collect())
    }

    /// With `elicited`, `caller` is the held call's own principal, for whose user a gateway speaks.
    /// The same answer given again changes nothing.
    pub async fn answer(
        &self,
        caller: &Caller,
        request: AnswerApprovalRequest,
    ) -> Result<proto::Approval, Error> {
        let AnswerApprovalRequest { id, approve: approved, reason, elicited, withdraw } = request;
        if withdraw && (approved || elicited) {
            return Err(Error::Invalid("a withdrawal is a reviewer's denial".into()));
        }
        let via = if elicited { Via::Elicitation } else { Via::Reviewer };
        match via {
            Via::Reviewer => require(caller, Action::Review)?,
            Via::Elicitation if caller.is_relayed() => {}
            Via::Elicitation => {
                return Err(Error::Denied(
                    "only a caller's gateway relays its user's answer".into(),
                ));
            }
        }
        let id: Id = Error::parse("id", &id)?;
        if reason.chars().count() > MAX_REASON_CHARS {
            return Err(Error::Invalid("reason takes at most 1,000 characters".into()));
        }
        let is_known = |held: &Approval| match via {
            Via::Reviewer => covers_call(&caller.grant, &held.call),
            Via::Elicitation => {
                held.actor == caller.name && held.held.ask_user && speaks_for_a_person(caller)
            }
        };
        let expiry = Expiry::now(self.ledger.reader())?;
        let approval = (self.approval_until(id.as_str(), self.ledger.reader().head())?)
            .filter(|held| is_known(held) && expiry.spares(held))
            .ok_or_else(|| {
                Error::NotFound(format!("no call {id} is held; it may have run, or expired"))
            })?;
        let by = match (via, &caller.grant.user) {
            (Via::Reviewer, _) if approved && approval.principal == caller.name => {
                return Err(Error::Denied(format!(
                    "{} made this call, and nobody approves their own; use a reviewer's key, with --url",
                    caller.name
                )));
            }
            (Via::Reviewer, _) => caller.name.clone(),
            (_, user) => format!("user:{}", user.as_ref().map_or(caller.agent(), Id::as_str)),
        };
        let held = self.ledger.reader().get(approval.seq, Detail::Content)?;
        if approved && matches!(held.content, Content::Erased { .. }) {
            return Err(Error::Stale(
                "what this call would do has been erased, so it can only be denied".into(),
            ));
        }
        let answer = ApprovalAnswered { approved, by, via };
        match &approval.answer {
            Some(first) if *first == answer => return self.show(approval, true),
            Some(first) if withdraw && first.approved => {}
            Some(first) => {
                let hint = if first.approved && !approved { "; that can be withdrawn" } else { "" };
                return Err(Error::Stale(format!(
                    "{} has {} it{hint}",
                    first.by,
                    approval.state()
                )));
            }
            None if withdraw => return Err(Error::Stale("nobody has approved it".into())),
            None => {}
        }
        let reason = Some(Masker::default().text(&reason).into_owned()).filter(|it| !it.is_empty());
        let content = reason.is_some().then(|| encode_content(&AnswerContent { reason }));
        let event = NewEvent { content, ..following(&approval, &answer) };
        let seq = match self.ledger.append(&caller.name, vec![event]).await {
            Err(AppendError::UnexpectedSeq { .. }) => {
                return Err(Error::Stale("it has just been answered, run or expired".into()));
            }
            appended => appended?[0].seq,
        };
        let record = self.ledger.reader().get(seq, Detail::Facts)?.record;
        let answered = approval.after(&record, &CallEvent::Answered(answer));
        self.show(answered.expect("an answer leaves it open"), true)
    }

    /// Refuses a second decision that is not the held call's own, or that comes too late.
    /// Its `expected_seq` sees to it that there is only one.
    pub fn check_use(&self, event: &mut NewEvent, second: &IntentDecided) -> Result<(), Error> {
        let (Some(answer), Some(id)) = (&second.answer, call::id_of(&event.stream)) else {
            return Ok(());
        };
        event.expected_seq = Some(answer.seq);
        match self.approval_until(id, answer.seq)?.filter(|approval| approval.admits(second)) {
            Some(approval) if Expiry::now(self.ledger.reader())?.spares(&approval) => Ok(()),
            Some(_) => Err(Error::Stale("the approval has expired".into())),
            None => Err(Error::Denied("no such answer was given for this call".into())),
        }
    }

    /// Appends `approval.expired` for each one whose time has passed.
    pub async fn expire(&self) -> Result<(), Error> {
        let mut pending = Vec::new();
        let head = self.ledger.reader().head();
        let open = self.open_approvals().await?;
        self.held_calls.keep_only(&open, head);
        let expiry = Expiry::now(self.ledger.reader())?;
        for approval in open.iter().filter(|open| !expiry.spares(open)) {
            let event = following(approval, &ApprovalExpired::default());
            pending.push(self.ledger.submit(Principal::NODE, vec![event]).await?);
        }
        unless_overtaken(pending).await
    }

    async fn open_approvals(&self) -> Result<Vec<Approval>, Error> {
        Ok(self.view.query(view::open).await?)
    }

    /// A call's approval, if that was open at entry `seq`, folded from its own stream.
    fn approval_until(&self, id: &str, seq: Seq) -> Result<Option<Approval>, Error> {
        let entries =
            self.ledger.reader().stream_page(&call::stream(id), Seq(1), 16, Detail::Facts)?;
        let entries = entries.into_iter().map(|stored| Decoded::from(stored.entry));
        let mut events = entries.take_while(|entry| entry.record.seq <= seq).filter_map(|entry| {
            match entry.event {
                Event::Call(event) => Some((entry.record, event)),
                _ => None,
            }
        });
        let opened = events.next().and_then(|(record, event)| Approval::opened_by(&record, &event));
        Ok(opened.and_then(|opened| {
            events.try_fold(opened, |approval, (record, event)| approval.after(&record, &event))
        }))
    }

    pub(super) fn show(
        &self,
        approval: Approval,
        with_texts: bool,
    ) -> Result<proto::Approval, Error> {
        let detail = if with_texts { Detail::Content } else { Detail::Facts };
        let held = self.ledger.reader().get(approval.seq, detail)?;
        let call: DecisionContent = content_of(&held).unwrap_or_default();
        let answer: Option<AnswerContent> = match approval.answer {
            Some(_) => content_of(&self.ledger.reader().get(approval.last_seq, detail)?),
            None => None,
        };
        let arguments = call.arguments.filter(|json| json.get().len() <= MAX_SHOWN_ARGUMENT_BYTES);
        let matched = approval.call.inputs.as_ref().map_or(&[][..], |inputs| &inputs.matched);
        Ok(proto::Approval {
            rules: rules::stopping(matched).map(|rule| rule.name.clone()).collect(),
            state: approval.state().to_string(),
            message: call.message,
            erased: matches!(held.content, Content::Erased { .. }),
            is_command: approval.call.tool.as_deref().is_some_and(client_tools::is_shell),
            folder: call.folder,
            project_id: approval.call.project_id.map(String::from),
            organization_id: approval.call.organization_id.map(String::from),
            user: approval.call.user.map(String::from),
            undoes: approval.call.undoes.map(String::from),

            id: approval.id,
            server_name: approval.call.server.unwrap_or_default(),
            tool_name: approval.call.tool.unwrap_or_default(),
            class: approval.call.class.map(|class| class.to_string()),
            agent: approval.call.agent.unwrap_or_else(|| approval.principal.clone()),
            principal: approval.principal,
            run_id: approval.call.run_id.map(String::from),
            reason: call.reason,
            arguments_json: arguments.map(|json| json.get().to_owned()),
            requested_at: time::format(approval.requested_us),
            expires_at: time::format(approval.expires_us),
            answered_via: approval.answer.as_ref().map(|answer| answer.via.to_string()),
            answered_by: approval.answer.map(|answer| answer.by),
            answer_reason: answer.and_then(|answer| answer.reason),
        })
    }
}

/// The next event of an approval's stream.
fn following<F: Facts>(approval: &Approval, facts: &F) -> NewEvent {
    let event = new_event(&call::stream(&approval.id), facts);
    NewEvent { expected_seq: Some(approval.last_seq), ..event }
}
