//! The filesystem server's calls, where its files are on this machine, and the restoring of files for an undo.

use std::path::{Path, PathBuf};

use deedlog_client::Error;
use deedlog_client::proto::{UndoPlan, UndoRequest, UndoStep};
use deedlog_config::Launch;
use deedlog_events::call::Class;
use deedlog_events::run::RunName;
use deedlog_events::undo::{Invocation, Obstacle, Verdict};
use deedlog_files::undo::{self, Report};
use deedlog_files::{Ending, Machine, Watched, real_path};
use deedlog_policy::access::{Action, allows, sees_server};
use deedlog_policy::approval;

use crate::catalog::Tool;
use crate::pipeline::state::{RecipeTarget, error_of};
use crate::request::Request;
use crate::{Caller, Gateway, reply};

/// The tool by which the filesystem server says where it works.
pub(in crate::pipeline) const LIST_FOLDERS: &str = "list_allowed_directories";
/// A server that one of these starts has other files than this machine.
const REMOTE_LAUNCHERS: [&str; 6] = ["docker", "podman", "nerdctl", "ssh", "kubectl", "wsl"];
const PATH_ARGUMENTS: [&str; 3] = ["path", "source", "destination"];

/// A call whose files have had their first snapshot.
pub(in crate::pipeline) struct WatchedCall {
    machine: Machine,
    call: String,
    run: String,
}

impl WatchedCall {
    pub(in crate::pipeline) async fn end(self) {
        let Self { machine, call, run } = self;
        let ended = async {
            machine.end(&run, Ending::Call { likeness: call, has_run: true }).await?;
            machine.catch_up(&run).await
        };
        if let Err(error) = ended.await {
            tracing::warn!(%error, "the snapshot after a call failed");
        }
    }
}

impl Gateway {
    /// None where the store cannot have the call's files, so that its recipe must do.
    pub(in crate::pipeline) async fn watch_files(
        &self,
        caller: &Caller,
        tool: &Tool,
        request: &Request,
        call: &str,
        run: &str,
    ) -> Option<WatchedCall> {
        let limits = self.config.settings.snapshots;
        if !tool.config.edits_files
            || tool.class == Class::Read
            || request.undoes.is_some()
            || !limits.enabled
        {
            return None;
        }
        let server = self.config.servers.iter().find(|server| server.name == tool.server)?;
        let Launch::Stdio { command, cwd, .. } = &server.launch else { return None };
        if REMOTE_LAUNCHERS.iter().any(|launcher| Path::new(command).ends_with(launcher)) {
            return None;
        }
        let allowed = self.allowed_folders(caller, tool, request).await?;
        let named = PATH_ARGUMENTS.iter().filter_map(|name| request.arguments[name].as_str());
        let paths: Vec<PathBuf> = named.flat_map(|path| meanings(path, cwd, &allowed)).collect();
        let workspace = allowed
            .iter()
            .find(|folder| paths.first().is_some_and(|path| path.starts_with(folder)))?
            .clone();

        let (call, run) = (call.to_owned(), run.to_owned());
        let watched = Watched {
            call: call.clone(),
            run: run.clone(),
            likeness: call.clone(),
            subagent: String::new(),
            workspace,
            is_whole_workspace: false,
            paths,
        };
        let begin = async {
            let machine = Machine::open(&caller.node, &self.data_dir, limits).await?;
            machine.begin(watched).await.map(|()| WatchedCall { machine, call, run })
        };
        begin
            .await
            .inspect_err(|error| tracing::warn!(%error, "the snapshot before a call failed"))
            .ok()
    }

    /// Only the server knows them, since its client may have given it others than its arguments do.
    async fn allowed_folders(
        &self,
        caller: &Caller,
        tool: &Tool,
        request: &Request,
    ) -> Option<Vec<PathBuf>> {
        let target = RecipeTarget::of_call(caller, tool, request);
        let read = Invocation {
            tool: LIST_FOLDERS.into(),
            arguments: Default::default(),
            unordered: false,
        };
        let answer = self
            .read_state(&target, &read)
            .await
            .ok()
            .filter(|answer| error_of(answer).is_none())?;
        let folders =
            reply::texts(&answer).flat_map(str::lines).filter(|line| line.starts_with('/'));
        Some(folders.flat_map(std::fs::canonicalize).collect())
    }

    /// Compares the files of the plan's steps with the disk and, for a plan that is `applied`, restores them.
    pub(super) async fn undo_files(
        &self,
        caller: &Caller,
        request: &UndoRequest,
        plan: &mut UndoPlan,
    ) -> Result<Report, Error> {
        if !allows(caller.principal.grant.role, Action::Administer) {
            self.recorder.stay_attached().await?;
        }
        for step in plan
            .steps
            .iter_mut()
            .filter(|step| step.store.is_some() && !self.may_restore(caller, &plan.run_id, step))
        {
            step.store = None;
            if step.undoable {
                let why =
                    "this caller could not make such a call unasked, so only an admin undoes it";
                undo::leave_alone(step, &Verdict::blocked(Obstacle::NotPermitted, why));
            }
        }
        let within = (!request.file.is_empty()).then(|| real_path(request.file.as_ref()));
        let files = undo::Request {
            within,
            force: request.force,
            redo: request.redo,
            files_offset: request.files_offset as usize,
            ..undo::Request::of(plan)
        };
        if request.skip_files || files.calls.is_empty() {
            return Ok(Report::default());
        }
        let report =
            match Machine::existing(&caller.node, &self.data_dir, self.config.settings.snapshots)
                .await?
            {
                Some(machine) if plan.applied => machine.apply_undo(files, |_, _| ()).await?,
                Some(machine) => machine.plan_undo(files).await?,
                None => Report::default(),
            };
        report.add_to(plan, &self.masker);
        Ok(report)
    }

    /// No server is called, so neither a key's scopes, an approval nor a suspension would stop it otherwise.
    fn may_restore(&self, caller: &Caller, run: &str, step: &UndoStep) -> bool {
        let grant = &caller.principal.grant;
        let controls = self.recorder.controls.current();
        let published = controls.published.as_ref().map(|published| &published.policy.approval);
        let is_held = published.into_iter().chain([&self.rules.approval]).any(|approval| {
            approval::is_listed(
                &approval.require_for,
                step.server_name(),
                step.tool_name(),
                Class::Destructive,
            )
        });
        let run = run.parse::<RunName>().ok();
        let team = grant.team();
        let is_suspended = controls
            .suspension(&caller.principal.name, run.as_ref().map(|it| (&it.id, &team)))
            .is_some();
        allows(grant.role, Action::Administer)
            || sees_server(grant, step.server_name()) && !is_held && !is_suspended
    }
}

/// What the server may take `path` to mean, within its folders. Its versions differ about one that is relative.
fn meanings(path: &str, cwd: &Path, allowed: &[PathBuf]) -> Vec<PathBuf> {
    let at_home =
        path.strip_prefix("~/").zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
    let path = at_home.unwrap_or_else(|| path.into());
    let within = |base: &Path| {
        let path = real_path(&deedlog_policy::client_tools::normalise(&base.join(&path)));
        let target = std::fs::canonicalize(&path).unwrap_or_else(|_| path.clone());
        allowed.iter().any(|folder| target.starts_with(folder)).then_some(path)
    };
    allowed.iter().find_map(|folder| within(folder)).into_iter().chain(within(cwd)).collect()
}
