//! A hook's snapshots. None of their failures stops a call: its plan then says that it has none.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use deedlog_config::Snapshots as Limits;
use deedlog_events::call::Class;
use deedlog_files::{Ending, Error, Machine, Watched};
use deedlog_policy::client_tools;

use crate::call::Call;
use crate::run::Watchdog;
use crate::workspace;

/// Beyond the time for a snapshot: to sync it, and to record its list.
const MARGIN: Duration = Duration::from_secs(3);

pub(crate) struct Snapshots<'a> {
    pub(crate) node: &'a deedlog_client::Client,
    pub(crate) data: Option<PathBuf>,
    pub(crate) limits: Limits,
    pub(crate) run: String,
    /// Where the conversation began.
    pub(crate) folder: &'a Path,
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
            workspace: workspace::of(self.folder),
            is_whole_workspace: !is_own || !client_tools::is_editor(&call.tool) || paths.is_empty(),
            paths,
        })
    }

    /// Makes the store, where there is none.
    pub(crate) async fn open(&self) -> Option<Machine> {
        noted(Machine::open(self.node, self.data.as_ref()?, self.limits).await)
    }

    pub(crate) async fn existing(&self) -> Option<Machine> {
        noted(Machine::existing(self.node, self.data.as_ref()?, self.limits).await)?
    }

    pub(crate) async fn begin(&self, machine: &Machine, watched: Watched) {
        self.in_time(machine.begin(watched)).await;
    }

    pub(crate) async fn end(&self, machine: &Machine, endings: Vec<Ending>) {
        let end_all = async {
            for ending in endings {
                machine.end(&self.run, ending).await?;
            }
            Ok(())
        };
        self.in_time(end_all).await;
    }

    /// Records the lists that wait, and carries out the erasures that do.
    pub(crate) async fn catch_up(&self, machine: &Machine) {
        self.in_time(machine.catch_up(&self.run)).await;
    }

    async fn in_time(&self, work: impl Future<Output = Result<(), Error>>) {
        let patience = Limits::default().max_time() + MARGIN;
        self.watchdog.extend(patience);
        let done = tokio::time::timeout(patience, work).await;
        noted(done.unwrap_or_else(|late| Err(io::Error::from(late).into())));
    }
}

fn noted<T>(result: Result<T, Error>) -> Option<T> {
    result
        .inspect_err(|error| {
            drop(writeln!(io::stderr(), "deedlog could not keep the files: {error}"))
        })
        .ok()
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
