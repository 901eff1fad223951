//! Goes through a plan's calls, newest first, and compares each one's state with what it left.

use std::collections::{BTreeSet, HashMap, HashSet};

use deedlog_client::proto::{GetInverseRequest, NoteUndoRequest, UndoPlan, UndoRequest, UndoStep};
use deedlog_client::{Code, Error};
use deedlog_events::undo::{Finding, Inverse, Obstacle, StepStatus, Verdict};
use tokio_util::sync::CancellationToken;

use super::compensate::HeldCall;
use super::mentions::Mentions;
use crate::pipeline::state::{RecipeTarget, Resource, digest, lock_resources};
use crate::{Caller, Gateway};

pub(super) struct UndoWalk<'a> {
    gateway: &'a Gateway,
    caller: &'a Caller,
    applies: bool,
    /// In a plan, until its first read: what the record must first be told of.
    unrecorded: Option<UndoRequest>,
    /// Ends the walk before its next step.
    stop: CancellationToken,
    /// What a newer step could not take back, and why. No older step touches it.
    stopped: HashMap<Resource, StepStatus>,
    /// The servers on which a newer step is held.
    held: HashSet<String>,
    held_calls: Vec<HeldCall>,
    /// In a plan: the states that the newer steps would leave, and each name that they mention.
    ahead: HashMap<Resource, Option<String>>,
    mentioned: HashMap<String, Mentions>,
}

/// How things stand, against a call's own record.
struct Comparison {
    as_left: bool,
    as_before: bool,
    /// In a plan: a newer step may account for the difference.
    in_doubt: bool,
}

impl<'a> UndoWalk<'a> {
    /// With the request of a plan it only compares. With none it is part of an undo that has begun.
    pub(super) fn new(gateway: &'a Gateway, caller: &'a Caller, plan: Option<UndoRequest>) -> Self {
        Self {
            gateway,
            caller,
            applies: plan.is_none(),
            unrecorded: plan,
            stop: gateway.closing.child_token(),
            stopped: HashMap::new(),
            held: HashSet::new(),
            held_calls: Vec::new(),
            ahead: HashMap::new(),
            mentioned: HashMap::new(),
        }
    }

    pub(super) fn stopper(&self) -> CancellationToken {
        self.stop.clone()
    }

    /// Rules on each open step, and gives the compensating calls that wait for approval.
    pub(super) async fn through(mut self, plan: &mut UndoPlan) -> Result<Vec<HeldCall>, Error> {
        let open = plan.steps.iter_mut().filter(|step| is_open(step));
        let stop = self.stopper();
        for step in open.take_while(|_| !stop.is_cancelled()) {
            let verdict = self.step(&plan.run_id, step).await?;
            step.undoable = verdict.status != StepStatus::Blocked;
            step.status = verdict.status.to_string();
            step.reason = verdict.obstacle.map(|obstacle| obstacle.to_string());
            step.message = verdict.message;
            step.approval_id.take_if(|_| verdict.status != StepStatus::Held);
        }
        Ok(self.held_calls)
    }

    /// Each compensating call is ruled on afresh.
    async fn step(&mut self, run: &str, step: &mut UndoStep) -> Result<Verdict, Error> {
        let caller = self.caller;
        let server = step.server_name().to_owned();
        if !self.gateway.has_server_of(step) {
            return Ok(Verdict::from(Obstacle::OtherServer));
        } else if !caller.sees(&server) {
            return Ok(Verdict::from(Obstacle::NotPermitted));
        }
        loop {
            let request = GetInverseRequest { call_id: step.id.clone() };
            let inverse = match caller.node.get_inverse(request).await {
                // It was erased since the plan was made.
                Err(error) if error.code == Code::FailedPrecondition => {
                    return Ok(Verdict::new(StepStatus::Failed, error.message));
                }
                answer => serde_json::from_str::<Inverse>(&answer?.inverse_json).ok(),
            };
            let Some(inverse) = inverse.filter(|inverse| inverse.made == step.undone_by.len())
            else {
                let problem = "the node's record of its undo does not fit";
                return Ok(Verdict::new(StepStatus::Failed, problem));
            };
            let project = inverse.project_id.clone();
            let organization = inverse.organization_id.clone();
            let target = RecipeTarget { caller, server: &server, project, organization };
            let resources: BTreeSet<Resource> =
                inverse.checks.iter().map(|(read, _)| target.resource(read)).collect();

            if let Some(plan) = self.unrecorded.take_if(|_| !resources.is_empty()) {
                caller.node.check_undo(plan).await?;
            }
            let locks = lock_resources(resources.clone()).await;
            let mut verdict = match &locks {
                Ok(_) => self.rule(&target, &inverse, &resources, step.effect()).await,
                Err(problem) => Verdict::new(StepStatus::Failed, problem),
            };
            if self.applies && verdict.status == StepStatus::Ready {
                match self
                    .gateway
                    .compensate(&target, run, step, &inverse, &mut self.held_calls)
                    .await?
                {
                    Some(last) => verdict = last,
                    None => continue,
                }
            } else if self.applies {
                self.note(step, &verdict).await?;
            } else if verdict.status == StepStatus::Ready {
                verdict =
                    self.gateway.foresee_rulings(&target, run, step, &inverse, verdict).await?;
            }
            match verdict.status {
                StepStatus::Ready => self.foresee(&target, &inverse),
                // A plan shows what the older steps would do once this one is approved.
                StepStatus::Held if !self.applies => self.foresee(&target, &inverse),
                StepStatus::Undone => {}
                status => self.stopped.extend(resources.into_iter().map(|it| (it, status))),
            }
            if self.applies && verdict.status == StepStatus::Held {
                self.held.insert(server);
            }
            return Ok(verdict);
        }
    }

    /// Ready, where the compensating calls may be made.
    async fn rule(
        &self,
        target: &RecipeTarget<'_>,
        inverse: &Inverse,
        resources: &BTreeSet<Resource>,
        effect: &str,
    ) -> Verdict {
        match resources.iter().find_map(|resource| self.stopped.get(resource)) {
            Some(StepStatus::Blocked) => return Verdict::from(Obstacle::ChangedSince),
            Some(_) => return waiting(),
            None => {}
        }
        let ready = |more| Verdict::ready(format!("{effect}{more}"));
        if let Some(read) = &inverse.snapshot_tool
            && !self.gateway.may_see_snapshot(target, read, inverse).await
        {
            let message =
                format!("its undo holds what {read} gave, which this caller may not call");
            return Verdict::blocked(Obstacle::NotPermitted, message);
        }
        let comparison = match self.compare(target, inverse).await {
            Ok(comparison) => comparison,
            Err(problem) => {
                return Verdict::new(
                    StepStatus::Failed,
                    format!("its state cannot be read: {problem}"),
                );
            }
        };
        // With no read of its own, a step cannot tell whether the held one is in its way.
        let is_clear = comparison.as_left && !resources.is_empty();
        if inverse.unsure && comparison.as_before {
            Verdict::new(StepStatus::Undone, "an undo that was interrupted had taken it back")
        } else if self.held.contains(target.server) && !is_clear {
            waiting()
        } else if comparison.as_left {
            ready("")
        } else if inverse.unsure && inverse.calls.len() > 1 {
            let message = "an undo that was interrupted may have taken back a part of it";
            Verdict::blocked(Obstacle::OutcomeUnknown, message)
        } else if comparison.in_doubt {
            ready(", unless it differs once the newer steps are undone")
        } else {
            Verdict::from(Obstacle::ChangedSince)
        }
    }

    async fn compare(
        &self,
        target: &RecipeTarget<'_>,
        inverse: &Inverse,
    ) -> Result<Comparison, String> {
        let mut comparison = Comparison { as_left: true, as_before: true, in_doubt: true };
        for (read, states) in &inverse.checks {
            let (now, is_certain) = match self.ahead.get(&target.resource(read)) {
                Some(foreseen) => (foreseen.clone(), foreseen.is_some() && !read.unordered),
                None => (Some(digest(read, &self.gateway.read_state(target, read).await?)), false),
            };
            let as_left = now.as_ref() == Some(&states.after);
            comparison.as_left &= as_left;
            comparison.as_before &= now.is_some() && now == states.before;
            let is_mentioned =
                || self.mentioned.get(target.server).is_some_and(|it| it.bear_on(read));
            comparison.in_doubt &= as_left || !is_certain && is_mentioned();
        }
        Ok(comparison)
    }

    fn foresee(&mut self, target: &RecipeTarget<'_>, inverse: &Inverse) {
        for (read, states) in &inverse.checks {
            self.ahead.insert(target.resource(read), states.before.clone());
        }
        let mentioned = self.mentioned.entry(target.server.to_owned()).or_default();
        inverse.calls.iter().for_each(|call| mentioned.add(call));
    }

    /// Records a finding that the record lacks. An older step goes ahead only after that.
    async fn note(&self, step: &UndoStep, verdict: &Verdict) -> Result<(), Error> {
        let finding = match (verdict.status, verdict.obstacle) {
            (StepStatus::Undone, _) => Finding::Undone,
            (_, Some(Obstacle::ChangedSince)) if step.reason.is_none() => Finding::ChangedSince,
            _ => return Ok(()),
        };
        let note = NoteUndoRequest { call_id: step.id.clone(), finding: finding.to_string() };
        self.caller.node.note_undo(note).await.map(drop)
    }
}

fn waiting() -> Verdict {
    Verdict::new(StepStatus::Waiting, "a newer step must be undone first")
}

/// Whether a step is a call that a gateway may yet undo. What had changed may have changed back.
pub(super) fn is_open(step: &UndoStep) -> bool {
    !step.calls.is_empty() && (step.undoable || step.reason() == Obstacle::ChangedSince.as_str())
}
