//! What hooks note without a node: pauses, and when each client was last heard.
//!
//! Each note is an empty file, which a full disk still has room for. A pause has its times in its name.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use deedlog_client::proto::{HookPause, RecordPausesRequest};
use deedlog_config::HOOK_FILES;
use deedlog_events::origin::Client;
use deedlog_events::time;

use crate::Places;

const PAUSE: &str = "paused-";

pub struct Notes {
    /// In the data directory, and beside the config: the first may be the very thing that is broken.
    folders: Vec<PathBuf>,
}

impl Notes {
    pub fn new(places: &Places) -> Self {
        let in_data = places.data_dir().map(|data| data.join(HOOK_FILES));
        let beside_config = places.config_path().map(|config| config.with_extension(HOOK_FILES));
        Self { folders: in_data.into_iter().chain(beside_config).collect() }
    }

    /// The end of the pause that goes on now.
    pub fn paused_until(&self) -> Option<i64> {
        let now_us = time::now_us();
        self.pauses()
            .into_iter()
            .map(|(_, pause)| pause.until)
            .filter(|until| *until > now_us)
            .max()
    }

    /// Takes the place of any pause that goes on. Gives its end.
    pub fn pause(&self, length: Duration) -> io::Result<i64> {
        self.resume()?;
        let from = time::now_us();
        let until = from.saturating_add(length.as_micros() as i64);
        let mut failure = io::Error::other("there is no home directory; give --data");
        for folder in &self.folders {
            match touch(folder, &name_of(from, until)) {
                Ok(()) => return Ok(until),
                Err(error) => failure = io::Error::other(format!("{}: {error}", folder.display())),
            }
        }
        Err(failure)
    }

    /// Says whether a pause went on.
    pub fn resume(&self) -> io::Result<bool> {
        let now_us = time::now_us();
        let going_on: Vec<_> =
            self.pauses().into_iter().filter(|(_, pause)| pause.until > now_us).collect();
        for (path, pause) in &going_on {
            fs::rename(path, path.with_file_name(name_of(pause.from.min(now_us), now_us)))?;
        }
        Ok(!going_on.is_empty())
    }

    /// Puts the pauses that have ended on the ledger, and then forgets them.
    pub async fn record_pauses(
        &self,
        node: &deedlog_client::Client,
    ) -> Result<(), deedlog_client::Error> {
        let now_us = time::now_us();
        let (paths, pauses): (Vec<_>, Vec<_>) =
            self.pauses().into_iter().filter(|(_, it)| it.until <= now_us).unzip();
        if !pauses.is_empty() {
            node.record_pauses(RecordPausesRequest { pauses }).await?;
            paths.iter().for_each(|path| drop(fs::remove_file(path)));
        }
        Ok(())
    }

    pub(crate) fn heard(&self, client: Client) {
        self.folders.first().map(|folder| touch(folder, client.as_str()));
    }

    /// When one of its hooks last recorded something.
    pub fn last_heard(&self, client: Client) -> Option<i64> {
        let modified =
            fs::metadata(self.folders.first()?.join(client.as_str())).ok()?.modified().ok()?;
        Some(modified.duration_since(UNIX_EPOCH).ok()?.as_micros() as i64)
    }

    fn pauses(&self) -> Vec<(PathBuf, HookPause)> {
        let files = self.folders.iter().flat_map(fs::read_dir).flatten().flatten();
        let pause = |file: fs::DirEntry| {
            let name = file.file_name().into_string().ok()?;
            let (from, until) = name.strip_prefix(PAUSE)?.split_once('-')?;
            Some((file.path(), HookPause { from: from.parse().ok()?, until: until.parse().ok()? }))
        };
        files.filter_map(pause).collect()
    }
}

fn name_of(from: i64, until: i64) -> String {
    format!("{PAUSE}{from}-{until}")
}

fn touch(folder: &Path, name: &str) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    File::options()
        .create(true)
        .append(true)
        .open(folder.join(name))?
        .set_modified(SystemTime::now())
}
