//! The same call to an echo server: directly, through the gateway's two transports, and through mcp-proxy.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::mcp::Session;
use crate::measure::Latencies;
use crate::options::Options;
use crate::peers::mcp_proxy;
use crate::plot::Panel;
use crate::prose::Prose;
use crate::report;
use crate::scratch::{Node, Scratch};

const WARM_UP_CALLS: usize = 20;

pub(super) async fn run(options: &Options) -> Result<()> {
    let node = echo_scratch()?.serve().await?;
    let count = options.scaled(3_000);

    let mut server = Session::stdio(node.scratch.upstream("echo")?).await?;
    let direct = time_calls(&mut server, count, "echo", Value::clone).await?;
    report::latency("directly, over stdio", &direct);

    let stdio = Session::stdio(node.scratch.deedlog(&["mcp"])?).await?;
    let mut bars = vec![through_gateway("stdio", stdio, &node, count, &direct).await?];
    let http = Session::http(&node.url().await?, &node.agent_key("bench").await?).await?;
    bars.push(through_gateway("HTTP", http, &node, count, &direct).await?);

    if !options.alone {
        let (_proxy, mut session) = mcp_proxy::before(&node.scratch, "echo").await?;
        let latencies = time_calls(&mut session, count, "echo", Value::clone).await?;
        let added = latencies.median_ms() - direct.median_ms();
        report::latency("through mcp-proxy, over HTTP", &latencies);
        report::row("  added at the median", format!("{added:.2} ms, with nothing recorded"));
        bars.push(("mcp-proxy, HTTP".into(), added));
    }
    let title = "Milliseconds added to a tool call (less is better)".into();
    options.panels.borrow_mut().push(Panel { title, decimals: 2, bars });
    Ok(())
}

/// Gives the transport's bar: its name, and the milliseconds that it adds.
async fn through_gateway(
    transport: &str,
    mut session: Session,
    node: &Node,
    count: usize,
    direct: &Latencies,
) -> Result<(String, f64)> {
    let syncs_before = node.status().await?.syncs;
    let latencies = time_calls(&mut session, count, "call_tool_read", with_intent).await?;
    let syncs = (node.status().await?.syncs - syncs_before) as f64 / (WARM_UP_CALLS + count) as f64;
    let added = latencies.median_ms() - direct.median_ms();
    report::latency(format!("through the gateway, over {transport}"), &latencies);
    report::row("  added at the median", format!("{added:.2} ms, with {syncs:.1} syncs a call"));
    Ok((format!("deedlog, {transport}"), added))
}

pub(super) fn echo_scratch() -> Result<Scratch> {
    let echo = json!({
        "name": "echo",
        "description": "Answers with its arguments.",
        "annotations": { "readOnlyHint": true },
        "inputSchema": { "type": "object", "properties": { "text": { "type": "string" } } },
    });
    let scratch = Scratch::new()?;
    scratch.configure([("echo".to_owned(), vec![echo])])?;
    Ok(scratch)
}

pub(super) fn with_intent(arguments: &Value) -> Value {
    let intent = json!({ "operation_type": "read", "reason": "to time a call" });
    json!({ "name": "echo:echo", "args": arguments, "intent": intent })
}

pub(super) async fn time_calls(
    session: &mut Session,
    count: usize,
    tool: &str,
    wrap: impl Fn(&Value) -> Value,
) -> Result<Latencies> {
    let mut prose = Prose::new(0);
    let mut call = async |_| {
        let arguments = json!({ "text": prose.bytes(100) });
        let echoed = session.call(tool, wrap(&arguments)).await?;
        ensure!(echoed == arguments, "{arguments} came back as {echoed}");
        Ok(())
    };
    Latencies::of(WARM_UP_CALLS, &mut call).await?;
    Latencies::of(count, call).await
}
