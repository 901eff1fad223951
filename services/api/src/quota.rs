//! An amount of something that all callers share, of which no one key can take all.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

pub(crate) struct Quota {
    capacity: usize,
    per_key: usize,
    taken: Mutex<Taken>,
}

#[derive(Default)]
struct Taken {
    total: usize,
    by_key: HashMap<String, usize>,
}

/// A part of a quota. Dropping it gives it back.
pub(crate) struct QuotaShare {
    quota: Arc<Quota>,
    key: String,
    amount: usize,
}

impl Quota {
    /// One key may take three quarters.
    pub(crate) fn shared(capacity: usize) -> Arc<Self> {
        Arc::new(Self { capacity, per_key: capacity / 4 * 3, taken: Mutex::default() })
    }

    /// For the Unix socket, where every caller is the owner.
    pub(crate) fn undivided(capacity: usize) -> Arc<Self> {
        Arc::new(Self { capacity, per_key: capacity, taken: Mutex::default() })
    }

    pub(crate) fn per_key(&self) -> usize {
        self.per_key
    }

    /// Nothing where the quota, or this key's part of it, has less than `amount` left.
    pub(crate) fn take(self: &Arc<Self>, key: &str, amount: usize) -> Option<QuotaShare> {
        let mut share = QuotaShare { quota: Arc::clone(self), key: key.to_owned(), amount: 0 };
        share.grow_to(amount).then_some(share)
    }
}

impl QuotaShare {
    /// Whether there was room. If not, the share stays as it was.
    pub(crate) fn grow_to(&mut self, amount: usize) -> bool {
        let more = amount.saturating_sub(self.amount);
        let mut taken = self.quota.taken.lock();
        let by_key = taken.by_key.get(&self.key).unwrap_or(&0) + more;
        if taken.total + more > self.quota.capacity || by_key > self.quota.per_key {
            return false;
        }
        taken.total += more;
        taken.by_key.insert(self.key.clone(), by_key);
        self.amount += more;
        true
    }
}

impl Drop for QuotaShare {
    fn drop(&mut self) {
        let mut taken = self.quota.taken.lock();
        taken.total -= self.amount;
        match taken.by_key.get_mut(&self.key) {
            Some(by_key) if *by_key > self.amount => *by_key -= self.amount,
            _ => drop(taken.by_key.remove(&self.key)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_key_leaves_a_quarter_for_the_others_and_gives_its_share_back() {
        let quota = Quota::shared(100);
        let mut greedy = quota.take("ana", 75).unwrap();
        assert!(!greedy.grow_to(76));
        assert!(quota.take("bo", 26).is_none());
        let _modest = quota.take("bo", 25).unwrap();
        drop(greedy);
        assert!(quota.take("ana", 75).is_some());
    }
}
