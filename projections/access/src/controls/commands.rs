//! Publishing a policy, suspending and resuming, and saying what is in force.

use std::sync::Arc;
use std::time::Duration;

use deedlog_command::{Blocking, Caller, Error, given, new_event, require};
use deedlog_events::controls::{self, Policy, PolicyPublished, Resumed, Suspended, Suspendee};
use deedlog_events::hold::ReasonContent;
use deedlog_events::rules::ApprovalRules;
use deedlog_events::{MAX_NAME_BYTES, content_of, encode_content, time};
use deedlog_policy::access::{Action, allows};
use deedlog_policy::rules::check_policy;
use deedlog_policy::secrets::{self, Masker};
use deedlog_proto as proto;
use deedlog_proto::{
    ControlsInForce, GetControlsRequest, PublishPolicyRequest, ResumeRequest, SuspendRequest,
};
use deedlog_store::{Detail, NewEvent};
use tokio::time::{Instant, sleep};

use super::{Controls, Published, State, Suspension};

const MAX_SUSPENSIONS: usize = 1000;
const MAX_REASON_CHARS: usize = 1000;
const GATEWAY_WAIT: Duration = Duration::from_secs(1);
const GATEWAY_POLL: Duration = Duration::from_millis(10);

impl Controls {
    pub async fn get(
        &self,
        caller: &Caller,
        request: GetControlsRequest,
    ) -> Result<ControlsInForce, Error> {
        require(caller, Action::Observe)?;
        let state = self.current()?;
        if let Some(gateway_id) = given(&request.gateway_id) {
            require(caller, Action::RunGateway)?;
            self.gateways.note_fetch(gateway_id, state.seq);
        }
        self.show(caller, &state)
    }

    pub async fn publish(
        self: &Arc<Self>,
        caller: &Caller,
        request: PublishPolicyRequest,
    ) -> Result<ControlsInForce, Error> {
        require(caller, Action::Administer)?;
        let usual = ApprovalRules::default();
        let policy = Policy {
            rules: proto::Rule::parse_all(request.rules).map_err(Error::Invalid)?,
            approval: ApprovalRules {
                require_for: request.require_for,
                wait_ms: request.wait_ms.unwrap_or(usual.wait_ms),
                ask_user: request.ask_user.unwrap_or(usual.ask_user),
            },
        };
        let policy = self
            .blocking(|_| check_policy(&policy).map(|()| policy).map_err(Error::Invalid))
            .await?;
        self.change(caller, |state| {
            let facts = PolicyPublished { version: state.version().unwrap_or(0) + 1 };
            let event = NewEvent {
                content: Some(encode_content(&policy)),
                ..new_event(controls::STREAM, &facts)
            };
            let is_new = state.published.as_ref().is_none_or(|last| last.policy != policy);
            Ok(Vec::from_iter(is_new.then_some(event)))
        })
        .await
    }

    /// Suspending one who is suspended changes nothing.
    pub async fn suspend(
        &self,
        caller: &Caller,
        request: SuspendRequest,
    ) -> Result<ControlsInForce, Error> {
        require(caller, Action::Administer)?;
        let target = parse_target(&request.agent, &request.run_id, request.all)?;
        let target =
            target.ok_or_else(|| Error::Invalid("name an agent or a run, or all".into()))?;
        if request.reason.chars().count() > MAX_REASON_CHARS {
            return Err(Error::Invalid(format!(
                "a reason takes at most {MAX_REASON_CHARS} characters"
            )));
        }
        let reason = given(request.reason.trim()).map(|it| Masker::default().text(it).into_owned());
        let event = NewEvent {
            content: reason.map(|reason| encode_content(&ReasonContent { reason })),
            ..new_event(controls::STREAM, &Suspended { target: target.clone() })
        };
        self.change(caller, |state| {
            if state.suspensions.iter().any(|standing| standing.target == target) {
                Ok(Vec::new())
            } else if state.suspensions.len() >= MAX_SUSPENSIONS && target != Suspendee::All {
                Err(Error::Invalid(format!("at most {MAX_SUSPENSIONS} suspensions stand at once; resume some, or suspend all")))
            } else {
                Ok(vec![event.clone()])
            }
        })
        .await
    }

    pub async fn resume(
        &self,
        caller: &Caller,
        request: ResumeRequest,
    ) -> Result<ControlsInForce, Error> {
        require(caller, Action::Administer)?;
        let target = parse_target(&request.agent, &request.run_id, request.all)?;
        if target.is_some() && request.seq.is_some() {
            return Err(Error::Invalid("give a seq or a name, and not both".into()));
        }
        let mut resumed = Vec::new();
        let in_force = self.change(caller, |state| {
            resumed = match request.seq {
                Some(seq) => vec![standing(state, seq)?],
                None => to_resume(state, target.as_ref())?,
            };
            let end = |it: &Suspension| {
                new_event(controls::STREAM, &Resumed { suspension: it.record.seq })
            };
            Ok(resumed.iter().map(end).collect())
        });
        let in_force = in_force.await?;
        let resumed =
            resumed.iter().map(|it| self.show_suspension(it, true)).collect::<Result<_, _>>()?;
        Ok(ControlsInForce { resumed, ..in_force })
    }

    /// Appends the events that `decide` makes of the present state, and gives the gateways a moment.
    async fn change(
        &self,
        caller: &Caller,
        mut decide: impl FnMut(&State) -> Result<Vec<NewEvent>, Error>,
    ) -> Result<ControlsInForce, Error> {
        self.ledger.require_leader()?;
        loop {
            let state = self.current()?;
            let mut events = decide(&state)?;
            let Some(first) = events.first_mut() else { break };
            first.expected_seq = Some(state.seq);
            match self.ledger.append(&caller.name, events).await.map_err(Error::from) {
                // Another admin was first.
                Err(Error::Stale(_)) => sleep(GATEWAY_POLL).await,
                Err(error) => return Err(error),
                Ok(_) => break,
            }
        }
        let state = self.current()?;
        let deadline = Instant::now() + GATEWAY_WAIT;
        while !self.gateways.behind(state.seq).is_empty() && Instant::now() < deadline {
            sleep(GATEWAY_POLL).await;
        }
        self.show(caller, &state)
    }

    fn show(&self, caller: &Caller, state: &State) -> Result<ControlsInForce, Error> {
        let is_gateway = allows(caller.grant.role, Action::RunGateway);
        let sees_all = is_gateway || require(caller, Action::ReadFacts).is_ok();
        let reads_reasons = is_gateway || require(caller, Action::ReadContent).is_ok();
        let mut suspensions = Vec::new();
        for suspension in &state.suspensions {
            let is_own = matches!(suspension.target, Suspendee::Agent(_))
                && suspension.target.covers(&caller.name, None);
            if sees_all || is_own || suspension.target == Suspendee::All {
                suspensions.push(self.show_suspension(suspension, reads_reasons || is_own)?);
            }
        }
        Ok(ControlsInForce {
            seq: state.seq.0,
            policy: state.published.as_deref().map(show_policy),
            suspensions,
            gateways_behind: if sees_all { self.gateways.behind(state.seq) } else { Vec::new() },
            resumed: Vec::new(),
        })
    }

    fn show_suspension(
        &self,
        Suspension { record, target }: &Suspension,
        with_reason: bool,
    ) -> Result<proto::Suspension, Error> {
        let entry = with_reason
            .then(|| self.ledger.reader().get(record.seq, Detail::Content))
            .transpose()?;
        Ok(proto::Suspension {
            seq: record.seq.0,
            agent: if let Suspendee::Agent(name) = target { Some(name.clone()) } else { None },
            run_id: if let Suspendee::Run(name) = target { Some(name.to_string()) } else { None },
            reason: entry.as_ref().and_then(content_of::<ReasonContent>).map(|it| it.reason),
            suspended_by: record.actor.clone(),
            since: time::format(record.time_us),
        })
    }
}

fn show_policy(Published { record, version, policy }: &Published) -> proto::Policy {
    proto::Policy {
        version: *version,
        published_by: record.actor.clone(),
        published_at: time::format(record.time_us),
        rules: policy.rules.iter().cloned().map(Into::into).collect(),
        require_for: policy.approval.require_for.clone(),
        wait_ms: policy.approval.wait_ms,
        ask_user: policy.approval.ask_user,
    }
}

fn parse_target(agent: &str, run_id: &str, all: bool) -> Result<Option<Suspendee>, Error> {
    let is_no_name = |name: &str| {
        name.len() > MAX_NAME_BYTES || name.contains(char::is_whitespace) || secrets::contains(name)
    };
    match (given(agent), given(run_id), all) {
        (None, None, false) => Ok(None),
        (None, None, true) => Ok(Some(Suspendee::All)),
        (None, Some(run), false) => Ok(Some(Suspendee::Run(Error::parse("run_id", run)?))),
        (Some(name), None, false) if is_no_name(name) => {
            Err(Error::Invalid("agent must be a name, as the activity shows it".into()))
        }
        (Some(name), None, false) => Ok(Some(Suspendee::Agent(name.to_owned()))),
        _ => Err(Error::Invalid("name only one of an agent, a run, and all".into())),
    }
}

fn standing(state: &State, seq: u64) -> Result<Suspension, Error> {
    let found = state.suspensions.iter().find(|it| it.record.seq.0 == seq).cloned();
    found.ok_or_else(|| Error::NotFound("this suspension has ended already".into()))
}

fn to_resume(state: &State, target: Option<&Suspendee>) -> Result<Vec<Suspension>, Error> {
    let standing = &state.suspensions;
    let named = standing.iter().find(|it| Some(&it.target) == target);
    let listed = || standing.iter().map(|it| it.target.to_string()).collect::<Vec<_>>().join(", ");
    match (named, target, standing.len()) {
        (Some(named), ..) => Ok(vec![named.clone()]),
        (_, _, 0) => Err(Error::NotFound("nobody is suspended".into())),
        (_, Some(Suspendee::All), _) | (_, None, 1) => Ok(standing.clone()),
        (_, None, _) => Err(Error::Invalid(format!("say whom to resume, of: {}", listed()))),
        (_, Some(target), _) => Err(Error::NotFound(format!(
            "no suspension names {target}; there are those of: {}",
            listed()
        ))),
    }
}
