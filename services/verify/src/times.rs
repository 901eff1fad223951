//! Holds the entries' own times against those of the stamps and cosignatures that cover them.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use base64::prelude::*;
use deedlog_chain::{Checkpoint, Entry, Failure, Hash, Passed, Record, Seq, WitnessKey, tree};
use deedlog_events::evidence::Timestamped;
use deedlog_events::{Facts, time};
use jiff::SignedDuration;
use rustls_pki_types::CertificateDer;
use serde_json::{Value, json};

use crate::token::Token;

/// An entry, and its own time.
type Dated = (Seq, i64);

/// Whose word on times the auditor takes.
pub(crate) struct Clocks {
    pub(crate) witnesses: Vec<WitnessKey>,
    /// Empty to take each token's own certificate.
    pub(crate) authorities: Vec<CertificateDer<'static>>,
    pub(crate) max_skew: Option<Duration>,
}

struct Seen {
    seq: Seq,
    hash: Hash,
    /// None for a stamp, which need not be stamped in turn, and outside a slice's period.
    time_us: Option<i64>,
}

/// Takes the entries that a [`Verifier`](deedlog_chain::Verifier) has passed.
pub struct Times {
    clocks: Clocks,
    period_us: Range<i64>,
    /// The checkpoints beside the history, with when a witness cosigned them. The last is the smallest.
    cosigned: Vec<Dated>,
    recent: VecDeque<Seen>,
    /// The first and the last entry that nothing covers yet.
    uncovered: Option<(Dated, Dated)>,
    /// The last entry that is covered, and when that was said.
    covered: Option<Dated>,
    /// How much later than its own time an entry was covered. It is negative where that was earlier.
    widest: Option<Dated>,
    tokens: u64,
}

/// What is to be said of the times.
pub(crate) struct Timing {
    pub(crate) notes: Vec<String>,
    pub(crate) json: Value,
}

impl Times {
    /// The `checkpoints` are those that the verifier holds the history against.
    pub(crate) fn new(clocks: Clocks, period_us: Range<i64>, checkpoints: &[Checkpoint]) -> Self {
        let dated =
            |checkpoint: &Checkpoint| Some((checkpoint.size, clocks.cosigned_us(checkpoint)?));
        let mut cosigned: Vec<Dated> = checkpoints.iter().filter_map(dated).collect();
        cosigned.sort_by(|one, other| other.cmp(one));
        Self {
            clocks,
            period_us,
            cosigned,
            recent: VecDeque::new(),
            uncovered: None,
            covered: None,
            widest: None,
            tokens: 0,
        }
    }

    pub fn push(&mut self, passed: Passed<'_>) -> Result<(), Failure> {
        match passed {
            Passed::Span(span) => {
                span.entries().for_each(|(seq, hash, time_us)| self.see(seq, hash, Some(time_us)))
            }
            Passed::Entry(Entry { record, hash, .. }) if record.kind == Timestamped::KIND => {
                self.take_cosigned_through(record.seq.previous());
                self.take_stamp(record).map_err(|problem| {
                    Failure::at(record.seq, format!("its time stamp is false: {problem}"))
                })?;
                self.see(record.seq, *hash, None);
            }
            Passed::Entry(Entry { record, hash, .. }) => {
                self.see(record.seq, *hash, Some(record.time_us))
            }
        }
        Ok(())
    }

    fn see(&mut self, seq: Seq, hash: Hash, time_us: Option<i64>) {
        self.take_cosigned_through(seq.previous());
        let time_us = time_us.filter(|time| self.period_us.contains(time));
        if let Some(time_us) = time_us {
            let dated = (seq, time_us);
            self.uncovered.get_or_insert((dated, dated)).1 = dated;
        }
        if self.recent.len() as u64 == Timestamped::MAX_DISTANCE {
            self.recent.pop_front();
        }
        self.recent.push_back(Seen { seq, hash, time_us });
    }

    pub(crate) fn finish(mut self) -> Result<Timing, Failure> {
        self.take_cosigned_through(Seq(u64::MAX));
        if !self.clocks.authorities.is_empty() && self.tokens == 0 {
            return Err(Failure::whole(
                "it has no time stamp that the given authority vouches for",
            ));
        }
        if let Some(max_skew) = self.clocks.max_skew {
            self.check_skew(max_skew)?;
        }
        let widest = self.widest.map(|(seq, gap_us)| {
            format!("The widest gap between an entry's time and the first stamp or cosignature that covers it is {}, at entry {seq}.", length(gap_us))
        });
        let uncovered = self.covered.and(self.uncovered).map(|((first, _), _)| {
            format!("No stamp or cosignature covers the entries from {first} on.")
        });
        let trusted_own = self.tokens > 0 && self.clocks.authorities.is_empty();
        let own = trusted_own.then(|| "This trusted the time stamps' own certificates. To prove who made them, pass --timestamp-ca.".to_owned());
        let json = json!({
            "stamps": self.tokens,
            "covered": self.covered.map(|(seq, _)| seq),
            "widest_gap_seconds": self.widest.map(|(_, gap_us)| gap_us.unsigned_abs() as f64 / 1e6),
            "widest_gap_seq": self.widest.map(|(seq, _)| seq),
            "trusted_own_certificates": trusted_own,
        });
        Ok(Timing { notes: [widest, uncovered, own].into_iter().flatten().collect(), json })
    }

    fn check_skew(&self, max_skew: Duration) -> Result<(), Failure> {
        let is_beyond = |gap_us: i64| Duration::from_micros(gap_us.unsigned_abs()) > max_skew;
        if let Some((seq, gap_us)) = self.widest.filter(|(_, gap_us)| is_beyond(*gap_us)) {
            let side = if gap_us > 0 { "before" } else { "after" };
            let problem = format!(
                "its time is {} {side} the first stamp or cosignature that covers it, which is beyond --max-skew",
                length(gap_us)
            );
            return Err(Failure::at(seq, problem));
        }
        let Some(((first, first_us), (_, last_us))) = self.uncovered else { return Ok(()) };
        // Such an entry may have been written at any time until now.
        match self.covered {
            None => Err(Failure::whole(
                "no stamp or cosignature covers it, so --max-skew cannot be met. For a witness's, pass --witness",
            )),
            Some((_, at_us))
                if is_beyond(last_us.max(at_us).max(time::now_us()).saturating_sub(first_us)) =>
            {
                Err(Failure::at(
                    first,
                    "no stamp or cosignature here covers it, and it is older than --max-skew. A slice that ends before it can be judged",
                ))
            }
            Some(_) => Ok(()),
        }
    }

    fn take_cosigned_through(&mut self, seq: Seq) {
        while let Some((size, at_us)) = self.cosigned.pop_if(|(size, _)| *size <= seq) {
            self.cover(size, at_us);
        }
    }

    fn take_stamp(&mut self, record: &Record) -> Result<(), String> {
        let stamp = Timestamped::of(record).ok_or("its facts cannot be read")?;
        let checkpoint =
            stamp.checkpoint.parse::<Checkpoint>().map_err(|error| error.to_string())?;
        let size = checkpoint.size;
        // A slice may lack that entry.
        let Ok(place) = self.recent.binary_search_by_key(&size, |seen| seen.seq) else {
            return Ok(());
        };
        let proof: Vec<Hash> = stamp.proof.iter().flat_map(|hash| hash.parse()).collect();
        if !tree::check_inclusion(
            &proof,
            size.previous().0,
            tree::leaf(&self.recent[place].hash),
            size.0,
            checkpoint.root,
        ) {
            return Err("its checkpoint is of another history".into());
        }
        let mut times = Vec::from_iter(self.clocks.cosigned_us(&checkpoint));
        if let Some(token) = &stamp.token {
            let token = BASE64_STANDARD.decode(token).unwrap_or_default();
            let token = Token::check(&token, stamp.checkpoint.as_bytes())
                .map_err(|error| error.to_string())?;
            if self.clocks.authorities.is_empty()
                || token.is_vouched_for_by(&self.clocks.authorities)
            {
                self.tokens += 1;
                times.push(token.time_us);
            }
        }
        if let Some(at_us) = times.into_iter().min() {
            self.cover(size, at_us);
        }
        Ok(())
    }

    /// Times never decrease, so the widest gap is that of the first entry that this covers, or of the last.
    fn cover(&mut self, size: Seq, at_us: i64) {
        let Some((first, latest)) = self.uncovered.filter(|((first, _), _)| *first <= size) else {
            return;
        };
        let dated = |seen: &Seen| Some((seen.seq, seen.time_us?));
        let after = self.recent.partition_point(|seen| seen.seq <= size);
        let last = self.recent.range(..after).rev().find_map(dated).unwrap_or(first);
        for (seq, time_us) in [first, last] {
            let gap_us = at_us.saturating_sub(time_us);
            if self.widest.is_none_or(|(_, widest)| gap_us.unsigned_abs() > widest.unsigned_abs()) {
                self.widest = Some((seq, gap_us));
            }
        }
        self.uncovered = self.recent.range(after..).find_map(dated).map(|next| (next, latest));
        self.covered = Some((size, at_us));
    }
}

impl Clocks {
    fn cosigned_us(&self, checkpoint: &Checkpoint) -> Option<i64> {
        let seconds = self.witnesses.iter().flat_map(|key| checkpoint.check_cosigned(key)).min()?;
        Some(seconds.cast_signed().saturating_mul(1_000_000))
    }
}

fn length(gap_us: i64) -> String {
    let gap =
        SignedDuration::from_secs(gap_us.saturating_abs().saturating_add(999_999) / 1_000_000);
    match gap.as_hours() / 24 {
        days @ 2.. => format!("{days} days"),
        _ => format!("{gap:#}"),
    }
}
