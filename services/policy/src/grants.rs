//! Grants put together: narrowed by a gateway node's own, and added up from a token's scopes.

use crate::access::{Action, allows};
use deedlog_events::call::Class;
use deedlog_events::identity::{Grant, Role};

/// What a caller may do through a gateway node: an agent's part at most, whatever its role, and
/// within the gateway's own scopes. None where that leaves nothing.
pub fn through_gateway(gateway: &Grant, caller: &Grant) -> Option<Grant> {
    let is_served = allows(gateway.role, Action::RunGateway)
        && allows(caller.role, Action::CallTools)
        && (gateway.user.is_none() || gateway.user == caller.user);
    is_served.then_some(Grant {
        role: Role::Agent,
        profile: caller.profile.min(gateway.profile),
        user: caller.user.clone(),
        projects: common(&caller.projects, &gateway.projects)?,
        organizations: common(&caller.organizations, &gateway.organizations)?,
        servers: common(&caller.servers, &gateway.servers)?,
        max_class: caller.max_class.into_iter().chain(gateway.max_class).min(),
        // It says who sits behind the caller's client, which no gateway changes.
        ask_user: caller.ask_user,
    })
}

/// The grants of a token's scopes as one, which allows nothing that none of them does. It starts
/// from the first of the highest class, and leaves out any that cannot be added exactly: reading
/// on one server and writing on another must not add up to writing on both.
pub fn combined(mut grants: Vec<Grant>) -> Option<Grant> {
    grants.sort_by_key(|grant| std::cmp::Reverse(highest_class(grant)));
    grants.into_iter().reduce(|sum, next| exact_sum(&sum, &next).unwrap_or(sum))
}

fn exact_sum(a: &Grant, b: &Grant) -> Option<Grant> {
    let a_adds = wider_in(a, b);
    let b_adds = wider_in(b, a);
    let differences = a_adds.iter().zip(b_adds).filter(|(a, b)| **a || *b).count();
    (differences <= 1 || !a_adds.contains(&true)).then(|| Grant {
        profile: a.profile.max(b.profile),
        projects: either(&a.projects, &b.projects),
        organizations: either(&a.organizations, &b.organizations),
        servers: either(&a.servers, &b.servers),
        ask_user: a.ask_user || b.ask_user,
        ..a.clone()
    })
}

/// For each kind of limit, whether `a` allows something that `b` does not.
fn wider_in(a: &Grant, b: &Grant) -> [bool; 6] {
    [
        highest_class(a) > highest_class(b),
        a.profile > b.profile,
        exceeds(&a.projects, &b.projects),
        exceeds(&a.organizations, &b.organizations),
        exceeds(&a.servers, &b.servers),
        a.ask_user && !b.ask_user,
    ]
}

fn highest_class(grant: &Grant) -> Class {
    grant.max_class.unwrap_or(Class::Destructive)
}

// In each of these lists, empty means everything.

fn exceeds<T: PartialEq>(a: &[T], b: &[T]) -> bool {
    !b.is_empty() && (a.is_empty() || a.iter().any(|item| !b.contains(item)))
}

fn either<T: PartialEq + Clone>(a: &[T], b: &[T]) -> Vec<T> {
    if a.is_empty() || b.is_empty() {
        return Vec::new();
    }
    a.iter().chain(b.iter().filter(|item| !a.contains(item))).cloned().collect()
}

fn common<T: PartialEq + Clone>(a: &[T], b: &[T]) -> Option<Vec<T>> {
    if a.is_empty() || b.is_empty() {
        return Some([a, b].concat());
    }
    Some(a.iter().filter(|item| b.contains(item)).cloned().collect::<Vec<_>>())
        .filter(|both| !both.is_empty())
}
