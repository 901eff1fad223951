//! The witness client, against litewitness and against servers that misbehave.
#![cfg(test)]

mod cosigning;
mod litewitness;
mod misbehaviour;

use std::time::Duration;

use deedlog_chain::{Checkpoint, SigningKey};
use deedlog_store::{DataDir, Ledger, NewEvent, Options};
use deedlog_witness::{Error, Witness};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(60);

fn ledger_key() -> SigningKey {
    SigningKey::from_seed("example.org/ledger", [1; 32]).unwrap()
}

/// A new ledger. All have the same key, so any two are forks of each other.
struct Log {
    ledger: Ledger,
    _folder: TempDir,
}

impl Log {
    async fn of(entries: usize) -> Self {
        let folder = TempDir::new().unwrap();
        let key_path = folder.path().join("key");
        std::fs::write(&key_path, ledger_key().secret()).unwrap();
        let options = Options { signing_key: Some(key_path), ..Options::default() };
        let ledger = Ledger::open(&DataDir::new(folder.path().join("data")), options).unwrap();
        let log = Self { ledger, _folder: folder };
        log.grow(entries).await;
        log
    }

    async fn grow(&self, entries: usize) {
        if entries > 0 {
            let note = NewEvent { kind: "custom.note".into(), ..NewEvent::default() };
            self.ledger.append("owner", vec![note; entries]).await.unwrap();
        }
    }

    async fn cosign(&self, witness: &mut Witness) -> Result<Checkpoint, Error> {
        witness.cosign(self.ledger.reader(), &self.ledger.checkpoint().unwrap()).await
    }
}
