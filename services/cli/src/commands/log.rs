//! `log`: the entries, decoded.

use base64::prelude::*;
use deedlog_client::proto::{Entry, ReadRequest};
use deedlog_events::time;
use serde::Serialize;
use serde_json::Value;

use crate::context::Context;
use crate::exit::Outcome;
use crate::output::{self, Format, cell};

const PAGE: u64 = 1000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The first entry to print
    #[arg(long, value_name = "SEQ", default_value_t = 1)]
    from: u64,
    /// How many to print [default: all]
    #[arg(long)]
    limit: Option<u64>,
    /// Only this stream's, such as call/<id>
    #[arg(long)]
    stream: Option<String>,
}

#[derive(Serialize)]
struct Shown<'a> {
    seq: u64,
    time: String,
    id: &'a str,
    kind: &'a str,
    stream: &'a str,
    actor: &'a str,
    facts: Value,
    hash: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<Value>,
    /// For content that is not JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    content_base64: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    erased_by: Option<u64>,
}

pub(crate) async fn run(args: Args, context: &Context) -> Outcome {
    let (client, stream) = (context.client()?, args.stream.unwrap_or_default());
    let (mut from_seq, mut left, mut end) = (args.from, args.limit.unwrap_or(u64::MAX), None);
    // It stops at the size that the ledger had at the start, however fast that grows.
    while left > 0 && end.is_none_or(|end| from_seq <= end) {
        let page = client
            .read(ReadRequest {
                from_seq,
                limit: left.min(PAGE) as u32,
                stream: stream.clone(),
                omit_content: false,
            })
            .await?;
        let Some(last) = page.entries.last() else { break };
        (from_seq, left, end) =
            (last.seq + 1, left - page.entries.len() as u64, end.or(Some(page.size)));
        page.entries.iter().try_for_each(|entry| print(entry, context.format))?;
    }
    Ok(())
}

fn print(entry: &Entry, format: Format) -> Outcome {
    let content: Option<Value> = serde_json::from_slice(&entry.content).ok();
    let shown = Shown {
        seq: entry.seq,
        time: time::format(entry.time_us),
        id: &entry.id,
        kind: &entry.kind,
        stream: &entry.stream,
        actor: &entry.actor,
        facts: serde_json::from_str(&entry.facts_json).unwrap_or_default(),
        hash: hex::encode(&entry.hash),
        content_base64: (content.is_none() && !entry.content.is_empty())
            .then(|| BASE64_STANDARD.encode(&entry.content)),
        content,
        erased_by: entry.erased_by,
    };
    if format == Format::Json {
        return output::json_line(&shown);
    }
    output::line(
        format!(
            "{}  {}  {}  by {}  {}",
            shown.seq, shown.time, shown.kind, shown.actor, shown.stream
        )
        .trim_end(),
    )?;
    let content = shown
        .content
        .map(|json| json.to_string())
        .or(shown.content_base64)
        .or(shown.erased_by.map(|by| format!("erased by entry {by}")));
    output::line(format!("    facts    {}", shown.facts))?;
    content.map_or(Ok(()), |content| output::line(format!("    content  {}", cell(&content, 1000))))
}
