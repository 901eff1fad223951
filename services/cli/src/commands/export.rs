//! `export`: the history as a bundle.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use deedlog_audit::history::History;
use deedlog_client::proto::GetCheckpointRequest;
use serde_json::json;

use super::evidence::unverified;
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The file to write, or - for standard output
    #[arg(long, value_name = "FILE")]
    to: PathBuf,
    /// Leave out what people and models wrote. The facts and the chain still verify
    #[arg(long)]
    no_content: bool,
}

pub(crate) async fn run(args: Args, context: &Context) -> Outcome {
    context.refuse_url("export")?;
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
    let progress = output::progress(history.claim.checkpoint.size.0);
    let export = |out: &mut dyn Write| {
        let mut out = BufWriter::with_capacity(256 * 1024, out);
        let verified =
            history.export(&mut out, !args.no_content, || progress.inc(1)).map_err(unverified)?;
        out.flush().map(|()| verified).map_err(Exit::from)
    };
    if args.to == Path::new("-") {
        return export(&mut std::io::stdout().lock()).map(drop);
    }
    // A failure leaves what was there, and no half of a bundle.
    let cannot_write = Exit::file(&args.to);
    let dir = std::path::absolute(&args.to).map_err(&cannot_write)?;
    let mut file = tempfile::NamedTempFile::new_in(dir.parent().unwrap_or(&dir))
        .map_err(|error| cannot_write(error.kind().into()))?;
    let verified = export(&mut file)?;
    file.as_file().sync_all().map_err(&cannot_write)?;
    file.persist(&args.to).map_err(|error| cannot_write(error.error))?;
    progress.finish_and_clear();

    let signed = verified.checkpoint.size.0;
    if verified.entries > signed {
        output::note(format!(
            "{} later entries are not signed yet, and are left out.",
            verified.entries - signed
        ));
    }
    let shown = json!({ "entries": signed, "path": args.to, "verifier_key": verified.signer, "content_withheld": args.no_content });
    context.format.print(&shown, |_| {
        output::line(format!("exported {signed} entries to {}", args.to.display()))
    })
}
