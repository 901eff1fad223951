//! What the rules find of a call: the guards, the config's, a hook's own, and the published ones.

use std::env;
use std::path::Path;
use std::sync::Arc;

use deedlog_chain::Seq;
use deedlog_client::proto::{CountRunRequest, CountRunResponse};
use deedlog_client::{Code, Error};
use deedlog_config::Launch;
use deedlog_events::Id;
use deedlog_events::call::Inputs;
use deedlog_events::ruling::{RuleInputs, RuleSource, RunCounts, Surroundings};
use deedlog_events::run::Team;
use deedlog_policy::access::{Action, allows};
use deedlog_policy::approval::{self, Terms};
use deedlog_policy::rules::{self, Arguments, Finding, RUN, RuleSet, Subject};
use deedlog_policy::{Version, intent};
use serde_json::Value;

use super::state::{Resource, ResourceLocks, lock_resources};
use super::undo::LIST_FOLDERS;
use crate::catalog::{Pin, Tool};
use crate::controls::Controls;
use crate::request::Request;
use crate::{Caller, Gateway};

const MOST_PATHS_RECORDED: usize = 1000;

/// All that a call is decided by, but for its approval.
pub(super) struct Ruling {
    pub(super) controls: Arc<Controls>,
    pub(super) run_id: Id,
    pub(super) team: Team,
    pub(super) project: Option<Id>,
    pub(super) inputs: Inputs,
    pub(super) findings: Vec<Finding>,
    /// Where a rule stops the call, or it needs an approval.
    pub(super) terms: Option<Terms>,
    /// Where a rule has counted the run's calls, no other of them is decided until this one is on record.
    pub(super) turn: Option<ResourceLocks>,
    /// Absent where no rule applies.
    surroundings: Option<Surroundings>,
    paths: Vec<String>,
}

impl Ruling {
    pub(super) fn call<'a>(
        &'a self,
        request: &Request,
        tool: Option<&'a Tool>,
    ) -> intent::Call<'a> {
        intent::Call {
            server: tool.map(|tool| tool.server.as_str()),
            tool: tool.map(|tool| tool.name.as_str()),
            operation: request.intent.operation,
            inputs: &self.inputs,
            published: self.controls.published.as_ref().map(|published| &published.policy),
        }
    }

    /// `masked` are the arguments, where a secret was masked in them: a word that is one may pass for a path.
    pub(super) fn to_record(
        &self,
        tool: Option<&Tool>,
        masked: Option<&Value>,
    ) -> Option<RuleInputs> {
        let surroundings = self.surroundings.clone()?;
        let mut paths = match masked.zip(tool) {
            Some((masked, tool)) => rules::paths(&tool.name, masked, &surroundings),
            None => self.paths.clone(),
        };
        paths.truncate(MOST_PATHS_RECORDED);
        Some(RuleInputs { surroundings, paths })
    }
}

impl Gateway {
    pub(super) async fn ruling(
        &self,
        caller: &Caller,
        request: &Request,
        tool: Option<&Tool>,
    ) -> Result<Ruling, Error> {
        let grant = &caller.principal.grant;
        let controls = self.recorder.controls.current();
        let run_id = self.runs.of_call(caller, request.run.clone());
        let team = request.team.clone().unwrap_or_else(|| grant.team());
        // Whoever has stopped a run will want to undo it, so neither its suspension nor its counts apply.
        let is_mending = request.undoes.is_some() && allows(grant.role, Action::Administer);
        let suspension = controls
            .suspension(&caller.principal.name, Some((&run_id, &team)))
            .filter(|_| !is_mending);
        let mut ruling = Ruling {
            inputs: inputs(caller, request, tool, suspension.map(|it| Seq(it.seq))),
            // A call that names none is still its key's, for those who audit that project.
            project: request.project.valid().or_else(|| grant.projects.first().cloned()),
            controls,
            run_id,
            team,
            findings: Vec::new(),
            terms: None,
            turn: None,
            surroundings: None,
            paths: Vec::new(),
        };
        let Some(tool) = tool else { return Ok(ruling) };
        ruling.inputs.run = is_mending.then(RunCounts::default);
        self.apply_rules(caller, request, tool, &mut ruling);
        if ruling.findings.iter().any(|finding| finding.lacks == Some(RUN)) {
            let turn = lock_resources([Resource::run(&ruling.run_id, &ruling.team)].into()).await;
            ruling.turn = Some(turn.map_err(|why| Error::new(Code::Unavailable, why))?);
            let counted =
                caller.node.count_run(CountRunRequest { run_id: ruling.run_id.to_string() });
            let CountRunResponse { read, write, destructive } = counted.await?;
            ruling.inputs.run = Some(RunCounts { read, write, destructive });
            self.apply_rules(caller, request, tool, &mut ruling);
        }
        Ok(ruling)
    }

    /// Whether a call would be neither refused by a rule nor held. Nothing is recorded.
    pub(crate) async fn would_pass_unasked(
        &self,
        caller: &Caller,
        request: &Request,
        tool: &Tool,
    ) -> bool {
        let is_attached = self.recorder.stay_attached().await.is_ok();
        let ruling = self.ruling(caller, request, Some(tool)).await;
        is_attached
            && ruling
                .is_ok_and(|ruling| ruling.terms.is_none() && ruling.inputs.suspended.is_none())
    }

    fn apply_rules(&self, caller: &Caller, request: &Request, tool: &Tool, ruling: &mut Ruling) {
        let call = ruling.call(request, Some(tool));
        let Some(classes) = intent::classes(Version::CURRENT, &self.rules, call) else { return };
        let controls = Arc::clone(&ruling.controls);
        let sets = self.rule_sets(request, &controls);
        if !sets.is_empty() {
            let surroundings = self.surroundings(caller, request, tool);
            let is_cut = request.hooked.as_ref().is_some_and(|call| call.origin.is_cut);
            let subject = Subject::new(rules::Call {
                agent: caller.principal.agent(),
                server: &tool.server,
                tool: &tool.name,
                classes,
                project: ruling.project.as_ref(),
                arguments: if is_cut {
                    Arguments::Cut(&request.arguments)
                } else {
                    Arguments::Whole(&request.arguments)
                },
                surroundings: Some(&surroundings),
                run: ruling.inputs.run,
            });
            ruling.findings = rules::find(&sets, &subject);
            ruling.inputs.matched = rules::facts(&ruling.findings);
            ruling.paths =
                subject.reading().into_iter().flat_map(|it| it.paths.iter().cloned()).collect();
            ruling.surroundings = Some(surroundings);
        }
        ruling.terms = approval::terms(&self.rules, ruling.call(request, Some(tool)), classes);
    }

    /// Those that have rules. A hook leaves a call of deedlog's own gateway to that.
    fn rule_sets<'a>(
        &'a self,
        request: &'a Request,
        controls: &'a Controls,
    ) -> Vec<(RuleSource, &'a RuleSet)> {
        let hooked = request.hooked.as_deref();
        if hooked.is_some_and(|call| call.tool.is_for_gateway()) {
            return Vec::new();
        }
        let is_guarded =
            hooked.is_some_and(|call| call.side.has_guards) && self.config.settings.hooks.guards;
        let sets = [
            (RuleSource::Guard, is_guarded.then(rules::guards)),
            (RuleSource::Config, Some(&*self.config.rule_set)),
            (RuleSource::Machine, hooked.map(|call| &*call.side.rules)),
            (RuleSource::Published, controls.published.as_ref().map(|published| &published.set)),
        ];
        sets.into_iter()
            .filter_map(|(source, set)| Some((source, set.filter(|it| !it.rules().is_empty())?)))
            .collect()
    }

    fn surroundings(&self, caller: &Caller, request: &Request, tool: &Tool) -> Surroundings {
        if let Some(call) = &request.hooked {
            return Surroundings {
                folder: call.tool.folder.clone(),
                ..call.side.surroundings.clone()
            };
        }
        let text = |path: &Path| path.display().to_string();
        let mut around = Surroundings {
            folder: "/".into(),
            project: caller.project.clone(),
            ..Default::default()
        };
        let server = self.config.servers.iter().find(|server| server.name == tool.server);
        if let Some((server, Launch::Stdio { args, cwd, .. })) = server.map(|it| (it, &it.launch)) {
            // The filesystem server reads a relative path from the first folder that it was given, or its first root.
            let serves_files = self.catalog().has(&server.name, LIST_FOLDERS);
            let served = args
                .iter()
                .filter(|_| serves_files)
                .map(|arg| cwd.join(arg))
                .find(|it| it.is_dir());
            let root =
                (serves_files && server.takes_roots).then(|| self.upstreams.roots().first_folder());
            around.folder = text(root.flatten().or(served).as_ref().unwrap_or(cwd));
            around.home = env::home_dir().as_deref().map(text).unwrap_or_default();
        }
        around
    }
}

fn inputs(
    caller: &Caller,
    request: &Request,
    tool: Option<&Tool>,
    suspended: Option<Seq>,
) -> Inputs {
    Inputs {
        variant: request.variant,
        intent: request.intent.given(),
        hints: tool.map(|tool| tool.hints),
        max_class: caller.principal.grant.max_class,
        confirm_write: request.confirm_write,
        project: request.project.given(),
        organization: request.organization.given(),
        mode: request.mode.given(),
        requested_mode: request.mode.valid(),
        args_valid: request.problem.is_none(),
        unpinned: tool.is_some_and(|tool| tool.pin != Pin::Holds),
        pinned_hints: tool.and_then(Tool::pinned_hints),
        approval: None,
        held_at_limit: false,
        judged: tool.and_then(|tool| tool.judged),
        held_locally: request
            .hooked
            .as_ref()
            .zip(tool)
            .is_some_and(|(call, tool)| call.is_held_locally(tool)),
        asks_person: request.hides_tool_from_client && tool.is_some_and(|tool| tool.asks_person),
        without_guards: request.hooked.as_ref().is_some_and(|call| !call.side.has_guards),
        suspended,
        matched: Vec::new(),
        run: None,
    }
}
