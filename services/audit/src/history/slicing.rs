//! Cuts a slice from a directory's history.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;

use deedlog_activity::view::{Filter, row_of};
use deedlog_chain::kinds::is_erasable;
use deedlog_chain::tree::{self, Subtree};
use deedlog_chain::{Checkpoint, Content, Entry, Failure, Gap, Part, Seq, Slice};
use deedlog_command::given;
use deedlog_events::call;
use deedlog_proto::ActivityFilter;
use deedlog_store::{Detail, ReadError, Reader};
use serde_json::json;

use super::carried::{Carried, RECENT_CALLS, carried};
use super::{Error, History};

/// So many entries on either side of the period are given leaf by leaf, so that any checkpoint among them can be checked.
const LEAVES_AROUND: u64 = 100_000;
const PAGE_ENTRIES: u64 = 256;

/// None where nothing is filtered, for a whole history.
pub fn slice_of(wanted: &ActivityFilter) -> Result<Option<Slice>, deedlog_command::Error> {
    if given(&wanted.grep).or(given(&wanted.file)).is_some() {
        return Err(deedlog_command::Error::Invalid(
            "a slice is chosen by facts alone, so it takes no grep and no file".into(),
        ));
    }
    let period = Filter::of_facts(wanted)?.occurred_us;
    let mut filter: BTreeMap<String, String> =
        serde_json::from_value(json!(wanted)).expect("a filter holds only texts");
    filter.retain(|name, value| !value.is_empty() && !name.ends_with("_time"));
    let slice = Slice {
        start_time: given(&wanted.start_time).map(|_| period.start),
        end_time: given(&wanted.end_time).map(|_| period.end),
        filter,
    };
    Ok(Some(slice).filter(|slice| *slice != Slice::default()))
}

/// What a call must match to have its content in this slice.
pub fn filter_of(slice: &Slice) -> Result<Filter, Failure> {
    let unknown = |problem: String| {
        Failure::unread(format!("the slice's filter is not one that this deedlog knows: {problem}"))
    };
    let wanted: ActivityFilter =
        serde_json::from_value(json!(slice.filter)).map_err(|error| unknown(error.to_string()))?;
    let read = slice_of(&wanted).map_err(|error| unknown(error.to_string()))?;
    if read.unwrap_or_default().filter != slice.filter {
        return Err(unknown("it has other names".into()));
    }
    Filter::of_facts(&wanted).map_err(|error| unknown(error.to_string()))
}

impl History {
    /// Of a directory. A verifier can hold it against the `saved` checkpoint, however far from the period that is.
    pub fn sliced(mut self, slice: Slice, saved: Option<&Checkpoint>) -> Result<Self, Error> {
        let ledger = self.ledger.take().expect("only a directory is sliced");
        let size = self.claim.checkpoint.size;
        let is_other = |saved: &&Checkpoint| {
            saved.size > size || ledger.root(saved.size).is_ok_and(|root| root != saved.root)
        };
        if saved.filter(is_other).is_some() {
            return Err(Failure::whole("it does not extend the saved checkpoint").into());
        }
        let filter = (!slice.filter.is_empty()).then(|| filter_of(&slice)).transpose()?;
        let stop = saved.map(|saved| saved.size);
        let mut cutter =
            Cutter::new(ledger, &slice, filter, size, stop).map_err(ReadError::into_failure)?;
        let pages = std::iter::from_fn(move || {
            (cutter.done < size).then(|| match cutter.next_parts() {
                Ok(parts) => parts.into_iter().map(Ok).collect(),
                Err(error) => vec![Err(error.into_failure())],
            })
        });
        self.parts = Box::new(pages.flatten());
        self.claim.slice = Some(slice);
        Ok(self)
    }
}

struct Cutter {
    ledger: Reader,
    size: Seq,
    done: Seq,
    carried: Carried,
    leaves: RangeInclusive<Seq>,
    /// A size at which a subtree must end.
    stop: Option<Seq>,
    filter: Option<Filter>,
    /// Whether each recent call matches, by its stream.
    calls: HashMap<String, bool>,
    /// Whether the last memory command does. What an ingest draws follows it, and has no row.
    memory_matches: bool,
}

impl Cutter {
    fn new(
        ledger: Reader,
        slice: &Slice,
        filter: Option<Filter>,
        size: Seq,
        stop: Option<Seq>,
    ) -> Result<Self, ReadError> {
        let period = slice.period_us();
        let first = ledger.last_before(period.start)?.min(size).next();
        let last = ledger.last_before(period.end)?.min(size);
        Ok(Self {
            carried: carried(&ledger, first, last, period.end, size)?,
            leaves: Seq(first.0.saturating_sub(LEAVES_AROUND))..=Seq(last.0 + LEAVES_AROUND),
            done: Seq(0),
            calls: HashMap::new(),
            memory_matches: false,
            ledger,
            size,
            stop,
            filter,
        })
    }

    fn next_parts(&mut self) -> Result<Vec<Part>, ReadError> {
        let next = self.done.next();
        let gap_end = match self.carried.all.range_from(next) {
            Some((first, last)) if first <= next => return self.entries_through(last),
            Some((first, _)) => first.previous(),
            None => self.size,
        };
        let subtrees = match self.leaves.contains(&next) {
            true => self.leaves_through(gap_end.min(*self.leaves.end()))?,
            false => {
                let stops = [Some(self.leaves.start().previous()), self.stop].into_iter().flatten();
                self.subtrees_through(stops.filter(|stop| *stop >= next).fold(gap_end, Seq::min))?
            }
        };
        Ok(vec![Part::Gap(Gap { subtrees, hash: self.ledger.hash(self.done)? })])
    }

    fn page_through(&mut self, last: Seq, detail: Detail) -> Result<Vec<Entry>, ReadError> {
        let page = self.ledger.page(
            self.done.next(),
            PAGE_ENTRIES.min(last.0 - self.done.0) as usize,
            detail,
        )?;
        self.done =
            page.last().ok_or(ReadError::NotFound { seq: last, size: self.done })?.record.seq;
        Ok(page.into_iter().map(|stored| stored.entry).collect())
    }

    fn entries_through(&mut self, last: Seq) -> Result<Vec<Part>, ReadError> {
        let mut parts = Vec::new();
        for mut entry in self.page_through(last, Detail::Unchecked)? {
            if is_erasable(&entry.record.kind) && !self.keeps_content(&entry)? {
                entry.content = Content::Absent;
            }
            parts.push(Part::Entry(entry));
        }
        Ok(parts)
    }

    fn leaves_through(&mut self, last: Seq) -> Result<Vec<(u8, deedlog_chain::Hash)>, ReadError> {
        Ok(self
            .page_through(last, Detail::Facts)?
            .iter()
            .map(|entry| (0, tree::leaf(&entry.hash)))
            .collect())
    }

    /// The fewest that there can be.
    fn subtrees_through(&mut self, last: Seq) -> Result<Vec<(u8, deedlog_chain::Hash)>, ReadError> {
        let mut subtrees = Vec::new();
        while self.done < last {
            let level = self.done.0.trailing_zeros().min((last.0 - self.done.0).ilog2()) as u8;
            subtrees.push((
                level,
                self.ledger.subtree(Subtree { level, index: self.done.0 >> level })?,
            ));
            self.done.0 += 1 << level;
        }
        Ok(subtrees)
    }

    /// An entry that has lost its content keeps the mark that says so.
    fn keeps_content(&mut self, entry: &Entry) -> Result<bool, ReadError> {
        let record = &entry.record;
        let is_own = self.carried.own.contains(record.seq);
        let Some(filter) = self.filter.as_ref().filter(|_| is_own) else { return Ok(is_own) };
        let matching = || {
            Ok::<_, ReadError>(
                row_of(&self.ledger, &entry.clone().into(), self.size)?
                    .map(|row| filter.matches(&row)),
            )
        };
        let matches = if record.kind.starts_with("memory.") {
            self.memory_matches = matching()?.unwrap_or(self.memory_matches);
            self.memory_matches
        } else if let Some(matches) = self.calls.get(&record.stream) {
            *matches
        } else if call::id_of(&record.stream).is_some() {
            let matches = matching()?.unwrap_or(false);
            if self.calls.len() == RECENT_CALLS {
                self.calls.clear();
            }
            *self.calls.entry(record.stream.clone()).or_insert(matches)
        } else {
            false
        };
        Ok(matches || matches!(entry.content, Content::Erased { .. }))
    }
}
