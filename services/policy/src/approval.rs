//! Which calls need a person's approval, and who may give it.

use deedlog_events::Id;
use deedlog_events::call::{Class, IntentDecided};
use deedlog_events::identity::Grant;
use deedlog_events::identity::Principal;
use deedlog_events::rules::{BUILT_IN_SERVER, Rules};
use deedlog_events::ruling::RuleSource;

use crate::class::Classes;
use crate::intent::Call;
use crate::{access, rules};

/// How a held call waits.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Terms {
    pub wait_ms: u64,
    pub ask_user: bool,
}

/// None where the call may run unasked. Each policy is heard apart, and the stricter one wins.
pub fn terms(local: &Rules, call: Call<'_>, classes: Classes) -> Option<Terms> {
    let (server, tool) = call.server.zip(call.tool)?;
    let holds = |source, is_listed| rules::is_stopped_by(source, is_listed, &call.inputs.matched);
    let is_held_here = call.inputs.asks_person
        || holds(RuleSource::Guard, false)
        || holds(RuleSource::Machine, call.inputs.held_locally)
        || holds(
            RuleSource::Config,
            is_listed(&local.approval.require_for, server, tool, classes.local),
        );
    let published = call.published.map(|policy| &policy.approval).filter(|approval| {
        holds(
            RuleSource::Published,
            is_listed(&approval.require_for, server, tool, classes.in_force.0),
        )
    });
    let holding = is_held_here.then_some(&local.approval).into_iter().chain(published);
    holding.map(|it| Terms { wait_ms: it.wait_ms, ask_user: it.ask_user }).reduce(|one, other| {
        Terms { wait_ms: one.wait_ms.min(other.wait_ms), ask_user: one.ask_user && other.ask_user }
    })
}

/// A class stands for itself and those above it. deedlog's own tools have their own review.
pub fn is_listed(require_for: &[String], server: &str, tool: &str, class: Class) -> bool {
    let covers = |entry: &String| match (entry.parse::<Class>(), entry.strip_prefix(server)) {
        (Ok(least), _) => class >= least,
        (_, Some(rest)) => rest.is_empty() || rest.strip_prefix(':') == Some(tool),
        _ => false,
    };
    server != BUILT_IN_SERVER && require_for.iter().any(covers)
}

/// How many calls one caller may have held at once.
pub const MAX_HELD_PER_CALLER: u64 = 1000;

/// Whether an answer from this caller's client is taken for a person's. Whoever holds a key can
/// write a client that says yes, so a key needs the operator's word for it.
pub fn speaks_for_a_person(caller: &Principal) -> bool {
    caller.grant.ask_user || caller.is_local_agent() || *caller == Principal::owner()
}

/// Whether a server's held calls and changed tools are within a key's scopes.
pub fn covers_server(grant: &Grant, server: &str) -> bool {
    grant.servers.is_empty() || grant.servers.iter().any(|name| name == server)
}

/// Whether a held call is within a key's scopes. No reviewer allows what is beyond their own.
pub fn covers_call(grant: &Grant, held: &IntentDecided) -> bool {
    covers_server(grant, held.server.as_deref().unwrap_or_default())
        && grant.max_class.is_none_or(|limit| held.class <= Some(limit))
        && covers_id(&grant.projects, held.project_id.as_ref())
        && covers_id(&grant.organizations, held.organization_id.as_ref())
}

/// What has no project, or no organization, lies outside every limit on those.
fn covers_id(scope: &[Id], id: Option<&Id>) -> bool {
    id.map_or(scope.is_empty(), |id| access::within(scope, id))
}
