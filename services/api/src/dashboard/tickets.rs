//! Short-lived random words that stand for a key in a URL. They live in memory only. The key is
//! checked whenever it is used, so revoking it ends its tickets too.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use deedlog_command::Error;
use parking_lot::Mutex;
use serde::Deserialize;
use utoipa::ToSchema;

const MAX_PER_CALLER: usize = 1000;
/// Quota for an OAuth token.
const MAX_KEY_BYTES: usize = 16 * 1024;

#[derive(Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Purpose {
    Stream,
    Download,
    #[serde(skip)]
    SignIn,
    /// A sign-in whose key is yet to be made.
    #[serde(skip)]
    NewKey,
}

impl Purpose {
    pub(crate) fn lifetime(self) -> Duration {
        Duration::from_secs(match self {
            Self::Download => 60,
            Self::Stream => 5 * 60,
            Self::SignIn | Self::NewKey => 10 * 60,
        })
    }
}

struct Ticket {
    purpose: Purpose,
    caller: String,
    key: String,
    expires: Instant,
}

#[derive(Default)]
pub(crate) struct Tickets(Mutex<HashMap<String, Ticket>>);

impl Tickets {
    pub(crate) fn issue(
        &self,
        purpose: Purpose,
        caller: &str,
        key: String,
    ) -> Result<String, Error> {
        if key.len() > MAX_KEY_BYTES {
            return Err(Error::Invalid(format!("key must be at most {MAX_KEY_BYTES} bytes")));
        }
        let mut live = self.0.lock();
        let now = Instant::now();
        live.retain(|_, ticket| ticket.expires > now);
        if live.values().filter(|ticket| ticket.caller == caller).count() >= MAX_PER_CALLER {
            let full = format!("this key has {MAX_PER_CALLER} live tokens; wait for one to expire");
            return Err(Error::Busy(full));
        }
        let word = hex::encode(rand::random::<[u8; 20]>());
        let expires = now + purpose.lifetime();
        live.insert(word.clone(), Ticket { purpose, caller: caller.to_owned(), key, expires });
        Ok(word)
    }

    /// The key that `word` stands for. Only a stream's may be used again, for `EventSource` reconnects.
    pub(crate) fn redeem(&self, purpose: Purpose, word: &str) -> Option<String> {
        let mut live = self.0.lock();
        let fits = |ticket: &&Ticket| ticket.purpose == purpose && ticket.expires > Instant::now();
        let key = live.get(word).filter(fits)?.key.clone();
        if purpose != Purpose::Stream {
            live.remove(word);
        }
        Some(key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_serves_its_own_purpose_and_only_a_streams_serves_twice() {
        let tickets = Tickets::default();
        for (purpose, serves_twice) in
            [(Purpose::Stream, true), (Purpose::Download, false), (Purpose::SignIn, false)]
        {
            let word = tickets.issue(purpose, "ana", "key".into()).unwrap();
            let other = if serves_twice { Purpose::SignIn } else { Purpose::Stream };
            assert_eq!(tickets.redeem(other, &word), None);
            assert_eq!(tickets.redeem(purpose, &word).as_deref(), Some("key"));
            assert_eq!(tickets.redeem(purpose, &word).is_some(), serves_twice);
        }
    }
}
