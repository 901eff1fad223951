//! Tells a node of one event.

use std::env;
use std::path::{Path, PathBuf};

use deedlog_client::proto::hook_request::Event as Sent;
use deedlog_client::proto::{
    AgentCall, AgentPrompt, HookEnd, HookOutcomes, HookRequest, HookResponse, HookStart,
};
use deedlog_config::HookConfig;
use deedlog_events::Id;
use deedlog_events::origin::Client;
use deedlog_files::{Ending, Watched};
use futures::future::OptionFuture;

use crate::answer::Answer;
use crate::call::{self, Call};
use crate::event::{Event, Told};
use crate::notes::Notes;
use crate::run::Watchdog;
use crate::snapshots::{Snapshots, ending_of};
use crate::{Args, Places, node, transcripts, workspace};

/// Of the outcomes in one request. With one more of the largest size, it is within what a node takes.
const OUTCOMES_BYTES: usize = 1024 * 1024;
const MAX_OUTCOMES: usize = 1000;

/// The node, and all that each request of this hook says.
struct Reporter {
    node: deedlog_client::Client,
    request: HookRequest,
}

/// An error is the cause for which nothing was recorded.
pub(crate) async fn report(
    told: Told,
    args: &Args,
    places: &Places,
    watchdog: &Watchdog,
) -> Result<Answer, String> {
    let Told { client, session, folder, transcript, event } = told;
    if matches!(&event, Event::Other) || matches!(&event, Event::After(calls) if calls.is_empty()) {
        return Ok(Answer::Nothing);
    }
    let config_path = places.config_to_read();
    let config = config_path.as_deref().map(HookConfig::read).transpose();
    let config = config.map_err(|error| error.to_string())?.unwrap_or_default();
    let began_in = began_in(client, &folder);
    if config.hooks.excludes(&began_in) {
        return Ok(Answer::Nothing);
    }
    let run = Id::lossy(&call::start(session.clone(), call::NAME_BYTES))
        .map(String::from)
        .unwrap_or_default();
    let mut request = HookRequest {
        session: Some(workspace::session(client, session, &began_in)),
        ..Default::default()
    };
    if places.url.is_empty() {
        request.config = config_path.map(|path| path.display().to_string()).unwrap_or_default();
    } else {
        request.require_for = config.require_for;
        request.rules = config.rules.into_iter().map(Into::into).collect();
        request.without_guards = !config.hooks.guards;
    }
    request.machine = Some(crate::machine(places, &began_in, args.key_file.as_deref()));
    let reporter = Reporter { node: node::connect(client, args, places).await?, request };
    let notes = Notes::new(places);
    notes.record_pauses(&reporter.node).await.map_err(|error| error.message)?;

    let snapshots = Snapshots {
        node: &reporter.node,
        data: places.data_dir(),
        limits: config.snapshots,
        run,
        folder: &began_in,
        watchdog,
    };
    let placed = |call: Call| {
        let folder = if call.folder.is_empty() { folder.clone() } else { call.folder.clone() };
        Call { folder, ..call }
    };
    let transcript = transcript.as_deref().map(|path| (client, path));
    let is_of_call = matches!(event, Event::Before(_) | Event::After(_));

    let mut machine = None;
    let mut watched = None;
    let mut endings = Vec::new();
    // The store's work goes on while the node syncs, where it need not wait for the answer.
    let response = match event {
        Event::Start => reporter.send(Sent::Start(HookStart {})).await?,
        Event::Before(call) => {
            let call = placed(*call);
            watched = snapshots.to_watch(&call);
            let is_edit = watched.as_ref().is_some_and(|watched| !watched.is_whole_workspace);
            let opening = OptionFuture::from(is_edit.then(|| snapshots.open()));
            let (response, opened) =
                tokio::join!(reporter.send(Sent::Before(call.into_message())), opening);
            machine = opened.flatten();
            response?
        }
        Event::After(calls) => {
            let ended: Vec<Ending> = calls.iter().filter_map(ending_of).collect();
            let calls = as_many_as_fit(calls.into_iter().map(placed).map(Call::into_message));
            let ending = OptionFuture::from((!ended.is_empty()).then_some(async {
                let machine = snapshots.existing().await?;
                snapshots.end(&machine, ended).await;
                Some(machine)
            }));
            let (opened, response) =
                tokio::join!(ending, reporter.send(Sent::After(HookOutcomes { calls })));
            machine = opened.flatten();
            response?
        }
        Event::Prompt { id, text } => {
            reporter.end(HookEnd::default(), transcript).await?;
            endings.push(Ending::EarlierTurn);
            let text = config.hooks.record_prompts.then(|| call::within_limit(text));
            let id = call::start(id, call::NAME_BYTES);
            reporter.send(Sent::Prompt(AgentPrompt { id, text, ..Default::default() })).await?
        }
        Event::TurnEnd(subagent_id) => {
            endings.push(Ending::Turn { subagent: subagent_id.clone() });
            reporter.end(HookEnd { subagent_id, ..Default::default() }, transcript).await?
        }
        Event::End => {
            endings.push(Ending::Run);
            reporter.end(HookEnd { is_last: true, ..Default::default() }, transcript).await?
        }
        Event::Other => HookResponse::default(),
    };
    notes.heard(client);
    let changing_call = response.changing_call_id.clone();
    let answer = answer_of(response);
    watchdog.settle(answer.clone());
    let watched = watched.zip(changing_call).map(|(watched, call)| Watched { call, ..watched });
    let machine = match machine {
        None if watched.is_some() => snapshots.open().await,
        None if !is_of_call => snapshots.existing().await,
        opened => opened,
    };
    if let Some(machine) = machine {
        match watched {
            Some(watched) => snapshots.begin(&machine, watched).await,
            None => snapshots.end(&machine, endings).await,
        }
        snapshots.catch_up(&machine).await;
    }
    Ok(answer)
}

fn answer_of(response: HookResponse) -> Answer {
    match response {
        HookResponse { refusal: Some(question), ask_user: true, .. } => Answer::Ask(question),
        HookResponse { refusal: Some(why), .. } => Answer::Deny(why),
        HookResponse { context: Some(text), .. } => Answer::Context(text),
        _ => Answer::Nothing,
    }
}

impl Reporter {
    async fn send(&self, event: Sent) -> Result<HookResponse, String> {
        let request = HookRequest { event: Some(event), ..self.request.clone() };
        self.node.report_hook(request).await.map_err(|error| error.message)
    }

    /// The transcript is read only where calls are open.
    async fn end(
        &self,
        end: HookEnd,
        transcript: Option<(Client, &Path)>,
    ) -> Result<HookResponse, String> {
        let looked = self.send(Sent::End(HookEnd { only_look: true, ..end.clone() })).await?;
        if !looked.has_open_calls {
            return Ok(looked);
        }
        let ended = transcript
            .map(|(client, path)| transcripts::latest_calls(client, path))
            .unwrap_or_default();
        let calls = as_many_as_fit(ended.into_iter().map(Call::into_message));
        self.send(Sent::End(HookEnd { calls, ..end })).await
    }
}

/// Where the conversation began. A payload of Claude Code has the folder that its shell has since gone to.
fn began_in(client: Client, folder: &str) -> PathBuf {
    let project = env::var_os("CLAUDE_PROJECT_DIR")
        .filter(|path| client == Client::Claude && !path.is_empty());
    project.map_or_else(|| folder.into(), PathBuf::from)
}

fn as_many_as_fit(calls: impl Iterator<Item = AgentCall>) -> Vec<AgentCall> {
    let mut bytes = 0;
    let fits = |call: &AgentCall| {
        let had_room = bytes < OUTCOMES_BYTES;
        bytes += transcripts::bytes_of(call);
        had_room
    };
    calls.take(MAX_OUTCOMES).take_while(fits).collect()
}
