//! A hook's whole process, from its start to its exit, beside that of a program that does nothing.

use std::process::Stdio;
use std::time::Instant;

use anyhow::{Result, ensure};
use deedlog_client::proto::{ActivityFilter, ListActivityRequest};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::measure::Latencies;
use crate::options::Options;
use crate::prose::Prose;
use crate::report;
use crate::scratch::Scratch;

const COLD_STARTS: usize = 5;

pub(super) async fn run(options: &Options) -> Result<()> {
    let count = options.scaled(1_000);
    let idle = Latencies::of(count, async |_| send(Command::new("/bin/true"), &Value::Null).await);
    report::latency("/bin/true", &idle.await?);

    let scratch = Scratch::new()?;
    // What those add is another suite's to measure.
    let config = json!({ "mcpServers": {}, "snapshots": { "enabled": false } });
    std::fs::write(scratch.file("deedlog.json"), config.to_string())?;
    let node = scratch.serve().await?;
    for (name, arguments) in [("deedlog-hook", &["claude"][..]), ("deedlog", &["hook", "claude"])] {
        let mut prose = Prose::new(0);
        let mut before = Vec::new();
        let mut after = Vec::new();
        for number in 0..count {
            let mut payload = before_call(&node.scratch, &format!("{name}-{number}"));
            let began = Instant::now();
            send(node.scratch.program(name, arguments)?, &payload).await?;
            before.push(began.elapsed());
            payload["hook_event_name"] = "PostToolUse".into();
            payload["tool_response"] = json!({ "stdout": prose.bytes(2_000), "stderr": "" });
            let began = Instant::now();
            send(node.scratch.program(name, arguments)?, &payload).await?;
            after.push(began.elapsed());
        }
        report::latency(format!("{name}, before a command"), &before.into_iter().collect());
        report::latency(format!("{name}, after it"), &after.into_iter().collect());
    }
    let filter = Some(ActivityFilter { status: "success".into(), ..Default::default() });
    let recorded = node
        .client
        .list_activity(ListActivityRequest { filter, ..Default::default() })
        .await?
        .total;
    ensure!(recorded == 2 * count as u64, "{recorded} calls were recorded");
    first_hooks("the first, which starts the node", &node.stop().await?, || Ok(())).await
}

/// Times a hook that finds no node, each time after `prepare`.
pub(super) async fn first_hooks(
    what: &str,
    scratch: &Scratch,
    prepare: impl Fn() -> Result<()>,
) -> Result<()> {
    let mut times = Vec::new();
    for number in 0..COLD_STARTS {
        prepare()?;
        let began = Instant::now();
        let sent = send(
            scratch.program("deedlog-hook", &["claude"])?,
            &before_call(scratch, &format!("first-{number}")),
        )
        .await;
        times.push(began.elapsed());
        scratch.deedlog(&["stop"])?.output().await?;
        sent?;
    }
    let times: Latencies = times.into_iter().collect();
    report::row(
        what,
        format!("{:.0} ms median, {:.0} ms at most", times.median_ms(), times.percentile_ms(100)),
    );
    Ok(())
}

fn before_call(scratch: &Scratch, id: &str) -> Value {
    let command = format!("cd src && grep -rn '{id}' . | head -20; cargo test 2>&1 | tail -5");
    json!({
        "session_id": "bench", "cwd": scratch.file(""), "hook_event_name": "PreToolUse",
        "tool_name": "Bash", "tool_input": { "command": command }, "tool_use_id": id,
    })
}

pub(super) async fn send(mut command: Command, payload: &Value) -> Result<()> {
    let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    if let Some(mut input) = process.stdin.take().filter(|_| !payload.is_null()) {
        input.write_all(payload.to_string().as_bytes()).await?;
    }
    let done = process.wait_with_output().await?;
    ensure!(
        done.status.success() && done.stdout.is_empty(),
        "it said {}",
        String::from_utf8_lossy(&done.stdout)
    );
    Ok(())
}
