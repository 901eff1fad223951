//! The process's time of day, which does not follow the system clock when that leaps ahead.
//!
//! An entry's time never decreases and retention goes by age, so a leap would do lasting harm.
//! The time since the machine started, sleep included, says how far the clock should have come.

use std::sync::LazyLock;

use parking_lot::Mutex;

/// A step of up to five minutes is a correction, and is followed.
pub const LARGEST_STEP_US: i64 = 5 * 60 * 1_000_000;

static CLOCK: LazyLock<Mutex<Clock>> = LazyLock::new(|| Mutex::new(Clock::new(Reading::now())));

/// What the system's two clocks show at one moment.
#[derive(Debug, Clone, Copy)]
pub struct Reading {
    /// Since 1970 UTC.
    pub system_us: i64,
    /// Since the machine started. Nobody can set it.
    pub uptime_us: i64,
}

impl Reading {
    pub fn now() -> Self {
        let system_us = jiff::Timestamp::now().as_microsecond();
        Self { system_us, uptime_us: deedlog_platform::uptime_us() }
    }

    fn boot_us(self) -> i64 {
        self.system_us - self.uptime_us
    }
}

#[derive(Debug)]
pub struct Clock {
    /// When the machine started, by the latest system time that was believed. A step back does not
    /// lower it, so the step that undoes that is no leap.
    boot_us: i64,
}

impl Clock {
    /// Believes the system clock.
    pub fn new(reading: Reading) -> Self {
        Self { boot_us: reading.boot_us() }
    }

    /// The system's time, unless that has leapt ahead.
    pub fn time_us(&mut self, reading: Reading) -> i64 {
        if reading.boot_us() - self.boot_us > LARGEST_STEP_US {
            return self.boot_us + reading.uptime_us;
        }
        self.boot_us = self.boot_us.max(reading.boot_us());
        reading.system_us
    }
}

/// The time of day at `reading`. The first call in a process believes the system clock.
pub fn time_us(reading: Reading) -> i64 {
    CLOCK.lock().time_us(reading)
}

/// Believes the system clock as it was at `reading`.
pub fn adopt(reading: Reading) {
    *CLOCK.lock() = Clock::new(reading);
}
