//! The `ledger.*` kinds: the only events whose meaning a verifier must know.

use serde::{Deserialize, Serialize};

use crate::{SeqSet, SigningKey, VerifierKey};

/// Whether content of this kind may be erased or withheld. A replay needs the rest.
pub fn is_erasable(kind: &str) -> bool {
    !kind.starts_with("rules.") && !kind.starts_with("catalog.")
}

/// The facts of `ledger.erased`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Erased {
    /// The entries whose content is removed.
    pub seqs: SeqSet,
}

impl Erased {
    /// The event's kind.
    pub const KIND: &str = "ledger.erased";
    /// The stream that holds every erasure.
    pub const STREAM: &str = "ledger/erasures";
}

/// The facts of `ledger.signer_changed`. Checkpoints that cover this entry are signed by the new key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SignerChanged {
    /// The next origin.
    pub origin: String,
    /// The next key.
    pub verifier_key: VerifierKey,
    /// A note, signed by the old key, that names the next.
    pub note: String,
}

impl SignerChanged {
    /// The event's kind.
    pub const KIND: &str = "ledger.signer_changed";
    /// The stream that holds every change of signer.
    pub const STREAM: &str = "ledger/signers";

    /// Has `old` hand over to `next`.
    pub fn new(old: &SigningKey, next: &VerifierKey) -> Self {
        let note = old.sign(&statement(next));
        Self { origin: next.origin().to_owned(), verifier_key: next.clone(), note }
    }

    /// Whether `old` made this hand-over.
    pub fn is_from(&self, old: &VerifierKey) -> bool {
        self.origin == self.verifier_key.origin()
            && old.open(&self.note).is_ok_and(|text| text == statement(&self.verifier_key))
    }
}

fn statement(next: &VerifierKey) -> String {
    format!("deedlog/v1 signer changed\n{next}\n")
}
