use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use deedlog_chain::{Failure, Seq, Trust, Verified, Verifier};
use deedlog_events::Facts;
use deedlog_events::leader::{self, Leader};
use deedlog_store::{DataDir, Detail, Ledger, NewEvent, OpenError, Options, Position, Snapshot};

pub(crate) const ACTOR: &str = "tester";

/// A data directory that goes when the test ends. Its files are not compressed, so they can be searched.
pub(crate) struct Scratch {
    pub(crate) dir: DataDir,
    _root: tempfile::TempDir,
}

impl Scratch {
    pub(crate) fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        Self { dir: DataDir::new(root.path().join("data")), _root: root }
    }

    /// A closed ledger of `count` entries, each in a batch of its own.
    pub(crate) async fn holding(count: u64) -> Self {
        let scratch = Self::new();
        let ledger = scratch.open();
        for number in 1..=count {
            append(&ledger, vec![note(&format!("n{number}"))]).await;
        }
        scratch
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub(crate) fn open(&self) -> Ledger {
        self.open_with(Options::default())
    }

    pub(crate) fn open_with(&self, options: Options) -> Ledger {
        Ledger::open(&self.dir, Options { compression: false, ..options }).unwrap()
    }

    pub(crate) fn refusal(&self) -> OpenError {
        Ledger::open(&self.dir, Options::default()).err().expect("the ledger must not open")
    }

    /// The database, as someone with the files and no regard for the chain would open it.
    pub(crate) fn raw(&self) -> rocksdb::DB {
        let options = rocksdb::Options::default();
        let path = self.path("ledger");
        rocksdb::DB::open_cf(&options, &path, rocksdb::DB::list_cf(&options, &path).unwrap())
            .unwrap()
    }

    pub(crate) fn verify(&self, trust: Trust) -> Result<Verified, Failure> {
        let Snapshot { claim, reader } = Snapshot::open(&self.dir).unwrap();
        let mut verifier = Verifier::new(claim, trust)?;
        for stored in reader.scan(Seq(1), Detail::Unchecked) {
            verifier.push(&stored.map_err(Failure::whole)?.entry)?;
        }
        verifier.finish()
    }

    pub(crate) fn verified_entries(&self) -> u64 {
        self.verify(Trust::default()).unwrap().entries
    }

    pub(crate) fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        files_under(self.dir.path())
    }

    pub(crate) fn files_holding(&self, text: &str) -> Vec<PathBuf> {
        let holding = self.files().into_iter().filter(|(_, bytes)| find(bytes, text).is_some());
        holding.map(|(path, _)| path).collect()
    }
}

fn files_under(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for path in fs::read_dir(dir).unwrap().map(|file| file.unwrap().path()) {
        if path.is_dir() {
            files.extend(files_under(&path));
        } else if let Ok(bytes) = fs::read(&path) {
            files.insert(path, bytes);
        }
    }
    files
}

pub(crate) fn find(bytes: &[u8], text: &str) -> Option<usize> {
    bytes.windows(text.len()).position(|window| window == text.as_bytes())
}

/// An event with this id, whose content is `<content of ID>`.
pub(crate) fn note(id: &str) -> NewEvent {
    NewEvent {
        id: Some(id.into()),
        kind: "custom.note".into(),
        content: Some(format!("<content of {id}>").into()),
        ..NewEvent::default()
    }
}

pub(crate) fn notes(numbers: std::ops::RangeInclusive<u64>) -> Vec<NewEvent> {
    numbers.map(|number| note(&format!("n{number}"))).collect()
}

pub(crate) fn on_stream(id: &str, stream: &str, expected_seq: u64) -> NewEvent {
    NewEvent { stream: stream.into(), expected_seq: Some(Seq(expected_seq)), ..note(id) }
}

pub(crate) async fn append(ledger: &Ledger, events: Vec<NewEvent>) -> Vec<Position> {
    ledger.append(ACTOR, events).await.unwrap()
}

pub(crate) fn seqs(positions: &[Position]) -> Vec<u64> {
    positions.iter().map(|position| position.seq.0).collect()
}

/// The entry that begins a term, in which appends wait for a replica or do not.
pub(crate) fn term(replicated: bool) -> NewEvent {
    let term = Leader { epoch: 1, member: "m1".parse().unwrap(), replicated, promoted: false };
    NewEvent {
        kind: Leader::KIND.into(),
        stream: leader::STREAM.into(),
        facts: term.encode(),
        ..NewEvent::default()
    }
}
