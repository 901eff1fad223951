//! The plan of a long run whose steps are spread through a large ledger.

use std::fs;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use deedlog_client::proto::*;
use serde_json::{Value, json};

use crate::measure::Latencies;
use crate::options::Options;
use crate::prose::Prose;
use crate::report;
use crate::scratch::{Node, Scratch};
use crate::tool_calls::Publisher;

const ENTRIES: usize = 1_000_000;
const STEPS: usize = 1_000;
/// The rest are tool calls, each with a snapshot.
const ONE_MEMORY_IN: usize = 10;
const FILE_BYTES: usize = 2_000;
pub(super) const RUN: &str = "long";

pub(super) async fn run(options: &Options) -> Result<()> {
    let node = scratch()?.serve().await?;
    let steps = options.scaled(STEPS);
    let calls_between = ENTRIES / STEPS / 2;
    let others = Publisher::new(&node, steps * calls_between).await?;
    for number in 0..steps {
        others.publish((number + 1) * calls_between, Duration::MAX).await?;
        take_step(&node, number).await?;
    }
    node.settle().await?;
    report::row("the run", format!("{steps} steps among {} entries", node.status().await?.size));

    let request =
        |record_only| UndoRequest { run_id: RUN.into(), record_only, ..UndoRequest::default() };
    let all_are = |status: &str, plan: UndoPlan| {
        let found = plan.steps.iter().filter(|step| step.status == status).count();
        ensure!(found == steps, "{found} of {steps} steps are {status}");
        Ok(())
    };
    let plan =
        async |record_only| all_are("ready", node.client.plan_undo(request(record_only)).await?);
    let first = Latencies::of(1, async |_| plan(true).await).await?;
    report::row("a plan from the record, the first", format!("{:.2} ms", first.median_ms()));
    report::latency(
        "a plan from the record",
        &Latencies::of(50, async |_| plan(true).await).await?,
    );
    let printed = Latencies::of(20, async |_| {
        let mut command =
            node.scratch.deedlog(&["undo", "--run", RUN, "--record-only", "-o", "json"])?;
        let output = command.stdout(Stdio::piped()).spawn()?.wait_with_output().await?;
        ensure!(output.status.success(), "undo failed: {}", node.scratch.log());
        Ok(())
    });
    report::latency("the same, as a whole command", &printed.await?);
    let asked = Latencies::of(5, async |_| plan(false).await).await?;
    report::latency("a plan that also reads each file from its server", &asked);

    let began = Instant::now();
    all_are("undone", node.client.apply_undo(request(false)).await?)?;
    report::row("applying it", format!("{:.1} s", began.elapsed().as_secs_f64()));
    Ok(())
}

/// A server whose read gives its arguments back, so that the snapshot is as long as they are.
pub(super) fn scratch() -> Result<Scratch> {
    let tool = |name, reads| json!({ "name": name, "annotations": { "readOnlyHint": reads, "destructiveHint": false }, "inputSchema": { "type": "object" } });
    let scratch = Scratch::new()?;
    scratch.configure([("files".to_owned(), vec![tool("read", true), tool("write", false)])])?;
    let file = scratch.file("deedlog.json");
    let mut config: Value = serde_json::from_slice(&fs::read(&file)?)?;
    let call = |tool, content| {
        let arguments =
            json!({ "path": { "$from": "/arguments/path" }, "content": { "$from": content } });
        json!({ "tool": tool, "arguments": arguments })
    };
    config["mcpServers"]["files"]["tools"]["write"] = json!({
        "snapshot": call("read", "/arguments/content"),
        "undo": call("write", "/snapshot/content/0/text"),
    });
    fs::write(file, config.to_string())?;
    Ok(scratch)
}

pub(super) async fn take_step(node: &Node, number: usize) -> Result<()> {
    let mut prose = Prose::new(number);
    let (name, arguments) = if number.is_multiple_of(ONE_MEMORY_IN) {
        ("commit_memory", json!({ "canonical_text": prose.words(12), "agent_run_id": RUN }))
    } else {
        let args =
            json!({ "path": format!("file{number}.txt"), "content": prose.bytes(FILE_BYTES) });
        let intent = json!({ "operation_type": "write" });
        (
            "call_tool_write",
            json!({ "name": "files:write", "args": args, "intent": intent, "agent_run_id": RUN }),
        )
    };
    let request = CallToolRequest { name: name.into(), arguments_json: arguments.to_string() };
    let result: Value = serde_json::from_str(&node.client.call_tool(request).await?.result_json)?;
    ensure!(result["isError"] != true, "a step failed: {result}");
    Ok(())
}
