//! The clock follows sleep and small steps, and no leap ahead.

use deedlog_events::clock::{Clock, LARGEST_STEP_US, Reading};

const HOUR_US: i64 = 3_600_000_000;
const LEAP_US: i64 = 400 * 24 * HOUR_US;
const START_US: i64 = 1_800_000_000_000_000;

/// Reads the clock once an hour, with the system's off by each of `errors`. Gives the clock's own errors.
fn errors_shown<const N: usize>(errors: [i64; N]) -> [i64; N] {
    let mut clock = Clock::new(Reading { system_us: START_US, uptime_us: 0 });
    let mut uptime_us = 0;
    errors.map(|error_us| {
        uptime_us += HOUR_US;
        let true_us = START_US + uptime_us;
        clock.time_us(Reading { system_us: true_us + error_us, uptime_us }) - true_us
    })
}

#[test]
fn a_leap_ahead_is_not_followed_and_time_goes_on() {
    assert_eq!(errors_shown([LEAP_US, LEAP_US, 0, LARGEST_STEP_US + 1, 0]), [0; 5]);
}

#[test]
fn small_steps_are_followed_however_they_add_up() {
    let steps = [1, 2, 3, 2].map(|count| count * LARGEST_STEP_US);
    assert_eq!(errors_shown(steps), steps);
}

#[test]
fn a_step_back_is_followed_and_so_is_its_correction() {
    assert_eq!(errors_shown([-LEAP_US, 0, LEAP_US]), [-LEAP_US, 0, 0]);
}

#[test]
fn a_long_sleep_is_no_leap() {
    let mut clock = Clock::new(Reading { system_us: START_US, uptime_us: 0 });
    let awake = Reading { system_us: START_US + LEAP_US, uptime_us: LEAP_US };
    assert_eq!(clock.time_us(awake), awake.system_us);
}
