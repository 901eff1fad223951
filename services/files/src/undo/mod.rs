//! Undoes, or redoes, what some calls did to files.
//!
//! Each file goes from its present state to its last one in one step. What is there now is saved
//! first, and the list of what will be done is recorded, so that it can be taken back or finished.

mod disk;
mod plan;
mod report;
mod restore;

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use deedlog_client::proto::{NewFileList, RecordFilesRequest, RestoredList, UndoPlan};
use deedlog_events::files::MadeBy;
use deedlog_events::run::RunName;
use deedlog_events::undo::StepStatus;

use self::plan::{Action, Plan};
pub use self::report::{Report, leave_alone};
use crate::change::{Change, ExactPath, Heading};
use crate::machine::MAX_LISTS;
use crate::rewind::Versions;
use crate::state::State;
use crate::{Error, Machine, Store};

/// What is to be undone.
#[derive(Clone)]
pub struct Request {
    pub run_id: String,
    pub calls: HashSet<String>,
    /// Only this file, or what is in this folder.
    pub within: Option<PathBuf>,
    pub force: bool,
    pub redo: bool,
    /// How many files its report leaves out of the list.
    pub files_offset: usize,
}

impl Request {
    /// For the steps of a plan that changed files.
    pub fn of(plan: &UndoPlan) -> Self {
        let calls =
            plan.steps.iter().filter(|step| step.store.is_some()).map(|step| step.id.clone());
        Self {
            run_id: plan.run_id.clone(),
            calls: calls.collect(),
            within: None,
            force: false,
            redo: false,
            files_offset: 0,
        }
    }
}

impl Machine {
    /// It reads the files, and changes nothing.
    pub async fn plan_undo(&self, request: Request) -> Result<Report, Error> {
        let history = self.history(&request.run_id).await?;
        self.with_store(move |store| {
            let plan = Plan::new(&mut Versions::new(store), history, &request);
            Ok(Report::new(store.id(), plan, &request))
        })
        .await
    }

    /// `progress` is told how many files are done, and of how many.
    pub async fn apply_undo(
        &self,
        request: Request,
        progress: impl Fn(u64, u64) + Send + 'static,
    ) -> Result<Report, Error> {
        let _lock = self.store.lock_for_undo()?;
        let history = self.history(&request.run_id).await?;
        let asked = request.clone();
        let (mut plan, lists) =
            self.with_store(move |store| store.prepare(history, &asked)).await?;

        // The node takes each list of an undo, or else fails the request.
        self.record(lists.iter().map(|(list, _)| list.clone()).collect()).await?;
        self.confirm(std::mem::take(&mut plan.interrupted)).await?;
        let plan = self.with_store(move |store| {
            restore::carry_out(store, &mut plan.actions, progress);
            Ok(plan)
        });
        let plan = plan.await?;

        let restored = |(list, actions): (NewFileList, Vec<usize>)| {
            let failed = actions
                .iter()
                .map(|at| &plan.actions[*at])
                .filter(|action| !action.is(StepStatus::Undone));
            RestoredList {
                id: list.id,
                call_id: list.call_id,
                failed: failed.map(|action| action.number).collect(),
            }
        };
        self.confirm(lists.into_iter().map(restored).collect()).await?;
        Ok(Report::new(self.store.id(), plan, &request))
    }

    async fn confirm(&self, restored: Vec<RestoredList>) -> Result<(), Error> {
        for restored in restored.chunks(MAX_LISTS) {
            let request = RecordFilesRequest {
                token: self.store.token.clone(),
                restored: restored.to_vec(),
                lists: Vec::new(),
            };
            self.node.record_files(request).await?;
        }
        Ok(())
    }
}

/// Each list, with the places of its actions in the plan.
type Lists = Vec<(NewFileList, Vec<usize>)>;

impl Store {
    /// Plans, and saves all that the undo will write or replace. No cap holds for that.
    fn prepare(
        &self,
        history: crate::history::History,
        request: &Request,
    ) -> Result<(Plan, Lists), Error> {
        for number in history.unconfirmed.iter().flat_map(|list| &list.numbers) {
            restore::remove_staged(&history.changes[number].change.path, *number);
        }
        let mut versions = Versions::new(self);
        let mut plan = Plan::new(&mut versions, history, request);
        let lists = self.write(|| {
            for action in
                plan.actions.iter().filter(|action| action.is(StepStatus::Ready) && action.acts())
            {
                for blob in [action.current, action.target].into_iter().filter_map(State::blob) {
                    if self.get(blob).is_err() {
                        self.put(blob, &versions.get(blob)?, true)?;
                    }
                }
            }
            self.list_actions(&mut plan, request)
        })?;
        Ok((plan, lists))
    }

    fn list_actions(&self, plan: &mut Plan, request: &Request) -> Result<Lists, Error> {
        let first = self.take_numbers(plan.actions.len())?;
        let mut by_call: BTreeMap<String, Vec<Change>> = BTreeMap::new();
        for (action, number) in plan.actions.iter_mut().zip(first..) {
            action.number = number;
            if action.is(StepStatus::Ready) {
                by_call.entry(action.calls[0].clone()).or_default().push(action.as_change(first));
            }
        }
        let run = request
            .run_id
            .parse::<RunName>()
            .map_or_else(|_| request.run_id.clone(), |name| name.id.into());
        let by = if request.redo { MadeBy::Redo } else { MadeBy::Undo };
        let mut lists = Vec::new();
        for (call, changes) in &by_call {
            let heading = Heading {
                call,
                by,
                base: &plan.base,
                is_whole_workspace: false,
                gap: None,
                head: None,
            };
            for (list, changes) in self.lists(&heading, changes) {
                self.keep(&list, &run, None, changes.iter().flat_map(Change::needs))?;
                lists.push((
                    list,
                    changes.iter().map(|change| (change.number - first) as usize).collect(),
                ));
            }
        }
        Ok(lists)
    }
}

impl Action {
    /// `first` is the number of the plan's first action.
    fn as_change(&self, first: u64) -> Change {
        let (before, after) =
            if self.acts() { (self.replaced, self.target) } else { Default::default() };
        Change {
            number: self.number,
            path: ExactPath(self.path.clone()),
            before,
            after,
            other_half: self.other_half.map(|at| first + at as u64),
            is_moved_in: false,
            reverts: self.reverts.clone(),
        }
    }
}
