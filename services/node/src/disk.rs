//! How much of its disk a ledger takes, and how long the rest will last.

use std::path::Path;

use deedlog_chain::Seq;
use deedlog_events::time;
use deedlog_proto::DiskStatus;
use deedlog_store::{Detail, Reader};
use indicatif::HumanBytes;
use walkdir::WalkDir;

const DAY_US: i64 = 24 * 60 * 60 * 1_000_000;
/// Growth is taken over this many days.
const GROWTH_DAYS: i64 = 7;
const WARNING_DAYS: u64 = 14;
const WARNING_BYTES: u64 = 512 * 1024 * 1024;

/// None where the disk or the ledger cannot be read. It reads the sizes of all files in `dir`.
pub fn disk_status(dir: &Path, ledger: &Reader) -> Option<DiskStatus> {
    let files = WalkDir::new(dir).into_iter().filter_map(|file| file.ok()?.metadata().ok());
    let used_bytes = files.filter(|file| file.is_file()).map(|file| file.len()).sum();
    let disk = rustix::fs::statvfs(dir).ok()?;
    let free_bytes = disk.f_bavail.saturating_mul(disk.f_frsize);
    let growth_bytes_per_day = (used_bytes as f64 * share_per_day(ledger)?) as u64;
    let warning = warning(free_bytes, growth_bytes_per_day);
    Some(DiskStatus { used_bytes, growth_bytes_per_day, free_bytes, warning })
}

/// The part of all entries that a day has lately added. A younger ledger counts as a day old.
fn share_per_day(ledger: &Reader) -> Option<f64> {
    let head = ledger.head().0;
    if head == 0 {
        return Some(0.0);
    }
    let time_of = |seq| Some(ledger.get(Seq(seq), Detail::Facts).ok()?.record.time_us);
    let now_us = time::now_us();
    let days = ((now_us - time_of(1)?) as f64 / DAY_US as f64).clamp(1.0, GROWTH_DAYS as f64);
    let older = ledger.last_before(now_us - GROWTH_DAYS * DAY_US).ok()?;
    Some(head.saturating_sub(older.0) as f64 / head as f64 / days)
}

fn warning(free_bytes: u64, growth_bytes_per_day: u64) -> Option<String> {
    let is_short =
        free_bytes < WARNING_BYTES.max(growth_bytes_per_day.saturating_mul(WARNING_DAYS));
    is_short.then(|| {
        format!(
            "{} are free, and the ledger grows by {} a day. On a full disk every call is refused: free some space, or set retention.max_age",
            HumanBytes(free_bytes),
            HumanBytes(growth_bytes_per_day)
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_warns_of_little_room_and_of_room_that_will_not_last() {
        let gib = 1 << 30;
        assert!(warning(gib / 4, 0).is_some());
        assert!(warning(13 * gib, gib).is_some_and(|it| it.contains("1.00 GiB a day")));
        assert_eq!(warning(15 * gib, gib), None);
    }
}
