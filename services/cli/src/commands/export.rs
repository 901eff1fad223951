//! `export`: the history, or a slice of it, as a bundle.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use deedlog_audit::history::{History, slice_of};
use deedlog_chain::kinds::is_erasable;
use deedlog_chain::{Checkpoint, Entry, Slice};
use deedlog_client::proto::{ExportBundleRequest, GetCheckpointRequest};
use deedlog_verify::read_checkpoint;
use futures::TryStreamExt;
use serde_json::{Value, json};

use super::evidence::unverified;
use super::filter::FactFilter;
use super::new_file::NewFile;
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

#[derive(clap::Args)]
#[command(
    after_help = "With a filter it writes a slice: every entry that was appended in the period, and content only for the calls that match."
)]
pub(crate) struct Args {
    /// The file to write, or - for standard output
    #[arg(long, value_name = "FILE")]
    to: PathBuf,
    /// Leave out what people and models wrote. The facts and the chain still verify
    #[arg(long)]
    no_content: bool,
    /// For a slice: the checkpoint that the auditor saved, if that is over 100,000 entries from the period
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    #[command(flatten)]
    filter: FactFilter,
}

pub(crate) async fn run(args: Args, context: &Context) -> Outcome {
    args.filter.refuse_empty()?;
    let saved = args.checkpoint.as_deref().map(read_checkpoint).transpose()?;
    let needs_node = args.filter.names_run() && !context.local.dir.is_backup();
    let node = needs_node.then(|| context.client()).transpose()?;
    let filter = args.filter.message(node.as_ref()).await?;
    let slice = slice_of(&filter).map_err(Exit::usage)?;

    let chosen = slice.as_ref().map(Slice::describe_filter).filter(|filter| !filter.is_empty());
    let mut file = (args.to != Path::new("-")).then(|| NewFile::begin(&args.to)).transpose()?;
    let mut stdout = std::io::stdout();
    let out: &mut dyn Write = match &mut file {
        Some(file) => &mut file.unfinished,
        None => &mut stdout,
    };
    let mut out = BufWriter::with_capacity(256 * 1024, out);
    let mut shown = if context.url.is_some() {
        let checkpoint = saved.map(|saved| saved.to_string()).unwrap_or_default();
        let request =
            ExportBundleRequest { omit_content: args.no_content, filter: Some(filter), checkpoint };
        from_node(request, &mut out, context).await?
    } else {
        from_files(slice, saved, !args.no_content, &mut out, context).await?
    };
    out.flush()?;
    drop(out);

    let Some(file) = file else { return Ok(()) };
    file.finish()?;
    shown["path"] = json!(args.to);
    shown["content_withheld"] = args.no_content.into();
    let what = shown
        .get("entries")
        .map_or_else(|| "a bundle".into(), |entries| format!("{entries} entries"));
    context.format.print(&shown, |_| {
        output::line(format!("exported {what} to {}", args.to.display()))?;
        let Some(filter) = chosen else { return Ok(()) };
        let count =
            shown.get("with_content").map(|count| format!(" That is {count} of the entries."));
        output::line(format!(
            "It has content only for the calls with {filter}.{}",
            count.unwrap_or_default()
        ))
    })
}

async fn from_node(
    request: ExportBundleRequest,
    out: &mut impl Write,
    context: &Context,
) -> Outcome<Value> {
    let mut pieces = context.client()?.export_bundle(request).await?;
    let progress = indicatif::ProgressBar::no_length()
        .with_style(indicatif::ProgressStyle::with_template("{bytes}").expect("a valid template"));
    while let Some(piece) = pieces.try_next().await? {
        out.write_all(&piece.data)?;
        progress.inc(piece.data.len() as u64);
    }
    progress.finish_and_clear();
    Ok(json!({}))
}

async fn from_files(
    slice: Option<Slice>,
    saved: Option<Checkpoint>,
    with_content: bool,
    out: &mut impl Write,
    context: &Context,
) -> Outcome<Value> {
    let mut fresh = None;
    if let Some(node) = context.running_client()? {
        match node.checkpoint(GetCheckpointRequest {}).await {
            Ok(signed) => fresh = signed.note.parse().ok(),
            Err(error) => {
                output::note(format!("warning: the node signed no fresh checkpoint: {error}"))
            }
        }
    }
    let mut history = History::in_directory(&context.local.dir).map_err(unverified)?;
    // The node's answer, and the kept file, have the witnesses' cosignatures.
    let kept = context.witnessed()?.filter(|kept| kept.size == history.claim.checkpoint.size);
    if let Some(cosigned) = fresh.or(kept) {
        history.claim.checkpoint = cosigned;
    }
    let signed = history.claim.checkpoint.size.0;
    if let Some(slice) = slice {
        history = history.sliced(slice, saved.as_ref()).map_err(unverified)?;
    }
    let progress = output::progress(signed);
    let mut shown_whole = 0;
    let written = |entry: &Entry| {
        progress.set_position(entry.record.seq.0);
        shown_whole += u64::from(
            with_content && is_erasable(&entry.record.kind) && entry.content.bytes().is_some(),
        );
    };
    let verified = history.export(out, with_content, written).map_err(unverified)?;
    progress.finish_and_clear();
    if verified.entries > signed {
        output::note(format!(
            "{} later entries are not signed yet, and are left out.",
            verified.entries - signed
        ));
    }
    Ok(
        json!({ "entries": verified.entries.min(signed), "with_content": shown_whole, "verifier_key": verified.signer }),
    )
}
