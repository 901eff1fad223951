//! The benchmarks. Each checks the answers that it times, and fails on a wrong one.

mod agent_calls;
mod appends;
mod calls;
mod cluster;
mod detectors;
mod feeds;
mod growth;
mod hooks;
mod large_ledger;
mod locomo;
mod meaning;
mod memory;
mod overload;
mod privacy;
mod rules;
mod snapshots;
mod sustained;
mod tools;
mod transcripts;
mod undo;

use std::fmt;

use anyhow::Result;
use clap::ValueEnum;

use crate::options::Options;
use crate::report;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Suite {
    /// Synced appends, singly and in batches, beside UmaDB, PostgreSQL, JetStream and RocksDB
    Appends,
    /// What the gateway adds to a tool call, beside mcp-proxy
    Calls,
    /// The whole process of a coding agent's hook, beside /bin/true
    Hooks,
    /// What 100 rules add to a call, and the guards' catch and false-hold rates
    Rules,
    /// What snapshots add to a hook on a tree of 50,000 files, beside git
    Snapshots,
    /// The import of a gigabyte of Claude Code's transcripts
    Transcripts,
    /// A gateway's memory and search time with thousands of tools
    Catalog,
    /// Recall of tool search
    ToolRecall,
    /// Catch and false-alarm rates of the secret and contradiction detectors
    Detectors,
    /// Recall of context packs, and how many ordinary statements are stopped
    MemoryRecall,
    /// Commits and context packs with 100,000 memories
    Memory,
    /// Context packs by meaning with 100,000 memories, which take many minutes to embed
    Meaning,
    /// Appends, memory, disk, queries, verification and starts at 1 and at 10 million entries
    LargeLedger,
    /// Search, backups, erasing a person and a slice, at 10 million entries
    Privacy,
    /// A minute of tool calls at full tilt, and how far the projections fall behind; then a coding agent's calls, and their room on disk
    Sustained,
    /// How undo plans, packs of the past and erasures grow, and the cost of doing next to nothing
    Growth,
    /// Refusals and memory when far more is offered than the node can take
    Overload,
    /// Delivery to NATS subscribers, the relay's and ingest's rates, and slow subscribers
    Feeds,
    /// The replicated rate beside bare JetStream, and a follower's catch-up and takeover
    Cluster,
    /// The plan of a 1,000-step run in a ledger of a million entries
    Undo,
}

impl Suite {
    pub(crate) async fn run(self, options: &Options) -> Result<()> {
        match (self, &options.data_sets) {
            (Self::Appends, _) => appends::run(options).await,
            (Self::Calls, _) => calls::run(options).await,
            (Self::Hooks, _) => hooks::run(options).await,
            (Self::Rules, _) => rules::run(options).await,
            (Self::Snapshots, _) => snapshots::run(options).await,
            (Self::Transcripts, _) => transcripts::run(options).await,
            (Self::Catalog, _) => tools::large_catalogs(options).await,
            (Self::Detectors, _) => detectors::run(options),
            (Self::Memory, _) => memory::run(options).await,
            (Self::Meaning, _) => meaning::run(options).await,
            (Self::LargeLedger, _) => large_ledger::run(options).await,
            (Self::Privacy, _) => privacy::run(options).await,
            (Self::Sustained, _) => sustained::run(options).await,
            (Self::Growth, _) => growth::run(options).await,
            (Self::Overload, _) => overload::run(options).await,
            (Self::Feeds, _) => feeds::run(options).await,
            (Self::Cluster, _) => cluster::run(options).await,
            (Self::Undo, _) => undo::run(options).await,
            (Self::ToolRecall, Some(sets)) => {
                tools::recall(&sets.join("tool-search"), &options.model).await
            }
            (Self::MemoryRecall, Some(sets)) => {
                locomo::run(&sets.join("memory-search"), &options.model).await
            }
            (Self::ToolRecall | Self::MemoryRecall, None) => {
                report::row("not measured", "it needs --data-sets");
                Ok(())
            }
        }
    }
}

impl fmt::Display for Suite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}
