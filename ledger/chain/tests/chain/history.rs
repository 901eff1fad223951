//! Makes histories, honest or not, and verifies them as bundles.

use std::convert::Infallible;

use deedlog_chain::kinds::{Erased, SignerChanged};
use deedlog_chain::tree::{self, Frontier, Subtree};
use deedlog_chain::{
    Body, Checkpoint, Claim, Content, Entry, Failure, Fields, Hash, Receipt, Record, Seq,
    SigningKey, Trust, Verified, Verifier, VerifierKey, bundle, facts,
};
use serde_json::Value;

pub(crate) fn key(number: u8) -> SigningKey {
    SigningKey::from_seed(&format!("example.org/ledger-{number}"), [number; 32]).unwrap()
}

pub(crate) fn trusting(number: u8) -> Trust {
    Trust { key: Some(key(number).verifier_key().clone()), earlier: None }
}

#[derive(Clone)]
pub(crate) struct History {
    first_key: VerifierKey,
    pub(crate) signer: SigningKey,
    pub(crate) entries: Vec<Entry>,
    pub(crate) time_us: i64,
    pub(crate) content_withheld: bool,
}

impl History {
    /// So many notes, each with content, under key 1.
    pub(crate) fn of(notes: u64) -> Self {
        let mut history = Self {
            first_key: key(1).verifier_key().clone(),
            signer: key(1),
            entries: Vec::new(),
            time_us: 1_700_000_000_000_000,
            content_withheld: false,
        };
        (1..=notes).for_each(|number| history.note(&format!("note {number}")));
        history
    }

    pub(crate) fn note(&mut self, text: &str) {
        self.push("custom.note", &facts::from_json(r#"{"n":1}"#).unwrap(), Some(text));
    }

    pub(crate) fn push(&mut self, kind: &str, facts: &[u8], content: Option<&str>) {
        let seq = Seq(self.entries.len() as u64 + 1);
        let salt = [seq.0 as u8; 16];
        let commitment = content.map(|text| Hash::commitment(&salt, text.as_bytes()));
        let id = format!("id-{seq}");
        let fields = Fields { id: &id, kind, stream: "notes", actor: "owner", facts, commitment };
        self.time_us += 10;
        let record = Record::decode(Body::new(fields).unwrap().place(seq, self.time_us)).unwrap();
        let hash = self.hash(seq.0 - 1).link(&record.bytes);
        let present = |text: &str| Content::Present { salt, bytes: text.to_owned().into() };
        self.entries.push(Entry {
            record,
            hash,
            content: content.map(present).unwrap_or_default(),
        });
    }

    /// Appends an erasure that names `seqs`, and removes nothing.
    pub(crate) fn announce_erasure(&mut self, seqs: &[u64]) {
        let erased = Erased { seqs: seqs.iter().copied().map(Seq).collect() };
        self.push(Erased::KIND, &facts::encode(&erased), None);
    }

    pub(crate) fn mark_erased(&mut self, seq: usize, by: u64) {
        self.entries[seq - 1].content = Content::Erased { by: Seq(by) };
    }

    pub(crate) fn rotate(&mut self, next: SigningKey) {
        let change = SignerChanged::new(&self.signer, next.verifier_key());
        self.push(SignerChanged::KIND, &facts::encode(&change), None);
        self.signer = next;
    }

    pub(crate) fn hash(&self, seq: u64) -> Hash {
        let genesis = Hash::genesis(self.first_key.origin());
        seq.checked_sub(1).map_or(genesis, |index| self.entries[index as usize].hash)
    }

    pub(crate) fn root(&self, size: u64) -> Hash {
        root_of(&self.entries[..size as usize])
    }

    pub(crate) fn subtree(&self, Subtree { level, index }: Subtree) -> Result<Hash, Infallible> {
        Ok(root_of(&self.entries[(index << level) as usize..][..1 << level]))
    }

    pub(crate) fn checkpoint(&self) -> Checkpoint {
        let size = self.entries.len() as u64;
        Checkpoint::sign(&self.signer, Seq(size), self.root(size))
    }

    pub(crate) fn claim(&self) -> Claim {
        Claim {
            slice: None,
            first_key: self.first_key.clone(),
            checkpoint: self.checkpoint(),
            content_withheld: self.content_withheld,
        }
    }

    pub(crate) fn receipt(&self, seq: u64) -> Receipt {
        let size = self.entries.len() as u64;
        let proof = tree::prove_inclusion(seq - 1, size, |part| self.subtree(part)).unwrap();
        let record = self.entries[seq as usize - 1].record.bytes.clone();
        Receipt::new(self.hash(seq - 1), record, proof, self.checkpoint()).unwrap()
    }

    pub(crate) fn bundle(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut writer = bundle::Writer::new(&mut bytes, &self.claim()).unwrap();
        self.entries.iter().for_each(|entry| writer.push(entry).unwrap());
        bytes
    }

    /// The bundle's lines. The header is line 0, so an entry's seq is its index.
    pub(crate) fn lines(&self) -> Vec<Value> {
        let text = String::from_utf8(self.bundle()).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub(crate) fn verify(&self, trust: Trust) -> Result<Verified, Failure> {
        verify_bytes(&self.bundle(), trust)
    }
}

fn root_of(entries: &[Entry]) -> Hash {
    let mut tree = Frontier::default();
    entries.iter().for_each(|entry| tree.push(&entry.hash, |_, _| {}));
    tree.root()
}

pub(crate) fn verify_bytes(bytes: &[u8], trust: Trust) -> Result<Verified, Failure> {
    let (claim, mut entries) = bundle::Reader::new(bytes)?;
    let mut verifier = Verifier::new(claim, trust)?;
    entries.try_for_each(|part| verifier.take(&part?))?;
    verifier.finish()
}

pub(crate) fn verify_lines(lines: &[Value]) -> Result<Verified, Failure> {
    let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
    verify_bytes(text.as_bytes(), Trust::default())
}

/// Asserts a failure at `seq`, or of the whole, whose message holds `words`.
#[track_caller]
pub(crate) fn assert_fails(result: Result<Verified, Failure>, seq: Option<u64>, words: &str) {
    let failure = result.expect_err(words);
    assert_eq!(failure.first_bad_seq, seq.map(Seq), "{failure}");
    assert!(failure.problem.contains(words), "{failure}");
}
