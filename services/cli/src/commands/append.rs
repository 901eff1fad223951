//! `append`: events as JSON Lines. All of the input is checked before any of it is appended.

use std::io::{self, BufRead, BufReader, Read, Seek, Write};

use deedlog_chain::MAX_CONTENT_BYTES;
use deedlog_client::proto::{AppendRequest, NewEvent, new_event};
use deedlog_node::entries::event_from_json;
use deedlog_store::{MAX_BATCH_BYTES, MAX_BATCH_EVENTS};
use prost::Message;
use serde_json::json;

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

const MAX_LINE_BYTES: usize = MAX_CONTENT_BYTES + 1024 * 1024;

/// Checked batches, kept on disk once they are large, so that the input can be of any length.
struct Spool {
    file: tempfile::SpooledTempFile,
    batch_lengths: Vec<usize>,
}

pub(crate) async fn run(context: &Context) -> Outcome {
    let mut spool = read_batches(BufReader::new(deedlog_events::open_text(io::stdin().lock())))?;
    let client = context.client()?;
    let mut appended = 0;
    let mut repeated = 0;
    let mut last_seq = None;
    spool.file.rewind()?;
    for length in spool.batch_lengths {
        let mut bytes = vec![0; length];
        spool.file.read_exact(&mut bytes)?;
        let positions = client
            .append(AppendRequest::decode(&bytes[..]).map_err(io::Error::from)?.events)
            .await
            .map_err(|error| {
                let exit = Exit::from(error);
                let done = (appended + repeated > 0).then(|| {
                    format!(
                        "the first {} events are in the ledger; in the batch after them, ",
                        appended + repeated
                    )
                });
                Exit {
                    message: Some(done.unwrap_or_default() + &exit.message.unwrap_or_default()),
                    ..exit
                }
            })?;
        let new = positions.iter().filter(|position| !position.repeated).count();
        appended += new;
        repeated = repeated + positions.len() - new;
        last_seq = positions.last().map(|position| position.seq);
    }
    context.format.print(
        &json!({ "appended": appended, "duplicates": repeated, "last_seq": last_seq }),
        |_| {
            let there = (repeated > 0).then(|| format!("; {repeated} were there already"));
            output::line(format!("appended {appended}{}", there.unwrap_or_default()))
        },
    )
}

fn read_batches(mut input: impl BufRead) -> Outcome<Spool> {
    let mut spool =
        Spool { file: tempfile::spooled_tempfile(MAX_BATCH_BYTES), batch_lengths: Vec::new() };
    let mut flush = |events: &mut Vec<NewEvent>| {
        let bytes = AppendRequest { events: std::mem::take(events) }.encode_to_vec();
        spool.batch_lengths.push(bytes.len());
        spool.file.write_all(&bytes)
    };
    let mut batch = Vec::new();
    let mut batch_bytes = 0;
    let mut line = Vec::new();
    for number in 1.. {
        line.clear();
        if input.by_ref().take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            break;
        } else if line.trim_ascii().is_empty() {
            continue;
        }
        let (event, bytes) = parse(&line).map_err(|problem| {
            Exit::refused(format!("line {number}: {problem}. Nothing was appended"))
        })?;
        if batch.len() == MAX_BATCH_EVENTS || batch_bytes + bytes > MAX_BATCH_BYTES {
            flush(&mut batch)?;
            batch_bytes = 0;
        }
        batch_bytes += bytes;
        batch.push(event);
    }
    if !batch.is_empty() {
        flush(&mut batch)?;
    }
    Ok(spool)
}

/// The event on a line, checked as the node will check it, and the room that it takes in a batch.
fn parse(line: &[u8]) -> Result<(NewEvent, usize), String> {
    if line.len() > MAX_LINE_BYTES {
        return Err(format!("it is too long: content has a limit of {MAX_CONTENT_BYTES} bytes"));
    }
    let event = event_from_json(line)?;
    let bytes = event.size_bytes();
    let message = NewEvent {
        id: event.id.unwrap_or_default(),
        kind: event.kind,
        stream: event.stream,
        facts: Some(new_event::Facts::FactsMsgpack(event.facts)),
        content: event.content.unwrap_or_default(),
        expected_seq: event.expected_seq.map(|seq| seq.0),
    };
    Ok((message, bytes))
}
