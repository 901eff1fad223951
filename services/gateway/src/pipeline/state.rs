//! The reads of a recipe. They belong to the call or the undo that they are made for, so they get
//! no decision of their own, and only a tool that reads is ever used for them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};
use std::time::Duration;

use deedlog_events::Id;
use deedlog_events::call::{Class, Variant};
use deedlog_events::run::Team;
use deedlog_events::undo::{Invocation, States};
use futures::future::join_all;
use serde_json::{Value, json};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::timeout;

use crate::catalog::{Target, Tool};
use crate::link::ClientLink;
use crate::message::JsonObject;
use crate::request::Request;
use crate::{Caller, Gateway};

/// For a read, and for a turn. Three of these fit in the margin of a call's deadline.
const PATIENCE: Duration = Duration::from_secs(30);

/// Where a recipe's calls go.
pub(super) struct RecipeTarget<'a> {
    pub(super) caller: &'a Caller,
    pub(super) server: &'a str,
    pub(super) project: Option<Id>,
    pub(super) organization: Option<Id>,
}

/// What a read is about, as far as its arguments tell.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Resource(String);

impl Resource {
    pub(super) fn run(id: &Id, team: &Team) -> Self {
        Self(format!("run {id}@{}", team.as_str()))
    }
}

impl<'a> RecipeTarget<'a> {
    pub(super) fn of_call(caller: &'a Caller, tool: &'a Tool, request: &Request) -> Self {
        let project = request.project.valid();
        let organization = request.organization.valid();
        Self { caller, server: &tool.server, project, organization }
    }

    pub(super) fn resource(&self, read: &Invocation) -> Resource {
        let scope = (self.server, &self.project, &self.organization);
        Resource(json!([scope, read.tool, read.arguments]).to_string())
    }

    /// The fields of a `call_tool_*` request for `call`.
    pub(super) fn fields(&self, call: &Invocation) -> JsonObject {
        let fields = [
            ("name", format!("{}:{}", self.server, call.tool).into()),
            ("args", call.arguments.clone().into()),
            ("project_id", json!(self.project)),
            ("organization_id", json!(self.organization)),
        ];
        fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }
}

pub(super) type ResourceLocks = Vec<OwnedMutexGuard<()>>;

/// Keeps this process's calls on one resource apart, so that none comes between another and its reads.
pub(super) async fn lock_resources(resources: BTreeSet<Resource>) -> Result<ResourceLocks, String> {
    static IN_USE: parking_lot::Mutex<BTreeMap<Resource, Weak<Mutex<()>>>> =
        parking_lot::Mutex::new(BTreeMap::new());
    let mutexes: Vec<Arc<Mutex<()>>> = {
        let mut in_use = IN_USE.lock();
        in_use.retain(|_, lock| lock.strong_count() > 0);
        let shared = |resource| {
            let slot = in_use.entry(resource).or_default();
            let lock = slot.upgrade().unwrap_or_default();
            *slot = Arc::downgrade(&lock);
            lock
        };
        resources.into_iter().map(shared).collect()
    };
    let in_order = async {
        let mut locks = Vec::new();
        for lock in mutexes {
            locks.push(lock.lock_owned().await);
        }
        locks
    };
    timeout(PATIENCE, in_order).await.map_err(|_| "another call was still at it".into())
}

impl Gateway {
    /// Makes each read, and pairs its digest with the one from before the call.
    pub(super) async fn states_now(
        &self,
        target: &RecipeTarget<'_>,
        checks: Vec<(&Invocation, Option<String>)>,
    ) -> Result<Vec<States>, String> {
        let answers = join_all(checks.iter().map(|(read, _)| self.read_state(target, read))).await;
        let mut states = Vec::new();
        for ((read, before), answer) in checks.into_iter().zip(answers) {
            states.push(States { before, after: digest(read, &answer?) });
        }
        Ok(states)
    }

    /// The server's answer, which may be an error such as "no such file", or else why there is none.
    pub(super) async fn read_state(
        &self,
        target: &RecipeTarget<'_>,
        read: &Invocation,
    ) -> Result<Value, String> {
        let mut request = Request::wrapped(Variant::CallToolRead, target.fields(read));
        let name = request.name.clone();
        let tool = self.find_tool(target.caller, &name).await.map_err(|error| error.message)?;
        let Some((tool, Target::Upstream(upstream))) =
            tool.as_deref().map(|tool| (tool, &tool.target))
        else {
            return Err(format!("'{name}' is not listed, or its server is not running"));
        };
        if tool.class != Class::Read {
            return Err(format!("'{name}' is a {} tool, and not a read", tool.class));
        } else if tool.has_changed() && self.holds_changes() {
            return Err(format!("'{name}' has changed, and waits for approval"));
        }
        request.fit_to(tool, &target.caller.principal.grant);
        if let Some(problem) = &request.problem {
            return Err(format!("the recipe's arguments do not fit '{name}': {problem}"));
        }
        let link = ClientLink { header: request.context_header(tool), ..target.caller.link() };
        let answer =
            timeout(PATIENCE, self.perform(upstream, tool, request.arguments, link, false));
        let (_, end) = answer.await.map_err(|_| format!("'{name}' did not answer in time"))?;
        end.response.ok_or_else(|| end.error.unwrap_or_default())
    }
}

/// The text of an answer that is an error.
pub(super) fn error_of(answer: &Value) -> Option<&str> {
    let of_result = || crate::reply::texts(answer).next().unwrap_or_default();
    answer["error"]["message"].as_str().or_else(|| (answer["isError"] == true).then(of_result))
}

/// Equal for equal states.
pub(super) fn digest(read: &Invocation, answer: &Value) -> String {
    let structured = &answer["structuredContent"];
    let mut state = match error_of(answer) {
        Some(error) => json!({ "error": error }),
        None if read.unordered && !structured.is_null() => structured.clone(),
        None => json!([answer["content"], structured]),
    };
    state.sort_all_objects();
    if read.unordered {
        sort_lists(&mut state);
    }
    blake3::hash(state.to_string().as_bytes()).to_hex().to_string()
}

fn sort_lists(value: &mut Value) {
    match value {
        Value::Array(items) => {
            items.iter_mut().for_each(sort_lists);
            items.sort_by_cached_key(Value::to_string);
        }
        Value::Object(members) => members.values_mut().for_each(sort_lists),
        _ => {}
    }
}
