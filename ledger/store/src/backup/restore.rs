//! Makes a data directory of a backup: the same ledger, or without its key a new one that cites it.

use std::path::Path;

use deedlog_chain::{Failure, Seq, SigningKey, Trust, Verified, Verifier, VerifierKey, facts};
use serde::Serialize;

use super::target::{Target, check_vacant};
use super::{BackupError, Original, RecoveryKey, read};
use crate::ledger::Start;
use crate::signer::{load_key, save_key};
use crate::{DataDir, Ledger, NewEvent, OpenError, Options, WriteError};

/// A restored ledger that takes appends, on which no node starts yet. Dropping it takes it all back.
pub struct Restoring<'a> {
    pub ledger: Ledger,
    /// The backup's history.
    pub verified: Verified,
    /// When the backup's last entry was appended, in microseconds since 1970 UTC.
    pub last_time_us: Option<i64>,
    /// After `ledger`, which is closed first.
    target: Target<'a>,
}

/// The first entry of a ledger that goes on from one whose key is lost. It is a claim by the new
/// signer alone, and no change of signer.
#[derive(Serialize)]
struct Continues<'a> {
    checkpoint: String,
    verifier_key: &'a VerifierKey,
}

impl Restoring<'_> {
    /// Opens the directory to a node, and gives the key that the ledger signs with from now on.
    pub fn finish(self) -> Result<VerifierKey, BackupError> {
        self.ledger.close()?;
        let (verifier_key, _) = self.ledger.signed();
        drop(self.ledger);
        self.target.finish()?;
        Ok(verifier_key)
    }
}

impl Original {
    /// Verifies this backup, and only then copies it to `to`, which is absent or empty. Entries may
    /// have been lost since, so the ledger goes on under a new origin.
    /// `progress` is called twice for each entry.
    pub async fn restore<'a>(
        &self,
        to: &'a DataDir,
        options: Options,
        recovery_key: &Path,
        trust: Trust,
        actor: &str,
        mut progress: impl FnMut(),
    ) -> Result<Restoring<'a>, BackupError> {
        check_vacant(to, 0)?;
        let (_, last_time_us) = self.verify(trust, &mut progress)?;
        let own_key = match &options.signing_key {
            Some(path) => load_key(path, &self.key_in_force()?).map(|_| None)?,
            None => Some(self.recover_signing_key(recovery_key)?),
        };

        let target = Target::begin(to)?;
        let ledger = Ledger::start(to, options, Start::RestoreOf(&self.snapshot.claim.first_key))?;
        let verified = self.copy_all(&ledger, to, |_| progress()).await?;
        if let Some(key) = &own_key {
            save_key(&to.signing_key(), key)?;
        }
        ledger.append_as_follower(actor, vec![ledger.new_origin()?]).await?;
        ledger.lead()?;
        Ok(Restoring { ledger, verified, last_time_us, target })
    }

    /// Verifies this backup, and starts a ledger in `to` that holds only a citation of its checkpoint.
    pub async fn continue_in<'a>(
        &self,
        to: &'a DataDir,
        options: Options,
        trust: Trust,
        actor: &str,
        progress: impl FnMut(),
    ) -> Result<Restoring<'a>, BackupError> {
        check_vacant(to, 0)?;
        // A new ledger would take that key's origin, which has signed another history.
        if let Some(path) = &options.signing_key
            && path.try_exists().map_err(OpenError::io(path))?
        {
            return Err(BackupError::KeyInTheWay(path.clone()));
        }
        let (verified, last_time_us) = self.verify(trust, progress)?;

        let target = Target::begin(to)?;
        let ledger = Ledger::start(to, options, Start::Alone)?;
        let checkpoint = verified.checkpoint.to_string();
        let citation = NewEvent {
            kind: "ledger.continues".into(),
            facts: facts::encode(&Continues { checkpoint, verifier_key: &verified.signer }).into(),
            ..NewEvent::default()
        };
        ledger.append(actor, vec![citation]).await.map_err(WriteError::from)?;
        Ok(Restoring { ledger, verified, last_time_us, target })
    }

    /// Also gives the time of the last entry.
    fn verify(
        &self,
        trust: Trust,
        mut progress: impl FnMut(),
    ) -> Result<(Verified, Option<i64>), BackupError> {
        self.check_size()?;
        let mut verifier = Verifier::new(self.snapshot.claim.clone(), trust)?;
        let mut last_time_us = None;
        for stored in self.entries_after(Seq(0)) {
            let stored = stored?;
            verifier.push(&stored)?;
            last_time_us = Some(stored.record.time_us);
            progress();
        }
        Ok((verifier.finish()?, last_time_us))
    }

    /// No checkpoint need cover a backup's last entries, so its mark counts them.
    pub(super) fn check_size(&self) -> Result<(), BackupError> {
        if !self.dir.is_backup() {
            return Err(BackupError::NotABackup(self.dir.path().to_owned()));
        }
        let noted = self.dir.backup_size()?;
        let is_updating = self.dir.updating_mark().exists();
        if noted.is_some_and(|noted| noted == self.size() || is_updating && noted < self.size()) {
            return Ok(());
        }
        let problem = format!("it holds {} entries, and its file `backup` differs", self.size());
        Err(Failure::whole(problem).into())
    }

    fn recover_signing_key(&self, recovery_key: &Path) -> Result<SigningKey, BackupError> {
        let Some(sealed) = read(&self.dir.sealed_key())? else {
            // Older backups hold it in plain text.
            return self.own_signing_key()?.ok_or(BackupError::NoKey);
        };
        let opener = RecoveryKey::read(recovery_key)?
            .ok_or_else(|| BackupError::NoRecoveryKey(recovery_key.to_owned()))?;
        let keys: Vec<SigningKey> = sealed.lines().filter_map(|line| opener.open(line)).collect();
        if keys.is_empty() {
            return Err(BackupError::WrongRecoveryKey(recovery_key.to_owned()));
        }
        let in_force = self.key_in_force()?;
        keys.into_iter().find(|key| *key.verifier_key() == in_force).ok_or(BackupError::NoKey)
    }
}
