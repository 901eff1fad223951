//! An MCP client in bare JSON-RPC, so that no SDK's own cost is in the figures.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::header::{ACCEPT, HeaderMap};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use crate::measure::Resident;

pub(crate) const PROTOCOL_VERSION: &str = "2025-11-25";
const SESSION_HEADER: &str = "mcp-session-id";
const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Session {
    transport: Transport,
    last_id: u64,
}

enum Transport {
    Stdio { process: Box<Child>, input: ChildStdin, output: Lines<BufReader<ChildStdout>> },
    Http { client: reqwest::Client, url: String, headers: HeaderMap },
}

impl Session {
    pub(crate) async fn stdio(mut command: Command) -> Result<Self> {
        let mut process = Box::new(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
        let (input, output) =
            process.stdin.take().zip(process.stdout.take()).context("no pipes")?;
        Self::open(Transport::Stdio { process, input, output: BufReader::new(output).lines() })
            .await
    }

    pub(crate) async fn http(node_url: &str, key: &str) -> Result<Self> {
        // reqwest wants one even for plain HTTP. The error is that there is one already.
        #[allow(deprecated, reason = "ring builds in seconds, and needs no cmake")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut headers = HeaderMap::new();
        headers.insert("x-api-key", key.parse()?);
        headers.insert("mcp-protocol-version", PROTOCOL_VERSION.parse()?);
        headers.insert(ACCEPT, "application/json, text/event-stream".parse()?);
        let client = reqwest::Client::builder().no_proxy().build()?;
        Self::open(Transport::Http { client, url: format!("{node_url}/mcp"), headers }).await
    }

    async fn open(transport: Transport) -> Result<Self> {
        let mut session = Self { transport, last_id: 0 };
        let hello = json!({
            "protocolVersion": PROTOCOL_VERSION,
            "capabilities": {},
            "clientInfo": { "name": "deedlog-bench", "version": "1" },
        });
        session.request("initialize", hello).await?;
        let ready = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
        session.transport.exchange(&ready).await?;
        Ok(session)
    }

    /// The text of a tool's result, as JSON. A refusal is an error, so none is ever timed as a call.
    pub(crate) async fn call(&mut self, tool: &str, arguments: Value) -> Result<Value> {
        let result =
            self.request("tools/call", json!({ "name": tool, "arguments": arguments })).await?;
        ensure!(result["isError"] != true, "{tool} failed: {result}");
        let text = result["content"][0]["text"].as_str().context("a result has no text")?;
        serde_json::from_str(text).with_context(|| format!("{tool} answered {text}"))
    }

    pub(crate) fn resident(&self) -> Result<Resident> {
        let pid = match &self.transport {
            Transport::Stdio { process, .. } => process.id(),
            Transport::Http { .. } => None,
        };
        Resident::of(pid.context("the session has no process")?)
    }

    async fn request(&mut self, method: &str, params: Value) -> Result<Value> {
        self.last_id += 1;
        let request =
            json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params });
        let mut response = timeout(PATIENCE, self.transport.exchange(&request)).await??;
        ensure!(response["result"].is_object(), "{method} was answered with {response}");
        Ok(response["result"].take())
    }
}

impl Transport {
    /// Sends a message and gives its response, which is null for a notification.
    async fn exchange(&mut self, message: &Value) -> Result<Value> {
        let id = message.get("id");
        let response_in = |json: &str| {
            serde_json::from_str::<Value>(json).ok().filter(|reply| reply.get("id") == id)
        };
        match self {
            Self::Stdio { input, output, .. } => {
                input.write_all(format!("{message}\n").as_bytes()).await?;
                if id.is_none() {
                    return Ok(Value::Null);
                }
                loop {
                    let line = output.next_line().await?.context("the server has ended")?;
                    if let Some(response) = response_in(&line) {
                        return Ok(response);
                    }
                }
            }
            Self::Http { client, url, headers } => {
                let request = client.post(&*url).headers(headers.clone()).json(message);
                let response = request.send().await?.error_for_status()?;
                if let Some(session) = response.headers().get(SESSION_HEADER) {
                    headers.insert(SESSION_HEADER, session.clone());
                }
                // The body is one line of JSON, or server-sent events.
                let body = response.text().await?;
                let mut lines = body.lines().map(|line| line.trim_start_matches("data:"));
                Ok(lines.find_map(response_in).unwrap_or_default())
            }
        }
    }
}
