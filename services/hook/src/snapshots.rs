//! A hook's snapshots. None of their failures stops a call: its plan then says that it has none.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use deedlog_config::Snapshots as Limits;
use deedlog_events::call::Class;
use deedlog_files::{Ending, Error, Machine, Watched};
use deedlog_policy::client_tools;

use crate::call::Call;
use crate::run::Watchdog;

/// Beyond the time for a snapshot: to sync it, and to record its list.
const MARGIN: Duration = Duration::from_secs(3);

pub(crate) struct Snapshots<'a> {
    pub(crate) node: &'a deedlog_client::Client,
    pub(crate) data: Option<PathBuf>,
    pub(crate) limits: Limits,
    pub(crate) run: String,
    pub(crate) workspace: PathBuf,
    pub(crate) watchdog: &'a Watchdog,
}

impl Snapshots<'_> {
    /// All but the id of its row. None for a read.
    pub(crate) fn to_watch(&self, call: &Call) -> Option<Watched> {
        let is_own = call.server.is_empty();
        let folder = if is_own { &call.folder } else { "" };
        let paths =
            client_tools::paths(&call.tool, &call.arguments, folder).into_iter().map(PathBuf::from);
        let paths: Vec<PathBuf> = paths.filter(|path| path.is_absolute()).collect();
        (self.limits.enabled && may_change(call)).then(|| Watched {
            call: String::new(),
            run: self.run.clone(),
            likeness: call.likeness().to_string(),
            subagent: call
                .subagent
                .as_ref()
                .map(|subagent| subagent.id.clone())
                .unwrap_or_default(),
            workspace: self.workspace.clone(),
            is_whole_workspace: !is_own || !client_tools::is_editor(&call.tool) || paths.is_empty(),
            paths,
        })
    }

    pub(crate) async fn begin(&self, watched: Watched) {
        let Some(data) = &self.data else { return };
        let opened = Machine::open(self.node, data, self.limits).await.map(Some);
        self.work(opened, async |machine| machine.begin(watched).await).await;
    }

    /// Says whether a list waits for the outcome of its call.
    pub(crate) async fn end(&self, endings: Vec<Ending>) -> bool {
        let Some(data) = &self.data else { return false };
        let mut is_waiting = false;
        let end_all = async |machine: &Machine| {
            for ending in endings {
                machine.end(&self.run, ending).await?;
            }
            is_waiting = machine.send(&self.run).await?;
            Ok(())
        };
        self.work(Machine::existing(self.node, data, self.limits).await, end_all).await;
        is_waiting
    }

    /// With the store open, it also carries out the erasures that wait.
    async fn work(
        &self,
        opened: Result<Option<Machine>, Error>,
        work: impl AsyncFnOnce(&Machine) -> Result<(), Error>,
    ) {
        let patience = Limits::default().max_time() + MARGIN;
        let all = async {
            let Some(machine) = opened? else { return Ok(()) };
            self.watchdog.extend(patience);
            work(&machine).await?;
            machine.follow_erasures().await
        };
        let problem = match tokio::time::timeout(patience, all).await {
            Ok(Ok(())) => return,
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("it took over {} seconds", patience.as_secs()),
        };
        let _ = writeln!(io::stderr(), "deedlog could not take a snapshot: {problem}");
    }
}

/// None for a call that has had no snapshot.
pub(crate) fn ending_of(call: &Call) -> Option<Ending> {
    let has_run = call.end.as_ref().is_some_and(|end| !end.never_ran);
    may_change(call).then(|| Ending::Call { likeness: call.likeness().to_string(), has_run })
}

/// The node has the last word. Of a shell line it has the only one, since to parse that takes time.
fn may_change(call: &Call) -> bool {
    let is_known =
        call.server.is_empty() && client_tools::shell_line(&call.tool, &call.arguments).is_none();
    !is_known
        || client_tools::class(&call.tool, &call.arguments)
            .is_none_or(|(class, _)| class != Class::Read)
}
