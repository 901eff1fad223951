//! How costs grow with a job's size, and what deedlog takes when it does next to nothing.

use std::os::unix::fs::MetadataExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use deedlog_client::proto::target::Of;
use deedlog_client::proto::{ContextPackRequest, EraseRequest, Target, UndoRequest};
use futures::{StreamExt, TryStreamExt, stream};
use walkdir::WalkDir;

use super::{memory, undo};
use crate::measure::{Latencies, processor_time_of_children};
use crate::options::Options;
use crate::prose::Prose;
use crate::report;
use crate::scratch::{Node, Scratch};
use crate::tool_calls::Publisher;

pub(super) async fn run(options: &Options) -> Result<()> {
    let node = Scratch::new()?.serve().await?;
    let files = WalkDir::new(node.scratch.file("data")).into_iter().flatten();
    let allocated: u64 = files.filter_map(|file| Some(file.metadata().ok()?.blocks() * 512)).sum();
    report::row("an empty data directory, allocated", format!("{:.1} MB", allocated as f64 / 1e6));
    one_shot_commands(&node, options.scaled(300)).await?;
    for calls in [500, 5_000] {
        undo_plan(options.scaled(calls)).await?;
    }
    for memories in [2_000, 20_000] {
        packs_of_the_past(options.scaled(memories), options.scaled(200)).await?;
    }
    erasures(&node, [50_000, 500_000].map(|calls| options.scaled(calls))).await
}

async fn one_shot_commands(node: &Node, count: usize) -> Result<()> {
    let before = processor_time_of_children()?;
    for _ in 0..count {
        let ended = node.scratch.deedlog(&["status"])?.stdout(Stdio::null()).status().await?;
        ensure!(ended.success(), "status failed: {}", node.scratch.log());
    }
    let each = (processor_time_of_children()? - before) / count as u32;
    report::row("`deedlog status`, processor time", format!("{:.1} ms", each.as_secs_f64() * 1e3));
    Ok(())
}

async fn undo_plan(calls: usize) -> Result<()> {
    const PLANS: u32 = 3;
    let node = undo::scratch()?.serve().await?;
    for number in 0..calls {
        undo::take_step(&node, number).await?;
    }
    node.settle().await?;
    node.index_text().await?;
    let before = node.processor_time()?;
    for _ in 0..PLANS {
        let plan = node
            .client
            .plan_undo(UndoRequest { run_id: undo::RUN.into(), ..UndoRequest::default() })
            .await?;
        ensure!(
            plan.steps.iter().filter(|step| step.status == "ready").count() == calls,
            "a step is not ready"
        );
    }
    let each = (node.processor_time()? - before) / PLANS;
    report::row(
        format!("an undo plan of {calls} calls, processor time"),
        format!("{:.2} s", each.as_secs_f64()),
    );
    Ok(())
}

/// At that point there were only a few memories, so nearly every hit is too new.
async fn packs_of_the_past(memories: usize, count: usize) -> Result<()> {
    const EARLY: usize = 5;
    let node = Scratch::new()?.serve().await?;
    let commit = |numbers| {
        stream::iter(numbers)
            .map(|number| memory::commit(&node.client, number))
            .buffer_unordered(memory::WRITERS)
    };
    commit(0..EARLY).try_collect::<()>().await?;
    let past = node.status().await?.size.to_string();
    commit(EARLY..memories).try_collect::<()>().await?;
    for (what, as_of) in [("with as_of", past), ("without", String::new())] {
        let mut prose = Prose::new(usize::MAX);
        let packs = Latencies::of(count, async |_| {
            let query = format!("What does the user think of {}?", prose.words(4));
            let pack = node
                .client
                .context_pack(ContextPackRequest {
                    query,
                    as_of: as_of.clone(),
                    ..Default::default()
                })
                .await?;
            ensure!(!pack.relevant_memories.is_empty(), "a context pack is empty");
            Ok(())
        });
        report::latency(format!("a context pack of {memories} memories, {what}"), &packs.await?);
    }
    Ok(())
}

async fn erasures(node: &Node, sizes: [usize; 2]) -> Result<()> {
    const ERASURES: usize = 5;
    let publisher = Publisher::new(node, sizes[1]).await?;
    for calls in sizes {
        publisher.publish(calls, Duration::MAX).await?;
        node.settle().await?;
        node.index_text().await?;
        let mut times = Vec::new();
        for number in 1..=ERASURES {
            let target = Some(Target {
                of: Some(Of::Seq((2 * calls * number / (ERASURES + 2) + 3) as u64)),
            });
            let began = Instant::now();
            let done = node
                .client
                .erase(EraseRequest { target, reason: "a benchmark".into(), ..Default::default() })
                .await?;
            times.push(began.elapsed());
            ensure!(done.erased == 1 && done.owed.is_empty(), "an erasure gave {done:?}");
        }
        report::latency(
            format!("erasing one entry among {}", 2 * calls),
            &Latencies::from_iter(times),
        );
    }
    Ok(())
}
