//! How many connections the process's limit on open files allows.

use rustix::process::{Resource, getrlimit};

const WANTED_FILES: u64 = 65_536;
/// Beyond this many files, memory is what bounds connections.
const MAX_COUNTED_FILES: u64 = 16_384;

/// Raises the soft limit as far as is useful and allowed. It must come before a ledger is opened,
/// which takes its own part of the limit once.
pub fn raise_file_limit() {
    deedlog_platform::allow_open_files(WANTED_FILES);
}

/// This many eighths of the limit.
pub(super) fn eighths(count: usize) -> usize {
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    files.min(MAX_COUNTED_FILES) as usize / 8 * count
}
