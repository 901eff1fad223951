//! `log`: the entries, decoded.

use deedlog_api::DecodedEntry;
use deedlog_chain::Seq;
use deedlog_client::proto::ReadRequest;
use deedlog_store::{Detail, Snapshot, Stored};

use crate::context::Context;
use crate::exit::{Exit, Outcome};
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

pub(crate) async fn run(args: Args, context: &Context) -> Outcome {
    if context.url.is_none() && context.local.dir.is_backup() {
        return print_backup(args, context);
    }
    let client = context.client()?;
    let stream = args.stream.unwrap_or_default();
    let mut from_seq = args.from;
    let mut left = args.limit.unwrap_or(u64::MAX);
    let mut end = None;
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
        from_seq = last.seq + 1;
        left -= page.entries.len() as u64;
        end = end.or(Some(page.size));
        page.entries.into_iter().try_for_each(|entry| print(entry.into(), context.format))?;
    }
    Ok(())
}

/// No node runs on a backup, so its files are read.
fn print_backup(args: Args, context: &Context) -> Outcome {
    let backup = Snapshot::open(&context.local.dir).map_err(Exit::unreachable)?;
    let entries = backup.reader.scan(Seq(args.from), Detail::Content).filter(|read| {
        let is_wanted =
            |stream: &String| read.as_ref().is_ok_and(|it| it.entry.record.stream == *stream);
        read.is_err() || args.stream.as_ref().is_none_or(is_wanted)
    });
    for stored in entries.take(args.limit.map_or(usize::MAX, |limit| limit as usize)) {
        let Stored { entry, ends_batch } = stored.map_err(Exit::unreachable)?;
        print(deedlog_command::wire::entry(entry, ends_batch).into(), context.format)?;
    }
    Ok(())
}

fn print(shown: DecodedEntry, format: Format) -> Outcome {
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
