//! Records a tool call over gRPC, and reads its row back. The key needs the role `publisher`.
//!
//! usage: DEEDLOG_KEY=… cargo run --package deedlog-client --example record_call -- URL CALL-ID

use std::env;
use std::error::Error;

use deedlog_client::Client;
use deedlog_client::proto::new_event::Facts;
use deedlog_client::proto::{GetActivityRequest, NewEvent};
use serde_json::{Value, json};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let (Some(url), Some(id)) = (env::args().nth(1), env::args().nth(2)) else {
        return Err("usage: record_call URL CALL-ID".into());
    };
    let client = Client::tcp(&url, env::var("DEEDLOG_KEY").ok().as_deref())?;

    // An event with an id lands once, however often it is sent.
    let event = |kind: &str, facts: Value, content: Value| NewEvent {
        id: format!("{id}.{kind}"),
        kind: kind.into(),
        stream: format!("call/{id}"),
        facts: Some(Facts::FactsJson(facts.to_string())),
        content: content.to_string().into(),
        ..Default::default()
    };
    let decided = event(
        "intent.decided",
        json!({ "decision": "allowed", "server": "billing", "tool": "send_invoice", "class": "write" }),
        json!({ "arguments": { "invoice": 1042 }, "reason": "It is due" }),
    );
    let completed =
        event("tool.completed", json!({ "status": "success" }), json!({ "response": "sent" }));
    for position in client.append(vec![decided, completed]).await? {
        println!("{} is entry {}", position.id, position.seq);
    }

    let row = client.get_activity(GetActivityRequest { id }).await?;
    println!("{}:{} {}", row.server_name(), row.tool_name(), row.status);
    Ok(())
}
