//! An MCP server that does as little as one can: every tool answers with its arguments.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use crate::mcp::PROTOCOL_VERSION;

const METHOD_NOT_FOUND: i32 = -32601;

pub(crate) fn serve(tool_list: &Path) -> Result<()> {
    let tools: Value = serde_json::from_slice(&fs::read(tool_list)?)?;
    for line in io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let Some(id) = request.get("id") else { continue };
        let mut response = json!({ "jsonrpc": "2.0", "id": id });
        match answer(&request, &tools) {
            Some(result) => response["result"] = result,
            None => {
                response["error"] = json!({ "code": METHOD_NOT_FOUND, "message": "no such method" })
            }
        }
        io::stdout().write_all(format!("{response}\n").as_bytes())?;
    }
    Ok(())
}

fn answer(request: &Value, tools: &Value) -> Option<Value> {
    Some(match request["method"].as_str()? {
        "initialize" => json!({
            "protocolVersion": PROTOCOL_VERSION,
            "capabilities": { "tools": {} },
            "serverInfo": { "name": "echo", "version": "1" },
        }),
        "ping" => json!({}),
        "tools/list" => json!({ "tools": tools }),
        "tools/call" => {
            let text = request["params"]["arguments"].to_string();
            json!({ "content": [{ "type": "text", "text": text }] })
        }
        _ => return None,
    })
}
