//! The calls of a run that are on record, read from their own streams.

use deedlog_activity::view::{Row, Status, row_at};
use deedlog_chain::Seq;
use deedlog_command::Error;
use deedlog_events::call::{self, DecisionContent, IntentDecided};
use deedlog_events::session::CallRepeated;
use deedlog_events::{Facts, Id, content_of};
use deedlog_store::Detail;

use crate::session::{Session, count_of, numbered};

/// Among this many of the latest calls that look alike, an outcome's own is sought.
const MOST_PAIRED: usize = 64;

/// One time that the agent asked to make a call.
pub(crate) struct Attempt {
    /// Where it repeated a held call, this is that call's row.
    pub(crate) row: Row,
    /// Whether it is held, and its client may ask the user.
    pub(crate) is_asked: bool,
    /// The last entry of its stream, which may be one that leaves the row as it is.
    pub(crate) last_seq: Seq,
}

pub(crate) struct Alike {
    /// The latest, oldest first.
    pub(crate) attempts: Vec<Attempt>,
    /// For one more.
    pub(crate) next_id: Id,
}

impl Attempt {
    pub(crate) fn id(&self) -> Result<Id, Error> {
        Error::parse("id", &self.row.id)
    }

    pub(crate) fn is_running(&self) -> bool {
        self.row.status == Status::Running
    }

    pub(crate) fn is_claimed(&self) -> bool {
        self.row.code.as_deref() == Some(Row::CLAIMED)
    }
}

impl Session {
    pub(crate) fn alike(&self, key: &str) -> Result<Alike, Error> {
        let streams = self.ledger.reader().stream_ends(&call::stream(key))?;
        let count = streams.last().map_or(0, |(stream, _)| count_of(stream) + 1);
        let latest = &streams[streams.len().saturating_sub(MOST_PAIRED)..];
        Ok(Alike { attempts: self.attempts(latest)?, next_id: numbered(key, count)? })
    }

    /// The run's calls that have changed since entry `seq`.
    pub(crate) fn attempts_since(&self, seq: Seq) -> Result<Vec<Attempt>, Error> {
        let mut streams = self.ledger.reader().stream_ends(&call::stream(self.prefix()))?;
        streams.retain(|(_, end)| *end > seq);
        self.attempts(&streams)
    }

    /// None where nothing is recorded under this id, or another's call is.
    pub(crate) fn attempt(&self, id: &str) -> Result<Option<Attempt>, Error> {
        let ledger = self.ledger.reader();
        let Some(&first) = ledger.stream(&call::stream(id), Seq(1), 1)?.first() else {
            return Ok(None);
        };
        let repeated = CallRepeated::of(&ledger.get(first, Detail::Facts)?.record);
        let id = repeated.as_ref().map_or(id, |repeated| repeated.held.as_str());
        let last_seq =
            ledger.stream(&call::stream(id), Seq(1), usize::MAX)?.pop().unwrap_or_default();
        let row = row_at(ledger, id, last_seq)?.filter(|row| row.actor == self.principal.name);
        let Some(row) = row else { return Ok(None) };
        let is_asked = row.status == Status::Held && {
            let decided = IntentDecided::of(&ledger.get(row.seq, Detail::Facts)?.record);
            decided.and_then(|decided| decided.held).is_some_and(|held| held.ask_user)
        };
        Ok(Some(Attempt { row, is_asked, last_seq }))
    }

    /// The keyed digest of its tool and arguments, unless that was erased.
    pub(crate) fn digest_of(&self, attempt: &Attempt) -> Result<Option<String>, Error> {
        let entry = self.ledger.reader().get(attempt.row.seq, Detail::Content)?;
        Ok(content_of::<DecisionContent>(&entry).and_then(|content| content.call_digest))
    }

    /// A held call and its repeat are one.
    fn attempts(&self, streams: &[(String, Seq)]) -> Result<Vec<Attempt>, Error> {
        let ids = streams.iter().filter_map(|(stream, _)| call::id_of(stream));
        let mut attempts =
            ids.filter_map(|id| self.attempt(id).transpose()).collect::<Result<Vec<_>, _>>()?;
        attempts.sort_by_key(|attempt| attempt.row.updated_seq);
        attempts.dedup_by_key(|attempt| attempt.row.updated_seq);
        Ok(attempts)
    }
}
