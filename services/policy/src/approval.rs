//! Which calls need a person's approval, and who may give it.

use deedlog_events::call::{Class, IntentDecided};
use deedlog_events::identity::Grant;
use deedlog_events::rules::{BUILT_IN_SERVER, Rules};

use crate::access;

/// A class stands for itself and those above it. deedlog's own tools have their own review.
pub fn is_required(rules: &Rules, server: &str, tool: &str, class: Class) -> bool {
    let covers = |entry: &String| match (entry.parse::<Class>(), entry.strip_prefix(server)) {
        (Ok(least), _) => class >= least,
        (_, Some(rest)) => rest.is_empty() || rest.strip_prefix(':') == Some(tool),
        _ => false,
    };
    server != BUILT_IN_SERVER && rules.approval.require_for.iter().any(covers)
}

/// Whether a server's held calls and changed tools are within a key's scopes.
pub fn covers_server(grant: &Grant, server: &str) -> bool {
    grant.servers.is_empty() || grant.servers.iter().any(|name| name == server)
}

/// Whether a held call is within a key's scopes. No reviewer allows what is beyond their own.
pub fn covers_call(grant: &Grant, held: &IntentDecided) -> bool {
    let within = |scope, id: &Option<_>| {
        id.as_ref().map_or(<[_]>::is_empty(scope), |id| access::within(scope, id))
    };
    covers_server(grant, held.server.as_deref().unwrap_or_default())
        && grant.max_class.is_none_or(|limit| held.class <= Some(limit))
        && within(&grant.projects, &held.project_id)
        && within(&grant.organizations, &held.organization_id)
}
