//! Who is calling, and which run their calls belong to.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use deedlog_client::Client;
use deedlog_events::Id;
use deedlog_events::identity::Principal;
use deedlog_events::origin::Origin;
use deedlog_policy::access;
use futures::future::BoxFuture;
use parking_lot::Mutex;

use crate::link::ClientLink;
use crate::{Trace, ids};

const RUN_ENDS_AFTER: Duration = Duration::from_secs(30 * 60);

/// Puts a question to the person behind a caller that is no MCP client. None is no answer.
pub type AskUser = Arc<dyn Fn(String) -> BoxFuture<'static, Option<bool>> + Send + Sync>;

#[derive(Clone)]
pub struct Caller {
    pub(crate) principal: Principal,
    /// Reaches the node as this caller.
    pub(crate) node: Client,
    /// The run of calls that name none.
    run: Option<Id>,
    pub(crate) ask_user: Option<AskUser>,
    pub(crate) trace: Option<Trace>,
    /// The project that it works in, where its memories go unless it says otherwise.
    pub(crate) project: Option<Id>,
    /// Whether its client calls itself one that has hooks.
    pub(crate) is_coding_agent: bool,
    /// Of a call that a hook saw first. Its `run` is then the conversation's, whatever the call names.
    pub(crate) origin: Option<Origin>,
    _held: Option<Arc<dyn Any + Send + Sync>>,
}

impl Caller {
    pub fn new(principal: Principal, node: Client, run: Option<Id>) -> Self {
        Self {
            principal,
            node,
            run,
            ask_user: None,
            trace: None,
            project: None,
            is_coding_agent: false,
            origin: None,
            _held: None,
        }
    }

    /// The same caller, whose user is asked this way when a call needs approval.
    pub fn asking(self, ask_user: Option<AskUser>) -> Self {
        Self { ask_user, ..self }
    }

    /// The same caller, working in the folder of this project.
    pub fn in_project(self, project: Option<Id>) -> Self {
        Self { project, ..self }
    }

    pub(crate) fn in_conversation(self, run: Id, origin: Origin) -> Self {
        Self { run: Some(run), origin: Some(origin), ..self }
    }

    /// The same caller, in a request that is part of this trace.
    pub fn traced(self, trace: Option<Trace>) -> Self {
        Self { trace, ..self }
    }

    /// The same caller, keeping `held` until its calls have ended, which may be after it has left.
    pub fn holding(self, held: impl Any + Send + Sync) -> Self {
        Self { _held: Some(Arc::new(held)), ..self }
    }

    /// For a request to a server on its behalf.
    pub(crate) fn link(&self) -> ClientLink {
        ClientLink {
            principal: self.principal.name.clone(),
            trace: self.trace.clone(),
            ..ClientLink::default()
        }
    }

    pub(crate) fn sees(&self, server: &str) -> bool {
        access::sees_server(&self.principal.grant, server)
    }
}

/// Each caller's current run, and when it last called.
#[derive(Default)]
pub(crate) struct Runs(Mutex<HashMap<String, (Id, Instant)>>);

impl Runs {
    /// The run of a call that names this one, or none.
    pub(crate) fn of_call(&self, caller: &Caller, named: Option<Id>) -> Id {
        named.filter(|_| caller.origin.is_none()).unwrap_or_else(|| self.current(caller))
    }

    pub(crate) fn current(&self, caller: &Caller) -> Id {
        if let Some(run) = &caller.run {
            return run.clone();
        }
        let mut runs = self.0.lock();
        let run = runs
            .entry(caller.principal.name.clone())
            .or_insert_with(|| (ids::new_id(), Instant::now()));
        if run.1.elapsed() > RUN_ENDS_AFTER {
            run.0 = ids::new_id();
        }
        run.1 = Instant::now();
        run.0.clone()
    }
}
