//! A call's two events, and how they find each other.

use std::sync::Arc;

use deedlog_activity::view::Status;
use deedlog_command::Error;
use deedlog_events::call::{Class, Outcome};
use deedlog_events::{Id, time};
use deedlog_gateway::{HookSide, HookVerdict, HookedCall, HookedOutcome, Standing};
use deedlog_proto::{AnswerApprovalRequest, HookResponse};

use crate::attempts::{Alike, Attempt};
use crate::message::ToldCall;
use crate::reported::{self, Reported};
use crate::session::Session;
use crate::{Agents, failed};

/// Who tells of a call's end.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Telling {
    ByHook,
    /// It tells of calls that have ended long since too, and of refusals as if they were failures.
    ByTranscript,
}

impl Agents {
    /// Returns once the decision is synced.
    pub(crate) async fn before(
        &self,
        session: &Session,
        call: ToldCall,
        side: &Arc<HookSide>,
    ) -> Result<HookResponse, Error> {
        let _pairing = self.lock(&call.key).await;
        let Alike { attempts, next_id } = session.alike(&call.key)?;
        let may_run = |id: &str, class: Option<Class>| {
            let may_change = class != Some(Class::Read) && !call.tool.is_for_gateway();
            HookResponse {
                changing_call_id: may_change.then(|| id.to_owned()),
                ..HookResponse::default()
            }
        };
        let mut standing = Standing::New;
        // A client may run two hooks for one call. It may also use an id again, for another call.
        if let Some(last) = attempts.last().filter(|_| call.client_id.is_some()) {
            let is_released = last.row.approved_by.is_some();
            let is_same = session.digest_of(last)? == Some(call.digest(session)?);
            match last.row.status {
                Status::Running
                    if is_same || is_released && !last.row.id.starts_with(&call.key) =>
                {
                    return Ok(may_run(&last.row.id, last.row.class));
                }
                Status::Held | Status::Blocked if is_same => {
                    standing = Standing::Refused(last.id()?)
                }
                _ => {}
            }
        }
        let hooked = hooked(session, &call, next_id, side, standing)?;
        Ok(
            match session.gateway.decide_hooked(&session.caller(), hooked).await.map_err(failed)? {
                HookVerdict::Allowed { id, class } => {
                    self.claimable.offer(session, id.clone(), &call);
                    may_run(id.as_str(), Some(class))
                }
                HookVerdict::Ask { id, class, question } => HookResponse {
                    refusal: Some(question),
                    ask_user: true,
                    ..may_run(&id, Some(class))
                },
                HookVerdict::Refused(why) => HookResponse {
                    refusal: Some(format!("deedlog: {why}")),
                    ..HookResponse::default()
                },
            },
        )
    }

    pub(crate) async fn after(
        &self,
        session: &Session,
        mut call: ToldCall,
        telling: Telling,
        side: &Arc<HookSide>,
    ) -> Result<(), Error> {
        let outcome = call
            .outcome
            .take()
            .ok_or_else(|| Error::Invalid("a call's outcome is required".into()))?;
        let _pairing = self.lock(&call.key).await;
        let Alike { attempts, next_id } = session.alike(&call.key)?;
        let has_run = match telling {
            Telling::ByHook => !outcome.never_ran,
            Telling::ByTranscript => outcome.status == Outcome::Success,
        };
        let running = attempts.iter().find(|attempt| attempt.is_running());
        let given_up = || {
            attempts
                .iter()
                .rfind(|attempt| attempt.row.awaits_outcome() && attempt.row.imported_as.is_none())
        };
        let asked = attempts.iter().rfind(|attempt| attempt.is_asked);
        let open = match (running, asked) {
            (Some(running), _) => Some(running.id()?),
            (None, Some(asked)) if has_run => session.release(asked, &call, side).await?,
            (None, Some(asked)) if outcome.never_ran => {
                return self.end_unrun(session, [asked]).await;
            }
            (None, _) => {
                given_up().filter(|_| telling == Telling::ByHook).map(Attempt::id).transpose()?
            }
        };
        if let Some(id) = open {
            self.claimable.withdraw(&id);
            let ended = session.gateway.end_hooked(&session.caller(), vec![(id, outcome)]).await;
            return ended.map_err(failed);
        }
        if telling == Telling::ByHook && is_news(&attempts, &call, &outcome) {
            call.occurred_us = time::now_us();
            call.outcome = Some(outcome);
            let row = Reported::of_call(session, next_id, call);
            reported::append(
                &session.ledger,
                &session.principal,
                vec![row.into_event(session.gateway.masker())],
            )
            .await?;
        }
        Ok(())
    }
}

impl Session {
    /// Records the approval of a held call that has run. None where it ran with none, since a reviewer had denied it.
    async fn release(
        &self,
        asked: &Attempt,
        call: &ToldCall,
        side: &Arc<HookSide>,
    ) -> Result<Option<Id>, Error> {
        if asked.row.approved_by.is_none() {
            let answer = AnswerApprovalRequest {
                id: asked.row.id.clone(),
                approve: true,
                reason: String::new(),
                elicited: true,
                withdraw: false,
            };
            // Where it was answered or has expired meanwhile, the decision says what follows.
            let _ = self.node.answer_approval(answer).await;
        }
        let hooked = hooked(self, call, asked.id()?, side, Standing::HasRun)?;
        Ok(match self.gateway.decide_hooked(&self.caller(), hooked).await {
            Ok(HookVerdict::Allowed { id, .. }) => Some(id),
            _ => None,
        })
    }
}

/// Whether an outcome that no call awaits tells of one that is not on record as having run.
fn is_news(attempts: &[Attempt], call: &ToldCall, outcome: &HookedOutcome) -> bool {
    let Some(last) = attempts.last() else { return !call.tool.is_for_gateway() };
    let was_refused = matches!(last.row.status, Status::Blocked | Status::Held);
    let is_another = call.client_id.is_none() && !attempts.iter().any(Attempt::is_claimed);
    !outcome.never_ran && (was_refused || is_another)
}

fn hooked(
    session: &Session,
    call: &ToldCall,
    id: Id,
    side: &Arc<HookSide>,
    standing: Standing,
) -> Result<HookedCall, Error> {
    Ok(HookedCall {
        id,
        run: session.run.clone(),
        tool: call.tool.clone(),
        origin: call.origin.clone(),
        details: call.details.clone(),
        digest: call.digest(session)?,
        side: Arc::clone(side),
        standing,
    })
}
