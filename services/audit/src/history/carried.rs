//! The entries outside a period that its slice needs, to verify and to replay.

use std::collections::{BTreeSet, HashSet};

use deedlog_chain::kinds::{Erased, SignerChanged};
use deedlog_chain::{Checkpoint, Record, Seq, SeqSet, facts};
use deedlog_events::Facts;
use deedlog_events::call::{self, IntentDecided};
use deedlog_events::controls::{self, PolicyPublished};
use deedlog_events::evidence::Timestamped;
use deedlog_events::memory::MemoryEvent;
use deedlog_events::session::HookPaused;
use deedlog_store::{Detail, ReadError, Reader};

/// How many calls are remembered, so that their streams are looked up once.
pub(super) const RECENT_CALLS: usize = 50_000;
/// From the first stamp after the period on, so that each authority and the witnesses have one among them.
const STAMPS_CARRIED: usize = 16;

pub(super) struct Carried {
    /// The period, and all else of the calls that have an entry in it. These may keep their content.
    pub(super) own: SeqSet,
    pub(super) all: SeqSet,
}

/// For the period from entry `first` to `last`, which ends at `end_us`, in a history of `size` entries.
pub(super) fn carried(
    ledger: &Reader,
    first: Seq,
    last: Seq,
    end_us: i64,
    size: Seq,
) -> Result<Carried, ReadError> {
    let mut needs = Needs { ledger, size, rules: BTreeSet::new(), policies: BTreeSet::new() };
    let own = needs.with_whole_calls(SeqSet::union_of([(first, last)]))?;

    // Its two neighbours show that the period is whole, and a stamp is tied to the last entry that it covers.
    let mut more = vec![first.previous(), last.next()];
    for record in records(ledger, Timestamped::STREAM, last.next(), STAMPS_CARRIED)? {
        let record = record?;
        let checkpoint =
            Timestamped::of(&record).and_then(|stamp| stamp.checkpoint.parse::<Checkpoint>().ok());
        more.extend(checkpoint.into_iter().flat_map(|checkpoint| [checkpoint.size, record.seq]));
    }
    more.retain(|seq| *seq > Seq(0));
    let mut more =
        Vec::from_iter(needs.with_whole_calls(SeqSet::from_iter(more).through(size))?.iter());

    more.extend(needs.rules);
    more.extend(ledger.stream(SignerChanged::STREAM, Seq(1), usize::MAX)?);
    let is_cited = |record: &Record| {
        PolicyPublished::of(record).is_some_and(|it| needs.policies.contains(&it.version))
    };
    let began_earlier =
        |record: &Record| HookPaused::of(record).is_some_and(|pause| pause.from < end_us);
    let names_own = |record: &Record| {
        let erased =
            facts::decode::<Erased>(&record.facts).map(|erased| erased.seqs).unwrap_or_default();
        erased.ranges().iter().any(|(first, last)| own.overlaps(*first, *last))
    };
    let streams = [
        (controls::STREAM, Seq(1), &is_cited as &dyn Fn(&Record) -> bool),
        (HookPaused::STREAM, last.next(), &began_earlier),
        (Erased::STREAM, own.iter().next().unwrap_or(size), &names_own),
    ];
    for (stream, from, is_needed) in streams {
        for record in records(ledger, stream, from, usize::MAX)? {
            let record = record?;
            more.extend(is_needed(&record).then_some(record.seq));
        }
    }
    Ok(Carried { all: joined(&own, more).through(size), own })
}

struct Needs<'a> {
    ledger: &'a Reader,
    size: Seq,
    /// What the decisions so far say that they were made under.
    rules: BTreeSet<Seq>,
    policies: BTreeSet<u32>,
}

impl Needs<'_> {
    /// These entries, and the others of their calls. A replay would take half a call for a fault.
    fn with_whole_calls(&mut self, seqs: SeqSet) -> Result<SeqSet, ReadError> {
        let mut others = BTreeSet::new();
        let mut recent = HashSet::new();
        for stored in seqs
            .ranges()
            .iter()
            .flat_map(|(first, last)| self.ledger.range(*first, *last, Detail::Facts))
        {
            let record = stored?.entry.record;
            self.note_rules(&record);
            if call::id_of(&record.stream).is_some() && !recent.contains(&record.stream) {
                let of_call = self.ledger.stream(&record.stream, Seq(1), usize::MAX)?.into_iter();
                others.extend(of_call.filter(|seq| !seqs.contains(*seq) && *seq <= self.size));
                if recent.len() == RECENT_CALLS {
                    recent.clear();
                }
                recent.insert(record.stream);
            }
        }
        for seq in &others {
            self.note_rules(&self.ledger.get(*seq, Detail::Facts)?.record);
        }
        Ok(joined(&seqs, others))
    }

    fn note_rules(&mut self, record: &Record) {
        if let Some(decided) = IntentDecided::of(record) {
            self.rules.extend(decided.rules);
            self.policies.extend(decided.policy);
        }
        self.rules.extend(
            MemoryEvent::of(record).and_then(|event| event.decision).map(|decision| decision.rules),
        );
    }
}

fn joined(seqs: &SeqSet, more: impl IntoIterator<Item = Seq>) -> SeqSet {
    SeqSet::union_of(more.into_iter().map(|seq| (seq, seq)).chain(seqs.ranges().iter().copied()))
}

fn records(
    ledger: &Reader,
    stream: &str,
    from: Seq,
    limit: usize,
) -> Result<impl Iterator<Item = Result<Record, ReadError>>, ReadError> {
    let seqs = ledger.stream(stream, from, limit)?;
    Ok(seqs.into_iter().map(|seq| Ok(ledger.get(seq, Detail::Facts)?.record)))
}
