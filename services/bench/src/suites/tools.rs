//! Tool search, through `retrieve_tools` on `deedlog mcp`.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::data::{self, Query};
use crate::mcp::Session;
use crate::measure::{self, Latencies};
use crate::options::Options;
use crate::prose::Prose;
use crate::report;
use crate::scratch::{Node, PATIENCE, Scratch};

const SERVERS: usize = 10;
/// The server of a set's tools that name none.
const DEFAULT_SERVER: &str = "tools";

struct Gateway {
    session: Session,
    began: Instant,
    _node: Node,
}

impl Gateway {
    async fn before(
        servers: impl IntoIterator<Item = (String, Vec<Value>)>,
        model: Option<&str>,
    ) -> Result<Self> {
        // The node starts before the servers are configured, so only this gateway runs them.
        let node = Scratch::new()?.with_model(model)?.serve().await?;
        node.scratch.configure(servers)?;
        node.embedded().await?;
        let session = Session::stdio(node.scratch.deedlog(&["mcp"])?).await?;
        Ok(Self { session, began: Instant::now(), _node: node })
    }

    async fn search(&mut self, query: &str, limit: usize) -> Result<Vec<String>> {
        let request = json!({ "query": query, "limit": limit });
        let mut answer = self.session.call("retrieve_tools", request.clone()).await?;
        // Until every tool is embedded.
        while let Some(warning) = answer["warnings"][0].as_str() {
            ensure!(self.began.elapsed() < PATIENCE, "{warning}");
            sleep(Duration::from_secs(1)).await;
            answer = self.session.call("retrieve_tools", request.clone()).await?;
        }
        let absent = &answer["unavailable_servers"];
        ensure!(absent.is_null(), "servers are missing: {absent}");
        let tools = answer["tools"].as_array().context("the answer lists no tools")?;
        Ok(tools.iter().filter_map(|tool| Some(tool["name"].as_str()?.to_owned())).collect())
    }
}

pub(super) async fn large_catalogs(options: &Options) -> Result<()> {
    let mut prose = Prose::new(0);
    let mut gateway = Gateway::before(catalog(1_000, &mut prose), None).await?;
    ensure!(!gateway.search(&prose.words(8), 10).await?.is_empty(), "no tool was found");
    sleep(Duration::from_secs(1)).await;
    report::row("deedlog mcp, idle after one search, 1,000 tools", gateway.session.resident()?);

    gateway = Gateway::before(catalog(3_000, &mut prose), None).await?;
    ensure!(!gateway.search(&prose.words(8), 10).await?.is_empty(), "no tool was found");
    let searches = Latencies::of(options.scaled(1_000), async |_| {
        gateway.search(&prose.words(8), 10).await.map(drop)
    });
    report::latency("retrieve_tools, 8 words, 3,000 tools", &searches.await?);

    let tools = options.scaled(1_000).next_multiple_of(SERVERS);
    gateway = Gateway::before(catalog(tools, &mut prose), Some(&options.model)).await?;
    ensure!(!gateway.search(&prose.words(8), 10).await?.is_empty(), "no tool was found");
    let searches = Latencies::of(options.scaled(200), async |_| {
        gateway.search(&prose.words(8), 10).await.map(drop)
    });
    report::latency(format!("retrieve_tools with the model, {tools} tools"), &searches.await?);
    sleep(Duration::from_secs(12)).await;
    report::row("that deedlog mcp, idle for 12 seconds", gateway.session.resident()?);
    let first = Latencies::of(1, async |_| gateway.search(&prose.words(8), 10).await.map(drop));
    report::row(
        "its next search, which loads the model",
        format!("{:.0} ms", first.await?.median_ms()),
    );
    Ok(())
}

/// Tools of about 900 bytes each: 40 words of description, and four described parameters.
fn catalog(tools: usize, prose: &mut Prose) -> Vec<(String, Vec<Value>)> {
    let mut tool = |number: usize| {
        let mut properties = json!({});
        for name in ["id", "path", "filter", "format"] {
            properties[name] = json!({ "type": "string", "description": prose.words(10) });
        }
        json!({
            "name": format!("{}_{number}", prose.words(2).replace(' ', "_")),
            "description": prose.words(40),
            "inputSchema": { "type": "object", "properties": properties, "required": ["id"] },
        })
    };
    let server =
        |number| (format!("server{number}"), (0..tools / SERVERS).map(&mut tool).collect());
    (0..SERVERS).map(server).collect()
}

pub(super) async fn recall(folder: &Path, model: &str) -> Result<()> {
    for set in ["mcpproxy", "toole"] {
        let tools: Vec<Value> = data::read(&folder.join(format!("{set}-tools.jsonl")))?;
        let queries: Vec<Query> = data::read(&folder.join(format!("{set}-queries.jsonl")))?;
        let what = format!("recall@5, {set}: {} tools, {} queries", tools.len(), queries.len());
        let servers = by_server(tools)?;
        let unnamed = format!("{DEFAULT_SERVER}:");
        let recall = async |model| -> Result<f64> {
            let mut gateway = Gateway::before(servers.clone(), model).await?;
            let mut sum = 0.0;
            for Query { query, relevant, .. } in &queries {
                let found = gateway.search(query, 5).await?;
                let found: Vec<&str> =
                    found.iter().map(|name| name.strip_prefix(&unnamed).unwrap_or(name)).collect();
                sum += measure::recall(relevant, &found);
            }
            Ok(sum / queries.len() as f64)
        };
        report::recall(what, recall(None).await?, recall(Some(model)).await?);
    }
    Ok(())
}

/// A set names a tool `server:tool`, or by itself.
fn by_server(tools: Vec<Value>) -> Result<BTreeMap<String, Vec<Value>>> {
    let mut servers = BTreeMap::<String, Vec<Value>>::new();
    for mut tool in tools {
        let full_name = tool["name"].as_str().context("a tool has no name")?.to_owned();
        let (server, name) = full_name.split_once(':').unwrap_or((DEFAULT_SERVER, &full_name));
        tool["name"] = name.into();
        if tool["inputSchema"].is_null() {
            tool["inputSchema"] = json!({ "type": "object" });
        }
        servers.entry(server.to_owned()).or_default().push(tool);
    }
    Ok(servers)
}
