//! The jobs that wait for the writer, and the choice of the thread that does them.
//!
//! Waking the writer's own thread, and being woken by it, adds a third to a fast disk's sync.
//! So the small appends of a lone caller are written on that caller's thread.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::{Job, Writer};
use crate::AppendError;

/// After so many light groups in a row, a caller is taken to be alone.
const LIGHT_GROUPS: u32 = 4;
/// The longest that a disk which stalls a caller's thread can hold up the runtime's other tasks.
const STALL: Duration = Duration::from_millis(200);

pub(crate) struct Queue {
    jobs: Sender<Job>,
    /// None once it has stopped.
    turn: Mutex<Option<Turn>>,
    thread: OnceLock<Thread>,
    light_groups: AtomicU32,
    /// The runtime whose thread last wrote.
    borrowed: Mutex<Option<Handle>>,
}

/// Whoever holds it does the jobs.
struct Turn {
    writer: Writer,
    jobs: Receiver<Job>,
    /// The job that ended the last group.
    held_over: Option<Job>,
}

impl Queue {
    pub(crate) fn new(writer: Writer) -> Arc<Self> {
        let (sender, jobs) = mpsc::channel();
        Arc::new(Self {
            jobs: sender,
            turn: Mutex::new(Some(Turn { writer, jobs, held_over: None })),
            thread: OnceLock::new(),
            light_groups: AtomicU32::new(0),
            borrowed: Mutex::default(),
        })
    }

    /// Jobs are done in the order in which this returned for them.
    pub(crate) fn push(self: &Arc<Self>, job: Job) -> Result<(), AppendError> {
        let is_light = job.is_light();
        self.jobs.send(job).map_err(|_| AppendError::Closed)?;
        match self.runtime_of_lone_caller().filter(|_| is_light) {
            // As a task it runs next on this thread, and leaves the caller's deadlines in force.
            Some(runtime) => {
                let queue = Arc::clone(self);
                runtime.spawn(async move { queue.write_here() });
            }
            None => self.wake_writer(),
        }
        Ok(())
    }

    /// The work of the writer's own thread, up to [`Job::Stop`].
    pub(crate) fn run(&self) {
        self.thread.get_or_init(thread::current);
        loop {
            let mut turn = self.turn.try_lock().unwrap_or_else(|| {
                self.rouse_runtime();
                self.turn.lock()
            });
            while self.do_next(&mut turn) {}
            if turn.is_none() {
                return;
            }
            drop(turn);
            thread::park_timeout(STALL);
        }
    }

    fn runtime_of_lone_caller(&self) -> Option<Handle> {
        let is_alone =
            self.light_groups.load(Ordering::Relaxed) >= LIGHT_GROUPS && !self.turn.is_locked();
        let runtime = Handle::try_current().ok().filter(|_| is_alone)?;
        (runtime.metrics().num_workers() > 1).then_some(runtime)
    }

    fn write_here(&self) {
        *self.borrowed.lock() = Some(Handle::current());
        let Some(mut turn) = self.turn.try_lock() else { return self.wake_writer() };
        self.do_next(&mut turn);
        if turn.as_ref().is_none_or(|turn| turn.held_over.is_some()) {
            self.wake_writer();
        }
    }

    /// False where there was none to do, or the writer has stopped.
    fn do_next(&self, held: &mut Option<Turn>) -> bool {
        // It is taken out, so that after a panic callers are refused, and do not wait for ever.
        let Some(mut turn) = held.take() else { return false };
        let Turn { writer, jobs, held_over } = &mut turn;
        let job = held_over.take().or_else(|| jobs.try_recv().ok());
        let had_job = job.is_some();
        match job {
            None => {}
            Some(Job::Stop) => return false,
            Some(Job::CutBack { reply }) => drop(reply.send(writer.cut_back())),
            Some(Job::Copy { entries, reply }) => drop(reply.send(writer.copy(entries))),
            Some(append) => {
                let done = writer.commit_group(append, jobs);
                *held_over = done.next;
                let in_a_row = self.light_groups.load(Ordering::Relaxed).saturating_add(1);
                self.light_groups
                    .store(if done.was_light { in_a_row } else { 0 }, Ordering::Relaxed);
            }
        }
        *held = Some(turn);
        had_job
    }

    fn wake_writer(&self) {
        self.thread.get().into_iter().for_each(Thread::unpark);
    }

    /// The thread that writes may be the one that watched the sockets and the timers. A new task has another take over.
    fn rouse_runtime(&self) {
        if let Some(runtime) = self.borrowed.lock().as_ref() {
            runtime.spawn(async {});
        }
    }
}
