//! The suspensions and the policy that a restored ledger lacks.

use std::collections::{BTreeMap, HashSet};

use deedlog_command::new_event;
use deedlog_events::controls::{self, Policy, PolicyPublished, Suspended, Suspendee};
use deedlog_events::encode_content;
use deedlog_store::NewEvent;

use super::folder::Kept;
use super::order::{Command, Order};

/// Each that stands in any data directory. One that was ended after the backup stands again, which is the safe side.
pub(super) fn lost_suspensions(kept: &[Kept], own: &[Order]) -> Vec<NewEvent> {
    let mut lost: BTreeMap<&str, &Suspendee> =
        kept.iter().flat_map(|folder| standing(&folder.orders)).collect();
    for order in own {
        if let Command::Suspend { id, .. } = &order.command {
            lost.remove(id.as_str());
        }
    }
    let event = |(id, target): (&str, &Suspendee)| NewEvent {
        id: Some(id.to_owned()),
        ..new_event(controls::STREAM, &Suspended { target: target.clone() })
    };
    lost.into_iter().map(event).collect()
}

/// The last one that was published, as the restored ledger's next version.
pub(super) fn lost_policy(kept: &[Kept], own: &[Order]) -> Option<NewEvent> {
    let all = kept.iter().flat_map(|folder| &folder.orders).chain(own);
    let (_, latest) = all.filter_map(published).max_by_key(|(time_us, _)| *time_us)?;
    let versions: Vec<&Policy> =
        own.iter().filter_map(published).map(|(_, policy)| policy).collect();
    let facts = PolicyPublished { version: versions.len() as u32 + 1 };
    (versions.last() != Some(&latest)).then(|| NewEvent {
        content: Some(encode_content(latest)),
        ..new_event(controls::STREAM, &facts)
    })
}

fn published(order: &Order) -> Option<(i64, &Policy)> {
    if let Command::Publish { policy } = &order.command {
        Some((order.time_us, policy))
    } else {
        None
    }
}

fn standing(orders: &[Order]) -> Vec<(&str, &Suspendee)> {
    let mut suspended = Vec::new();
    let mut resumed = HashSet::new();
    for order in orders {
        match &order.command {
            Command::Suspend { id, target } => suspended.push((id.as_str(), target)),
            Command::Resume { id } => drop(resumed.insert(id.as_str())),
            _ => {}
        }
    }
    suspended.retain(|(id, _)| !resumed.contains(id));
    suspended
}
