//! All that differs between Linux and macOS. Each function has a portable path, which needs only POSIX.
//!
//! With `DEEDLOG_PORTABLE` set, Linux takes those paths too, so that they are tested.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs, io};

use rustix::fs::OFlags;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::time::{ClockId, clock_gettime};

/// macOS refuses more open files, whatever its hard limit says.
const PORTABLE_MAX_FILES: u64 = 10_240;

static USES_LINUX: LazyLock<bool> =
    LazyLock::new(|| cfg!(target_os = "linux") && env::var_os("DEEDLOG_PORTABLE").is_none());

/// Since the machine started, sleep included.
pub fn uptime_us() -> i64 {
    let clock = match *USES_LINUX {
        #[cfg(target_os = "linux")]
        true => ClockId::Boottime,
        // On macOS this one counts sleep.
        _ => ClockId::Monotonic,
    };
    let uptime = clock_gettime(clock);
    uptime.tv_sec * 1_000_000 + uptime.tv_nsec / 1000
}

/// Differs from one start of the machine to the next, where the system has such an id.
pub fn boot_id() -> Option<String> {
    let id = USES_LINUX.then(|| fs::read_to_string("/proc/sys/kernel/random/boot_id"))?;
    Some(id.ok()?.trim().to_owned())
}

/// This program's file, past any link. After an upgrade it is the new one.
pub fn own_program() -> io::Result<PathBuf> {
    let path = env::current_exe()?;
    // That is how Linux names a file that has been replaced.
    let replaced = path.to_str().and_then(|path| path.strip_suffix(" (deleted)"));
    fs::canonicalize(replaced.map_or(&*path, Path::new))
}

/// Makes what RocksDB has synced in `dir` survive a loss of power.
///
/// On macOS `fsync` leaves it in the drive's cache, unless RocksDB was compiled as `.cargo/config.toml`
/// says. `sync_all` uses `F_FULLFSYNC` there, which empties all of that cache.
pub fn finish_sync(dir: &Path) -> io::Result<()> {
    let has_full_sync = cfg!(target_os = "macos")
        && option_env!("CXXFLAGS_aarch64_apple_darwin")
            .is_some_and(|it| it.contains("HAVE_FULLFSYNC"));
    if *USES_LINUX || has_full_sync { Ok(()) } else { fs::File::open(dir)?.sync_all() }
}

/// For a folder that is only passed through. On Linux it then need not be readable.
pub fn passing_flags() -> OFlags {
    match *USES_LINUX {
        #[cfg(target_os = "linux")]
        true => OFlags::PATH,
        _ => OFlags::RDONLY,
    }
}

/// Whether a folder at `path` is known to get a new time whenever a name in it comes or goes.
pub fn has_folder_times(path: &Path) -> bool {
    // ext4, XFS, Btrfs, tmpfs, ZFS and F2FS. Shared and network folders may not.
    const KINDS: [u32; 6] =
        [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0x2fc1_2fc1, 0xf2f5_2010];
    *USES_LINUX && rustix::fs::statfs(path).is_ok_and(|it| KINDS.contains(&(it.f_type as u32)))
}

/// By so many steps of `nice`, of which 19 leave it only the time that nobody else wants. Only on Linux does a thread have a priority of its own.
pub fn lower_thread_priority(steps: u8) {
    if *USES_LINUX {
        let _ = rustix::process::nice(steps.into());
    }
}

/// Raises the limit on open files towards `wanted`, as far as is allowed.
pub fn allow_open_files(wanted: u64) {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let allowed = if *USES_LINUX { u64::MAX } else { PORTABLE_MAX_FILES };
    let wanted = wanted.min(allowed).min(maximum.unwrap_or(u64::MAX));
    if current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}
