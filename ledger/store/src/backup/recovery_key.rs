//! The key under which a backup holds the signing key. Whoever has only the backup cannot sign.

use std::fs::DirBuilder;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use deedlog_chain::SigningKey;
use deedlog_seal::{Key, Sealed};

use super::BackupError;
use crate::OpenError;
use crate::dir::{parent, sync_parent};

const PREFIX: &str = "deedlog-recovery-key-";
const MAX_FILE_BYTES: u64 = 4096;

pub(super) struct RecoveryKey(Key);

impl RecoveryKey {
    /// A backup that has `earlier` sealed keys stays under the key that opens those, of which its owner has a copy.
    pub(super) fn for_backup(path: &Path, earlier: &str) -> Result<Self, BackupError> {
        if earlier.is_empty() {
            return Self::read_or_make(path);
        }
        let opens_it = |key: &Self| earlier.lines().any(|line| key.open(line).is_some());
        Self::read(path)?
            .filter(opens_it)
            .ok_or_else(|| BackupError::OtherRecoveryKey(path.to_owned()))
    }

    /// The key in this file. Where there is none, a new one is saved there.
    fn read_or_make(path: &Path) -> Result<Self, BackupError> {
        if let Some(key) = Self::read(path)? {
            return Ok(key);
        }
        let key = Self(Key::random());
        match key.save_new(path) {
            Ok(()) => Ok(key),
            // Another backup may have made one meanwhile.
            Err(source) => (Self::read(path)?)
                .ok_or(BackupError::RecoveryKeyNotSaved { path: path.to_owned(), source }),
        }
    }

    pub(super) fn read(path: &Path) -> Result<Option<Self>, BackupError> {
        let text = match deedlog_events::read_text(path, MAX_FILE_BYTES) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            text => text.map_err(OpenError::io(path))?,
        };
        let digits = text.trim().strip_prefix(PREFIX);
        match digits.and_then(|digits| hex::decode(digits).ok()?.try_into().ok()) {
            Some(bytes) => Ok(Some(Self(Key::from_bytes(bytes)))),
            None => Err(BackupError::NotARecoveryKey(path.to_owned())),
        }
    }

    /// A line with the key sealed: the one among the `earlier` lines, if there is one, so that its file need not change.
    pub(super) fn seal_once(&self, key: &SigningKey, earlier: &str) -> String {
        let same = earlier
            .lines()
            .find(|line| self.open(line).is_some_and(|it| it.secret() == key.secret()));
        same.map_or_else(|| self.0.seal_as_text(key.secret().into()).0, str::to_owned) + "\n"
    }

    pub(super) fn open(&self, sealed: &str) -> Option<SigningKey> {
        let text = self.0.open_text(&Sealed(sealed.trim().to_owned())).ok()?;
        str::from_utf8(&text).ok()?.parse().ok()
    }

    /// It never replaces a file: earlier backups need that.
    fn save_new(&self, path: &Path) -> io::Result<()> {
        let dir = parent(path);
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        writeln!(file, "{PREFIX}{}", hex::encode(self.0.as_bytes()))?;
        file.as_file().sync_all()?;
        file.persist_noclobber(path)?;
        sync_parent(path).and_then(|()| sync_parent(dir))
    }
}
