//! What one erasure takes, and what it must leave.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use deedlog_chain::kinds::is_erasable;
use deedlog_chain::{Seq, SeqSet};
use deedlog_command::{Blocking, Error};
use deedlog_events::hold::Target;
use deedlog_events::memory::source_id;
use deedlog_proto::{Count, EraseResponse, Kept};
use deedlog_store::Detail;

use super::Erasure;
use super::files::failed;
use super::holds::Hold;
use super::matching::{FileMatches, Matches};

const MAX_LISTED: usize = 1000;

#[derive(Default)]
pub(super) struct Plan {
    /// The entries that lose their content.
    pub(super) seqs: BTreeSet<Seq>,
    /// See [`Selection`](super::selection::Selection).
    pub(super) awaiting_outcome: Vec<Seq>,
    /// With the ids of the lists that a hold keeps.
    pub(super) files: Option<(FileMatches, Vec<String>)>,
    /// All that can be said before it is carried out.
    pub(super) response: EraseResponse,
}

impl Plan {
    fn of(by_kind: BTreeMap<String, Vec<Seq>>) -> Self {
        let seqs: BTreeSet<Seq> = by_kind.values().flatten().copied().collect();
        let counts =
            by_kind.into_iter().map(|(name, seqs)| Count { name, count: seqs.len() as u64 });
        let response = EraseResponse {
            erased: seqs.len() as u64,
            seqs: seqs.iter().take(MAX_LISTED).map(|seq| seq.0).collect(),
            by_kind: counts.filter(|kind| kind.count > 0).collect(),
            ..EraseResponse::default()
        };
        Self { seqs, response, ..Self::default() }
    }
}

/// Both need the erasure's lock.
impl Erasure {
    /// All of the target, or an error.
    pub(super) async fn plan_target(self: &Arc<Self>, target: &Target) -> Result<Plan, Error> {
        let selection = self.select(&self.one_run_of(target.clone()).await?).await?;
        if selection.seqs.is_empty() {
            return Err(Error::NotFound(format!("there is no {target}")));
        } else if let Some(id) = &selection.running {
            return Err(Error::Stale(format!(
                "the call {id} is still running; erase it once it has ended"
            )));
        }
        let mut plan =
            Plan::of(self.blocking(move |this| this.with_content(selection.seqs)).await?);
        if let Some((hold, _)) = self
            .held()
            .await?
            .iter()
            .find(|(_, held)| plan.seqs.iter().any(|seq| held.contains(*seq)))
        {
            return Err(Error::Stale(format!(
                "hold {} on {} stops this; nothing was erased",
                hold.id, hold.target
            )));
        }
        plan.awaiting_outcome = selection.awaiting_outcome;
        for (id, seq) in selection.sources {
            let has_text =
                self.ledger.reader().get(seq, Detail::Content)?.content.bytes().is_some();
            plan.response.sources.extend(has_text.then(|| source_id(&id)));
        }
        Ok(plan)
    }

    /// All that can go of what was found.
    pub(super) async fn plan_matches(&self, matches: Matches) -> Result<Plan, Error> {
        let Matches { mut entries, examples, mut near, facts, files } = matches;
        let mut kept = Vec::new();
        for (kind, seqs) in &mut entries {
            seqs.sort_unstable();
            seqs.dedup();
            if !is_erasable(kind) {
                kept.push(keeping(
                    format!("a replay needs the content of {kind}"),
                    std::mem::take(seqs),
                ));
            }
        }
        let holds = self.held().await?;
        // A hold keeps its own reason too.
        let keeps =
            |(hold, held): &(Hold, SeqSet), seq: &Seq| held.contains(*seq) || hold.id == *seq;
        let is_held = |seq: &Seq| holds.iter().any(|hold| keeps(hold, seq));
        for one @ (hold, _) in &holds {
            let seqs = entries.values().flatten().copied().filter(|seq| keeps(one, seq)).collect();
            kept.push(Kept {
                hold: Some(hold.id.0),
                ..keeping(format!("hold {} on {} keeps them", hold.id, hold.target), seqs)
            });
        }
        entries.values_mut().for_each(|seqs| seqs.retain(|seq| !is_held(seq)));
        for ((kind, fact), seqs) in facts {
            let why = format!("the text is in {fact} of {kind}, and facts cannot be erased");
            kept.push(Kept { fact: Some(fact), ..keeping(why, seqs) });
        }
        near.retain(|seq| entries.values().all(|seqs| seqs.binary_search(seq).is_err()));
        kept.push(keeping(
            "the text is only part of a longer word or address there, which --substring erases too"
                .into(),
            near,
        ));
        kept.retain(|kept| kept.entries > 0);

        let mut plan = Plan::of(entries);
        plan.response.examples = examples;
        plan.response.kept = kept;
        if let Some(files) = files {
            let held_lists = files.lists.iter().filter(|(seq, _)| is_held(seq));
            let held_lists: Vec<String> = held_lists.map(|(_, list)| list.clone()).collect();
            let count = files.store.count_erasable(&files.found, &held_lists).map_err(failed)?;
            match holds.iter().find(|(hold, _)| hold.target == Target::All) {
                None => {
                    plan.response.files = count as u64;
                    plan.files = Some((files, held_lists));
                }
                Some((hold, _)) if count > 0 => {
                    let why =
                        format!("hold {} on everything keeps {count} more stored files", hold.id);
                    plan.response
                        .kept
                        .push(Kept { hold: Some(hold.id.0), ..keeping(why, Vec::new()) });
                }
                Some(_) => {}
            }
        }
        Ok(plan)
    }

    /// By kind.
    fn with_content(&self, seqs: BTreeSet<Seq>) -> Result<BTreeMap<String, Vec<Seq>>, Error> {
        let mut holding: BTreeMap<String, Vec<Seq>> = BTreeMap::new();
        for seq in seqs {
            let entry = self.ledger.reader().get(seq, Detail::Content)?;
            let kind = entry.record.kind;
            if !is_erasable(&kind) {
                return Err(Error::Stale(format!(
                    "entry {seq} is {kind}, whose content a replay needs, so it is never erased"
                )));
            }
            holding.entry(kind).or_default().extend(entry.content.bytes().map(|_| seq));
        }
        Ok(holding)
    }
}

fn keeping(why: String, seqs: Vec<Seq>) -> Kept {
    let seqs = SeqSet::from_iter(seqs);
    Kept {
        why,
        entries: seqs.count(),
        seqs: seqs.iter().take(MAX_LISTED).map(|seq| seq.0).collect(),
        ..Kept::default()
    }
}
