//! A listener's open connections, and which of them makes way for a new one.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::timeout;

use super::connection::{Connection, Standing};
use super::file_limit;
use crate::quota::Quota;

/// However many files there are: each may hold a buffer of half-sent headers.
const MAX_KEYLESS: usize = 512;
/// No connection makes way before it has had this long to send a request.
const GRACE: Duration = Duration::from_millis(250);
/// How often a full pool looks again for a connection whose grace has ended.
const LOOK_EVERY: Duration = Duration::from_millis(20);

pub(super) struct Pool {
    capacity: usize,
    /// For connections with a keyed request under way, which never make way.
    busy: Arc<Quota>,
    /// Oldest first.
    open: Mutex<BTreeMap<u64, Arc<Connection>>>,
    next_id: AtomicU64,
    one_closed: Notify,
}

/// A connection's place in the pool.
pub(super) struct Slot {
    pub(super) connection: Arc<Connection>,
    pool: Arc<Pool>,
    id: u64,
}

impl Pool {
    /// A process has one port. With the socket it takes half of the files.
    pub(super) fn for_port() -> Arc<Self> {
        Self::new(file_limit::eighths(3), Quota::shared)
    }

    pub(super) fn for_socket() -> Arc<Self> {
        Self::new(file_limit::eighths(1), Quota::undivided)
    }

    fn new(capacity: usize, room: fn(usize) -> Arc<Quota>) -> Arc<Self> {
        Arc::new(Self {
            capacity,
            busy: room(capacity - kept_for_newcomers(capacity)),
            open: Mutex::default(),
            next_id: AtomicU64::new(0),
            one_closed: Notify::new(),
        })
    }

    /// Waits for a place, and makes one if the pool is full. Only the listener's task calls it.
    pub(super) async fn admit(self: &Arc<Self>) -> Slot {
        loop {
            let one_closed = self.one_closed.notified();
            if self.has_or_makes_room() {
                break;
            }
            let _ = timeout(LOOK_EVERY, one_closed).await;
        }
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let connection = Arc::new(Connection::new(Arc::clone(&self.busy)));
        self.open.lock().insert(id, Arc::clone(&connection));
        Slot { connection, pool: Arc::clone(self), id }
    }

    /// Whether there is room now. If not, one connection is told to close, where any may be.
    fn has_or_makes_room(&self) -> bool {
        let open = self.open.lock();
        if open.len() < self.capacity.min(MAX_KEYLESS) {
            return true;
        }
        let mut keyless = Vec::new();
        let mut idle = Vec::new();
        for connection in open.values() {
            match connection.standing() {
                Standing::Keyless { since } => keyless.push((since, connection)),
                Standing::Idle { since } => idle.push((since, connection)),
                Standing::Busy => {}
            }
        }
        if open.len() < self.capacity && keyless.len() < MAX_KEYLESS {
            return true;
        }
        let is_crowd = keyless.len() >= kept_for_newcomers(self.capacity) || idle.is_empty();
        let candidates = if is_crowd { keyless } else { idle };
        let longest = candidates.into_iter().min_by_key(|(since, _)| *since);
        if let Some((_, connection)) = longest.filter(|(since, _)| since.elapsed() >= GRACE) {
            connection.evict();
        }
        false
    }
}

/// Keyed callers never fill these places, so a health check or another caller can always connect.
fn kept_for_newcomers(capacity: usize) -> usize {
    capacity / 8
}

impl Slot {
    /// Runs the connection's work until it ends or must make way. The work owns the socket, so
    /// the file is closed by the time that the place is free.
    pub(super) async fn hold_during(self, work: impl Future<Output = ()>) {
        self.connection.evicted.run_until_cancelled(work).await;
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.pool.open.lock().remove(&self.id);
        self.pool.one_closed.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_the_oldest_makes_way_however_often_a_full_pool_looks() {
        let pool = Pool::new(MAX_KEYLESS, Quota::undivided);
        let mut slots = Vec::new();
        for _ in 0..MAX_KEYLESS {
            slots.push(pool.admit().await);
        }
        tokio::time::sleep(GRACE).await;

        for _ in 0..5_000 {
            assert!(!pool.has_or_makes_room());
        }

        let evicted = slots.iter().filter(|slot| slot.connection.evicted.is_cancelled());
        assert_eq!(evicted.map(|slot| slot.id).collect::<Vec<_>>(), [0]);
    }
}
