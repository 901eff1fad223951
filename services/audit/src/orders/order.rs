//! An order as its copy holds it, and the orders that a ledger has.

use deedlog_chain::kinds::{Erased, SignerChanged};
use deedlog_chain::{Entry, Seq, SeqSet, facts};
use deedlog_events::controls::{self, Policy, PolicyPublished, Resumed, Suspended, Suspendee};
use deedlog_events::hold::{self, HoldAdded, HoldReleased, Target};
use deedlog_events::identity::{KEY_STREAMS, KeyCreated, KeyRevoked, Principal, key_stream};
use deedlog_events::{Facts, Id, content_of};
use deedlog_store::{Detail, ReadError, Reader, SECRET_STREAM};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Order {
    pub(super) given_in: Anchor,
    pub(super) actor: String,
    pub(super) time_us: i64,
    /// The changes of signer before it. A ledger that is restored or promoted makes one, so two
    /// histories hold the same entries until these differ.
    pub(super) signer_changes: Vec<Anchor>,
    pub(super) command: Command,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Command {
    /// The lowest and the highest of `seqs` are the `ends`.
    Erase {
        seqs: SeqSet,
        ends: Vec<Anchor>,
    },
    /// A hold is known by its event's id, which it keeps when it is repeated.
    Hold {
        id: String,
        target: Target,
    },
    Release {
        id: String,
    },
    Revoke {
        name: Id,
        key_hash: String,
    },
    /// Known by its event's id, as a hold is.
    Suspend {
        id: String,
        target: Suspendee,
    },
    Resume {
        id: String,
    },
    Publish {
        policy: Policy,
    },
    /// The signing key was retired.
    Rotate,
}

/// One entry of one history. After a restore its seq alone may mean another.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Anchor {
    pub(super) seq: Seq,
    pub(super) hash: String,
}

impl Anchor {
    pub(super) fn at(ledger: &Reader, seq: Seq) -> Result<Self, ReadError> {
        Ok(Self { seq, hash: ledger.hash(seq)?.to_string() })
    }
}

impl Order {
    /// The order that entry `seq` gives, if it gives one.
    pub(super) fn at(ledger: &Reader, seq: Seq) -> Result<Option<Self>, ReadError> {
        let entry = ledger.get(seq, Detail::Facts)?;
        let Some(command) = Command::of(&entry, ledger)? else { return Ok(None) };
        Ok(Some(Self {
            given_in: Anchor { seq, hash: entry.hash.to_string() },
            actor: entry.record.actor,
            time_us: entry.record.time_us,
            signer_changes: signer_changes(ledger, seq)?,
            command,
        }))
    }
}

impl Command {
    fn of(entry: &Entry, ledger: &Reader) -> Result<Option<Self>, ReadError> {
        let record = &entry.record;
        if record.stream == SECRET_STREAM {
            return Ok(Some(Self::Rotate));
        }
        if let Some(HoldAdded { target }) = HoldAdded::of(record) {
            return Ok(Some(Self::Hold { id: record.id.clone(), target }));
        }
        if let Some(HoldReleased { hold }) = HoldReleased::of(record) {
            return Ok(Some(Self::Release { id: ledger.get(hold, Detail::Facts)?.record.id }));
        }
        if let Some(Suspended { target }) = Suspended::of(record) {
            return Ok(Some(Self::Suspend { id: record.id.clone(), target }));
        }
        if let Some(Resumed { suspension }) = Resumed::of(record) {
            return Ok(Some(Self::Resume { id: ledger.get(suspension, Detail::Facts)?.record.id }));
        }
        if record.kind == PolicyPublished::KIND {
            let policy = content_of(&ledger.get(record.seq, Detail::Content)?);
            return Ok(policy.map(|policy| Self::Publish { policy }));
        }
        if let Some(KeyRevoked { name }) = KeyRevoked::of(record) {
            let revoked = live_key(ledger, &name, record.seq.previous())?;
            return Ok(revoked.map(|key| Self::Revoke { name, key_hash: key.key_hash }));
        }
        if record.kind == Erased::KIND
            && let Ok(Erased { seqs }) = facts::decode(&record.facts)
            && let (Some((lowest, _)), Some((_, highest))) =
                (seqs.ranges().first(), seqs.ranges().last())
        {
            let ends = vec![Anchor::at(ledger, *lowest)?, Anchor::at(ledger, *highest)?];
            return Ok(Some(Self::Erase { seqs, ends }));
        }
        Ok(None)
    }
}

/// The ledger's orders from entry `from` on, oldest first.
pub(super) fn orders_from(
    ledger: &Reader,
    from: Seq,
) -> Result<impl Iterator<Item = Result<Order, ReadError>>, ReadError> {
    let mut seqs = ledger.streams_under(KEY_STREAMS, from)?;
    for stream in [Erased::STREAM, hold::STREAM, controls::STREAM, SECRET_STREAM] {
        seqs.extend(ledger.stream(stream, from, usize::MAX)?);
    }
    seqs.sort_unstable();
    Ok(seqs.into_iter().filter_map(|seq| Order::at(ledger, seq).transpose()))
}

pub(super) fn signer_changes(ledger: &Reader, through: Seq) -> Result<Vec<Anchor>, ReadError> {
    let changes = ledger.stream(SignerChanged::STREAM, Seq(1), usize::MAX)?;
    changes.into_iter().filter(|seq| *seq <= through).map(|seq| Anchor::at(ledger, seq)).collect()
}

/// The key that had this name at entry `at`, or what stands for a token's holder, unless it was revoked by then.
pub(super) fn live_key(
    ledger: &Reader,
    name: &Id,
    at: Seq,
) -> Result<Option<KeyCreated>, ReadError> {
    let changes = ledger.stream(&key_stream(name.as_str()), Seq(1), usize::MAX)?;
    let last = changes.into_iter().rfind(|seq| *seq <= at);
    let last = last.map(|seq| ledger.get(seq, Detail::Facts)).transpose()?.map(|it| it.record);
    if name.as_str().starts_with(Principal::TOKEN_PREFIX) {
        let is_revoked = last.is_some_and(|record| record.kind == KeyRevoked::KIND);
        return Ok((!is_revoked).then(|| KeyCreated::of_holder(name)));
    }
    Ok(last.and_then(|record| KeyCreated::of(&record)))
}
