//! A lone caller's appends are written on its own thread, and give up nothing for that.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use deedlog_store::{Ledger, Options};
use futures::future::join_all;
use parking_lot::Mutex;
use tokio::time::timeout;

use crate::support::*;

/// The writer reads the clock once for each group, so the clock can tell on which thread it is.
fn is_on_callers_thread() -> bool {
    tokio::runtime::Handle::try_current().is_ok()
}

/// Appends until `is_done`. A write that a busy machine makes slow is not taken for a lone caller's.
async fn append_until(ledger: &Ledger, is_done: impl Fn() -> bool) -> u64 {
    for number in 1..=20_000 {
        append(ledger, notes(number..=number)).await;
        if is_done() {
            return number;
        }
    }
    panic!("no append was written on its caller's thread");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn appends_keep_their_order_when_the_writing_thread_changes() {
    static WAS_BORROWED: AtomicBool = AtomicBool::new(false);
    let clock_us = || {
        WAS_BORROWED.fetch_or(is_on_callers_thread(), Ordering::Relaxed);
        0
    };
    let scratch = Scratch::new();
    let ledger = scratch.open_with(Options { clock_us, ..Options::default() });
    let alone = append_until(&ledger, || WAS_BORROWED.load(Ordering::Relaxed)).await;

    let mut pending = Vec::new();
    for number in alone + 1..=alone + 200 {
        pending.push(ledger.submit(ACTOR, notes(number..=number)).await.unwrap().committed());
    }
    let positions: Vec<_> = join_all(pending).await.into_iter().flat_map(Result::unwrap).collect();
    assert_eq!(seqs(&positions), Vec::from_iter(alone + 1..=alone + 200));
    assert_eq!(scratch.verified_entries(), alone + 200);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_disk_that_stalls_the_callers_thread_stops_neither_its_deadline_nor_the_append() {
    static DISK: Mutex<()> = Mutex::new(());
    static IS_STALLED: AtomicBool = AtomicBool::new(false);
    let clock_us = || {
        if is_on_callers_thread() {
            IS_STALLED.store(true, Ordering::Relaxed);
            drop(DISK.lock());
        }
        0
    };
    let scratch = Scratch::new();
    let ledger = Arc::new(scratch.open_with(Options { clock_us, ..Options::default() }));
    let appending = Arc::clone(&ledger);
    let caller = async move {
        for number in 1..=20_000 {
            // After a pause this thread is the one that watched the timers.
            tokio::time::sleep(Duration::from_millis(1)).await;
            let answer =
                timeout(Duration::from_millis(50), append(&appending, notes(number..=number)))
                    .await;
            if answer.is_err() && IS_STALLED.load(Ordering::Relaxed) {
                return number;
            }
        }
        panic!("no append was written on its caller's thread");
    };

    let (done, given_up) = std::sync::mpsc::channel();
    let stall = DISK.lock();
    tokio::spawn(async move { done.send(caller.await) });
    let last = given_up.recv_timeout(Duration::from_secs(60));
    drop(stall);
    ledger.close().unwrap();
    assert_eq!(Ok(scratch.verified_entries()), last);
}
