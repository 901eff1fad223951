//! The stores and the proxy that deedlog is compared with. Each runs on a scratch directory.

pub(crate) mod brokers;
mod jetstream;
pub(crate) mod mcp_proxy;
mod postgres;
pub(crate) mod rocks;
pub(crate) mod server;
mod umadb;

use std::fmt;

use anyhow::Result;
use bytes::Bytes;

use crate::load::{Load, Timing};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Store {
    UmaDb,
    Postgres,
    JetStream,
    RocksOneKey,
    RocksThreeKeys,
}

impl Store {
    /// Those that can sync a request of this load at once.
    pub(crate) fn all_for(load: Load) -> impl Iterator<Item = Self> {
        [Self::UmaDb, Self::Postgres, Self::JetStream, Self::RocksOneKey, Self::RocksThreeKeys]
            .into_iter()
            .filter(move |store| load.batch == 1 || *store != Self::JetStream)
    }

    /// Puts the load on a new, empty store. Also gives how many events it then holds.
    pub(crate) async fn append(self, load: Load, contents: &[Bytes]) -> Result<(Timing, u64)> {
        match self {
            Self::UmaDb => umadb::append(load, contents).await,
            Self::Postgres => postgres::append(load, contents).await,
            Self::JetStream => jetstream::append(load, contents).await,
            Self::RocksOneKey => rocks::append(load, contents, rocks::one_key),
            Self::RocksThreeKeys => rocks::append(load, contents, rocks::three_keys),
        }
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::UmaDb => "UmaDB",
            Self::Postgres => "PostgreSQL, chained",
            Self::JetStream => "JetStream, synced",
            Self::RocksOneKey => "bare RocksDB, 1 key",
            Self::RocksThreeKeys => "bare RocksDB, 3 keys",
        })
    }
}
