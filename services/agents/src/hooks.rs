//! The commands of hooks.

use std::sync::Arc;
use std::time::Duration;

use deedlog_command::{Caller, Error, new_event, require};
use deedlog_events::origin::Source;
use deedlog_events::session::HookPaused;
use deedlog_events::time;
use deedlog_policy::access::Action;
use deedlog_proto::hook_request::Event;
use deedlog_proto::{
    HookRequest, HookResponse, Identity, RecordPausesRequest, RecordPausesResponse,
};
use deedlog_store::NewEvent;
use tokio::time::timeout;

use crate::Agents;
use crate::calls::Telling;
use crate::message::{ToldCall, check_count};
use crate::session::Session;
use crate::turn_end::Ended;

/// A run starts without its memories, rather than wait for their view to be rebuilt.
const MEMORY_WAIT: Duration = Duration::from_secs(1);
const MEMORIES_HEADING: &str = "These memories were saved in earlier conversations, and may be out of date. \
    deedlog's context_pack finds more, and correct_memory mends one that is wrong.";

impl Agents {
    pub async fn report(
        self: &Arc<Self>,
        caller: &Caller,
        mut request: HookRequest,
    ) -> Result<HookResponse, Error> {
        let session = self.session(caller, request.session.clone(), &request.config)?;
        let side = self.machines.side_of(&mut request).await?;
        let event = request.event.ok_or_else(|| Error::Invalid("an event is required".into()))?;
        session.start(time::now_us()).await?;
        match event {
            Event::Start(_) => {
                let context = self.memories(caller, &session).await;
                return Ok(HookResponse { context, ..HookResponse::default() });
            }
            Event::Before(call) => {
                let call = ToldCall::new(&session, call, Source::Hook)?;
                return self.before(&session, call, &side).await;
            }
            Event::After(ended) => {
                check_count(ended.calls.len())?;
                for call in ended.calls {
                    let call = ToldCall::new(&session, call, Source::Hook)?;
                    self.after(&session, call, Telling::ByHook, &side).await?;
                }
            }
            Event::Prompt(prompt) => self.prompted(&session, prompt).await?,
            Event::End(end) => {
                check_count(end.calls.len())?;
                let ended = Ended::told_by(&end);
                if end.only_look {
                    let has_open_calls = !session.open_calls(&ended)?.is_empty();
                    return Ok(HookResponse { has_open_calls, ..HookResponse::default() });
                }
                for call in end.calls {
                    let call = ToldCall::new(&session, call, Source::Hook)?;
                    self.after(&session, call, Telling::ByTranscript, &side).await?;
                }
                self.end_open_calls(&session, &ended).await?;
            }
        }
        Ok(HookResponse::default())
    }

    /// A pause that is told twice is recorded once.
    pub async fn record_pauses(
        &self,
        caller: &Caller,
        request: RecordPausesRequest,
    ) -> Result<RecordPausesResponse, Error> {
        require(caller, Action::ReportAgents)?;
        check_count(request.pauses.len())?;
        let events = request.pauses.into_iter().map(|pause| NewEvent {
            id: Some(format!("pause:{}:{}", pause.from, pause.until)),
            ..new_event(HookPaused::STREAM, &HookPaused { from: pause.from, until: pause.until })
        });
        self.node.ledger.append(&caller.name, events.collect()).await?;
        Ok(RecordPausesResponse {})
    }

    /// None where there are none, or the caller may use no memory.
    async fn memories(&self, caller: &Caller, session: &Session) -> Option<String> {
        let project = session.project.iter().filter(|_| caller.grant.projects.is_empty());
        let identity = Identity {
            agent_run_id: session.run.to_string(),
            project_scope: project.map(ToString::to_string).collect(),
            ..Identity::default()
        };
        let memories = timeout(MEMORY_WAIT, self.node.memory.opening_pack(caller, identity))
            .await
            .ok()?
            .ok()?;
        let lines = memories
            .iter()
            .map(|it| format!("\n- {} ({})", it.canonical_text().replace('\n', "\n  "), it.id));
        (!memories.is_empty()).then(|| MEMORIES_HEADING.to_owned() + &lines.collect::<String>())
    }
}
