//! Repeats, in a ledger that was just restored, the orders that were given after its backup.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use deedlog_chain::{Seq, SeqSet};
use deedlog_command::{Error, new_event};
use deedlog_events::hold::{self, HoldAdded, HoldReleased, ReasonContent, Target};
use deedlog_events::identity::{KeyRevoked, Principal, key_stream};
use deedlog_events::recovery::{self, RestoreInDoubt};
use deedlog_events::time;
use deedlog_store::{Detail, Ledger, NewEvent, ReadError, Reader};
use serde::Serialize;

use super::controls::{lost_policy, lost_suspensions};
use super::folder::{Folder, Kept};
use super::order::{Anchor, Command, Order, live_key, orders_from, signer_changes};
use crate::erasure_events::erasure_events;

#[derive(Debug, Default, Serialize)]
pub struct Repeated {
    /// Entries whose content was erased.
    pub erased: usize,
    pub revoked: usize,
    pub held: usize,
    pub released: usize,
    pub suspended: usize,
    /// Whether a later policy than the backup's was published again.
    pub published: bool,
    /// Whether the backup's signing key had been retired since, and so was retired again.
    pub rotated: bool,
    /// Why orders may be missing. If so, keys are suspended and retention is paused.
    pub doubt: Option<String>,
}

/// Records the orders that `recovery_dir` has and `ledger` lacks, and carries them out.
pub async fn repeat(ledger: &Ledger, recovery_dir: &Path) -> Result<Repeated, Error> {
    let reader = ledger.reader();
    let own: Vec<Order> = orders_from(reader, Seq(1))?.collect::<Result<_, _>>()?;
    let (kept, gap) = find(recovery_dir, ledger, &own);
    let mut plan = Plan {
        ledger: reader,
        signer_changes: signer_changes(reader, reader.head())?,
        events: Vec::new(),
        repeated: Repeated { doubt: gap, ..Repeated::default() },
    };
    plan.revoke(&kept, &own)?;
    plan.hold(&kept, &own);
    plan.erase(&kept, &own)?;
    let suspensions = lost_suspensions(&kept, &own);
    let policy = lost_policy(&kept, &own);
    plan.repeated.suspended = suspensions.len();
    plan.repeated.published = policy.is_some();
    plan.events.extend(suspensions.into_iter().chain(policy));
    if plan.repeated.doubt.is_some() {
        plan.events.push(new_event(recovery::STREAM, &RestoreInDoubt {}));
    }
    for event in plan.events {
        ledger.append(Principal::NODE, vec![event]).await?;
    }
    let is_new_rotation = |order: &Order| {
        matches!(order.command, Command::Rotate)
            && own.iter().all(|it| it.given_in != order.given_in)
    };
    if all_orders(&kept).any(is_new_rotation) {
        rotate(ledger)?;
        plan.repeated.rotated = true;
    }
    ledger.carry_out_erasures()?;
    Ok(plan.repeated)
}

/// A rotation blocks on its append, which no thread of the runtime may do.
fn rotate(ledger: &Ledger) -> Result<(), Error> {
    let runtime = tokio::runtime::Handle::current();
    let rotation = || {
        let _runtime = runtime.enter();
        ledger.rotate_key(Principal::NODE)
    };
    std::thread::scope(|scope| scope.spawn(rotation).join()).expect("a rotation does not panic")?;
    Ok(())
}

/// The folders' orders, and why there may have been more.
fn find(recovery_dir: &Path, ledger: &Ledger, own: &[Order]) -> (Vec<Kept>, Option<String>) {
    let place = recovery_dir.display();
    let kept: Vec<Kept> = match Folder::all(recovery_dir, ledger.first_key()) {
        Ok(folders) => folders.iter().map(Folder::read).collect(),
        Err(error) => return (Vec::new(), Some(format!("{place}: {error}"))),
    };
    let known: HashSet<&Anchor> = all_orders(&kept).map(|order| &order.given_in).collect();
    let gap = if kept.is_empty() {
        Some(format!("{place} holds no orders of this ledger"))
    } else if own.iter().any(|order| !known.contains(&order.given_in)) {
        Some(format!("the orders in {place} are older than the backup"))
    } else {
        kept.iter().find_map(|folder| folder.gap.clone())
    };
    (kept, gap)
}

struct Plan<'a> {
    ledger: &'a Reader,
    signer_changes: Vec<Anchor>,
    events: Vec<NewEvent>,
    repeated: Repeated,
}

impl Plan<'_> {
    /// One that the backup has is not repeated, since a token's holder may have been readmitted.
    fn revoke(&mut self, kept: &[Kept], own: &[Order]) -> Result<(), ReadError> {
        let mut done = HashSet::new();
        for order in all_orders(kept) {
            if let Command::Revoke { name, key_hash } = &order.command
                && own.iter().all(|known| known.given_in != order.given_in)
                && done.insert(key_hash)
                && let Some(key) = live_key(self.ledger, name, self.ledger.head())?
                && key.key_hash == *key_hash
            {
                let revoked = KeyRevoked { name: name.clone() };
                self.events.push(new_event(&key_stream(name.as_str()), &revoked));
                self.repeated.revoked += 1;
            }
        }
        Ok(())
    }

    /// A hold stands if it stands in any data directory: a release in a trial copy must not lift it.
    fn hold(&mut self, kept: &[Kept], own: &[Order]) {
        let standing: BTreeMap<&str, &Order> =
            kept.iter().flat_map(|folder| standing_holds(&folder.orders)).collect();
        let released = released_holds(all_orders(kept));
        for (id, order) in standing_holds(own) {
            if released.contains(id) && !standing.contains_key(id) {
                let release = HoldReleased { hold: order.given_in.seq };
                self.events.push(new_event(hold::STREAM, &release));
                self.repeated.released += 1;
            }
        }
        let known = added_holds(own);
        for (id, order) in standing {
            let Command::Hold { target, .. } = &order.command else { continue };
            let is_lost = matches!(target, Target::Seq(seq) if *seq > self.shared_with(order));
            if known.contains_key(id) || is_lost {
                continue;
            }
            let actor = &order.actor;
            let added = time::format(order.time_us);
            let reason = ReasonContent {
                reason: format!("repeated by a restore; {actor} added it at {added}"),
            };
            self.events.push(NewEvent {
                id: Some(id.to_owned()),
                content: Some(deedlog_events::encode_content(&reason)),
                ..new_event(hold::STREAM, &HoldAdded { target: target.clone() })
            });
            self.repeated.held += 1;
        }
    }

    /// A data directory that never heard of another's hold may have erased what that protects, as
    /// retention does in a trial copy. The owner decides about its erasures.
    fn erase(&mut self, kept: &[Kept], own: &[Order]) -> Result<(), ReadError> {
        let done: HashSet<&Anchor> = own.iter().map(|order| &order.given_in).collect();
        let standing: Vec<&str> =
            kept.iter().flat_map(|folder| standing_holds(&folder.orders).into_keys()).collect();
        let mut erased = Vec::new();
        let mut disputed = Vec::new();
        for folder in kept {
            let known = added_holds(&folder.orders);
            let knew_all = standing.iter().all(|id| known.contains_key(id));
            for order in folder.orders.iter().filter(|order| !done.contains(&order.given_in)) {
                let seqs = self.left_to_erase(order)?;
                if knew_all { erased.extend(seqs) } else { disputed.extend(seqs) }
            }
        }
        let erased: SeqSet = erased.into_iter().collect();
        if let Some(seq) = disputed.into_iter().find(|seq| !erased.contains(*seq)) {
            self.repeated.doubt = Some(format!(
                "one copy of this ledger erased entry {seq} without knowing of a hold in another, so its erasures were not repeated"
            ));
        }
        let reason = ReasonContent { reason: "repeated by a restore".into() };
        self.events.extend(erasure_events(&erased, Some(&reason)));
        self.repeated.erased = erased.iter().count();
        Ok(())
    }

    /// The entries of this history that `order` erased, and that have their content here.
    fn left_to_erase(&mut self, order: &Order) -> Result<Vec<Seq>, ReadError> {
        let Command::Erase { seqs, ends } = &order.command else { return Ok(Vec::new()) };
        let shared = self.shared_with(order);
        for end in ends.iter().filter(|end| end.seq <= shared) {
            // A data directory that was copied, and not restored, forks with no change of signer.
            if Anchor::at(self.ledger, end.seq)? != *end {
                self.repeated.doubt = Some(format!(
                    "a copy of this ledger with another history erased its entry {}",
                    end.seq
                ));
                return Ok(Vec::new());
            }
        }
        let mut left = Vec::new();
        for seq in seqs.iter().take_while(|seq| *seq <= shared) {
            left.extend(self.ledger.get(seq, Detail::Content)?.content.bytes().map(|_| seq));
        }
        Ok(left)
    }

    /// The last entry that this history has in common with the one in which `order` was given.
    fn shared_with(&self, order: &Order) -> Seq {
        let ours = &self.signer_changes;
        let theirs = &order.signer_changes;
        let common = ours.iter().zip(theirs).take_while(|(a, b)| a == b).count();
        let forks = ours.get(common).into_iter().chain(theirs.get(common));
        forks.map(|change| change.seq.previous()).fold(self.ledger.head(), Seq::min)
    }
}

fn all_orders(kept: &[Kept]) -> impl Iterator<Item = &Order> {
    kept.iter().flat_map(|folder| &folder.orders)
}

/// By id, each with the order that first added it.
fn added_holds(orders: &[Order]) -> BTreeMap<&str, &Order> {
    let mut added = BTreeMap::new();
    for order in orders {
        if let Command::Hold { id, .. } = &order.command {
            let first: &mut &Order = added.entry(id.as_str()).or_insert(order);
            if order.time_us < first.time_us {
                *first = order;
            }
        }
    }
    added
}

fn released_holds<'a>(orders: impl IntoIterator<Item = &'a Order>) -> HashSet<&'a str> {
    let ids = orders.into_iter().filter_map(|order| match &order.command {
        Command::Release { id } => Some(id.as_str()),
        _ => None,
    });
    ids.collect()
}

fn standing_holds(orders: &[Order]) -> BTreeMap<&str, &Order> {
    let released = released_holds(orders);
    let mut standing = added_holds(orders);
    standing.retain(|id, _| !released.contains(id));
    standing
}
