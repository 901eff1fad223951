//! The gateway's part of an undo: it records what makes a call reversible, asks the servers what has
//! changed since, and makes the compensating calls. The node plans, and reverts memory.

mod capture;
mod compensate;
mod diff;
mod files;
mod mentions;
mod walk;

use std::collections::HashSet;
use std::sync::Arc;

use deedlog_client::proto::{UndoPlan, UndoRequest, UndoStep};
use deedlog_client::{Code, Error};
use deedlog_events::call::Class;
use deedlog_events::undo::StepStatus;
use deedlog_policy::access::{Action, allows};
use futures::TryStreamExt;
use tokio_util::task::AbortOnDropHandle;

use self::compensate::HeldCall;
pub(super) use self::files::LIST_FOLDERS;
use self::walk::{UndoWalk, is_open};
use crate::catalog::Target;
use crate::link::ClientLink;
use crate::{Caller, Gateway};

impl Gateway {
    /// What an undo would do, given what the servers say now. It changes nothing.
    pub async fn plan_undo(
        &self,
        caller: &Caller,
        request: UndoRequest,
    ) -> Result<UndoPlan, Error> {
        let asks = !request.record_only && allows(caller.principal.grant.role, Action::CallTools);
        let request = UndoRequest { record_only: true, ..request };
        let mut plan = caller.node.plan_undo(request.clone()).await?;
        if asks {
            let files = self.undo_files(caller, &request, &mut plan).await?;
            UndoWalk::new(self, caller, Some(request)).through(&mut plan).await?;
            plan.digest = Some(files.digest_with(&plan));
        }
        Ok(plan)
    }

    /// Takes back all that can be. It is a task of its own, so it goes on if nobody waits.
    pub async fn apply_undo(
        self: &Arc<Self>,
        caller: &Caller,
        request: UndoRequest,
    ) -> Result<UndoPlan, Error> {
        let gateway = Arc::clone(self);
        let caller = caller.clone();
        let task =
            self.calls.spawn(async move { gateway.undo(&caller, request, &caller.link()).await });
        task.await.expect("an undo does not panic")
    }

    /// The user is asked between two rounds, while nothing is locked. Things may change while a
    /// person thinks, so the next round compares each state again. It takes no step that was added meanwhile.
    pub(crate) async fn undo(
        &self,
        caller: &Caller,
        mut request: UndoRequest,
        link: &ClientLink,
    ) -> Result<UndoPlan, Error> {
        let caller = &with_standing_answer(caller, &request)?;
        if !request.plan.is_empty() {
            let now = self
                .plan_undo(caller, UndoRequest { record_only: false, ..request.clone() })
                .await?;
            check_plan(&now, &request.plan)?;
            request.through_seq = Some(now.as_of_seq);
        }
        let mut just_undone = HashSet::new();
        let mut restored = (Vec::new(), 0);
        let mut is_first_round = true;
        loop {
            let (mut plan, held) = self.undo_round(caller, request.clone()).await?;
            request.through_seq = Some(plan.as_of_seq);
            for step in
                plan.steps.iter_mut().filter(|step| step.status == StepStatus::Undone.as_str())
            {
                step.undoable |= just_undone.contains(&step.id);
                just_undone.extend(step.undoable.then(|| step.id.clone()));
            }
            if is_first_round {
                restored = (plan.files.clone(), plan.total_files);
            }
            (plan.files, plan.total_files) = restored.clone();
            // Another round would hold a call that was just denied, and ask about it again.
            let has_failed =
                plan.steps.iter().any(|step| step.status == StepStatus::Failed.as_str());
            if has_failed && !is_first_round || !self.ask_about(caller, held, link).await? {
                return Ok(plan);
            }
            is_first_round = false;
        }
    }

    /// Says whether any of the calls now has an answer. It stops at a question that gets none.
    async fn ask_about(
        &self,
        caller: &Caller,
        held: Vec<HeldCall>,
        link: &ClientLink,
    ) -> Result<bool, Error> {
        let mut has_answer = false;
        for HeldCall { id, tool, request, question } in held {
            if !self.ask_user(caller, &request, &tool, (&id, &question), link).await? {
                break;
            }
            has_answer = true;
        }
        Ok(has_answer)
    }

    async fn undo_round(
        &self,
        caller: &Caller,
        request: UndoRequest,
    ) -> Result<(UndoPlan, Vec<HeldCall>), Error> {
        let mut claim = caller.node.begin_undo(request.clone()).await?;
        let mut plan = claim.try_next().await?.unwrap_or_default();
        let walk = UndoWalk::new(self, caller, None);
        // Once the claim is lost another undo may begin, so this one takes no further step.
        let stop = walk.stopper();
        let _watch = AbortOnDropHandle::new(tokio::spawn(async move {
            let _ = claim.try_next().await;
            stop.cancel();
        }));
        self.undo_files(caller, &request, &mut plan).await?;
        let held = walk.through(&mut plan).await?;
        let run_id = plan.run_id.clone();
        caller.node.end_undo(UndoRequest { run_id, ..UndoRequest::default() }).await?;
        Ok((plan, held))
    }

    /// Whether a plan has a call to undo on one of this gateway's servers.
    pub fn has_a_server_of(&self, plan: &UndoPlan) -> bool {
        plan.steps.iter().any(|step| is_open(step) && self.has_server_of(step))
    }

    /// Whether it has one that is on none of them.
    pub fn lacks_a_server_of(&self, plan: &UndoPlan) -> bool {
        plan.steps.iter().any(|step| is_open(step) && !self.has_server_of(step))
    }

    /// Two configs may each call another server by the same name.
    fn has_server_of(&self, step: &UndoStep) -> bool {
        self.upstreams.iter().any(|upstream| {
            upstream.name() == step.server_name() && upstream.id().as_str() == step.server_id()
        })
    }

    /// The upstream tools that change things and have no undo, as `server:tool`.
    pub fn tools_without_undo(&self, caller: &Caller) -> Vec<String> {
        let catalog = self.catalog();
        let lacking = catalog.usable(caller).filter(|tool| {
            matches!(tool.target, Target::Upstream(_))
                && tool.class != Class::Read
                && !tool.config.edits_files
                && tool.config.recipe.as_ref().is_none_or(|recipe| recipe.undo.is_empty())
        });
        lacking.map(|tool| tool.full_name.clone()).collect()
    }
}

/// Refuses an undo that is no longer the one that was `shown`.
pub fn check_plan(now: &UndoPlan, shown: &str) -> Result<(), Error> {
    if now.digest() == shown {
        return Ok(());
    }
    let problem = "the plan has changed since it was shown, so nothing was done; look at it again";
    Err(Error::new(Code::FailedPrecondition, problem))
}

/// A user who approves a plan answers yes to each question about it. Policy still decides whether they are asked.
fn with_standing_answer(caller: &Caller, request: &UndoRequest) -> Result<Caller, Error> {
    match request.approve {
        false => Ok(caller.clone()),
        true if request.plan.is_empty() => {
            Err(Error::new(Code::InvalidArgument, "approve needs the plan that was shown"))
        }
        true => Ok(caller.clone().asking(Some(Arc::new(|_| Box::pin(async { Some(true) }))))),
    }
}
