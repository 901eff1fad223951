//! Notices that the clock has jumped ahead since the node last ran.
//!
//! A process believes the system clock as it starts. So the node leaves a note of the time in its
//! data directory, and the next one compares.

use std::fs;
use std::path::PathBuf;

use deedlog_events::clock::{self, LARGEST_STEP_US, Reading};
use deedlog_events::recovery::ClockJumped;
use deedlog_store::{DataDir, Detail, Reader};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// Across a reboot nothing tells a jump from time spent switched off. Up to 30 days are believed.
const LONGEST_OFF_US: i64 = 30 * 24 * 60 * 60 * 1_000_000;

/// A moment at which the node ran.
#[derive(Serialize, Deserialize)]
pub(super) struct Note {
    time_us: i64,
    /// It counts from the boot that has this id.
    uptime_us: i64,
    boot_id: Option<String>,
}

impl Note {
    pub(super) fn now() -> Self {
        let reading = Reading::now();
        Self {
            time_us: clock::time_us(reading),
            uptime_us: reading.uptime_us,
            boot_id: deedlog_platform::boot_id(),
        }
    }
}

pub(super) struct Jumps {
    pub(super) path: PathBuf,
    /// Found at the start. A follower keeps it until it leads.
    pub(super) unrecorded: Mutex<Option<ClockJumped>>,
}

impl Jumps {
    /// A long time off is only a suspicion, so it counts only where retention could act on it.
    pub(super) fn find(dir: &DataDir, ledger: &Reader, has_retention: bool) -> Self {
        let path = dir.path().join("clock.json");
        let last = fs::read(&path).ok().and_then(|json| serde_json::from_slice::<Note>(&json).ok());
        let now = Note::now();
        let jump = match last {
            Some(last) if last.boot_id.is_some() && last.boot_id == now.boot_id => {
                let passed_us = now.uptime_us.saturating_sub(last.uptime_us);
                beyond(LARGEST_STEP_US, last.time_us.saturating_add(passed_us), now.time_us)
            }
            _ if !has_retention => None,
            last => {
                let entry = ledger.get(ledger.head(), Detail::Facts).ok();
                let seen = last.map(|last| last.time_us).max(entry.map(|it| it.record.time_us));
                seen.and_then(|seen_us| beyond(LONGEST_OFF_US, seen_us, now.time_us))
            }
        };
        Self { path, unrecorded: Mutex::new(jump) }
    }

    pub(super) fn unrecorded(&self) -> Option<ClockJumped> {
        *self.unrecorded.lock()
    }
}

/// The jump of the system clock that this process is not following, if there is one.
pub(super) fn ignored(reading: Reading) -> Option<ClockJumped> {
    beyond(0, clock::time_us(reading), reading.system_us)
}

fn beyond(limit_us: i64, from: i64, to: i64) -> Option<ClockJumped> {
    (to.saturating_sub(from) > limit_us).then_some(ClockJumped { from, to })
}
