//! `erase`.

use std::path::PathBuf;

use deedlog_client::Client;
use deedlog_client::proto::target::Of;
use deedlog_client::proto::{self, EraseRequest, EraseResponse};
use futures::TryStreamExt;

use super::new_file::NewFile;
use super::{run_name, search};
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

#[derive(clap::Args)]
#[group(multiple = false)]
pub(crate) struct Target {
    /// A memory with all its revisions and quotes, or an ingested source
    #[arg(long, value_name = "ID")]
    memory: Option<String>,
    /// A call's arguments, reason and result
    #[arg(long, value_name = "ID")]
    call: Option<String>,
    /// Every prompt, call and memory command of a run: its id, the start of that, or `last`
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    /// One entry
    #[arg(long, value_name = "N")]
    seq: Option<u64>,
}

impl Target {
    pub(super) async fn named(self, context: &Context) -> Outcome<Option<Of>> {
        if let Some(name) = self.run {
            return Ok(Some(Of::RunId(run_name::resolve(&context.client()?, name).await?)));
        }
        Ok(self.memory.map(Of::MemoryId).or(self.call.map(Of::CallId)).or(self.seq.map(Of::Seq)))
    }
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Every entry that has this name, address or number as whole words; may be repeated
    #[arg(long, value_name = "TEXT", conflicts_with = "Target", allow_hyphen_values = true)]
    matching: Vec<String>,
    /// With --matching: a part of a word matches too
    #[arg(long, requires = "matching")]
    substring: bool,
    #[command(flatten)]
    target: Target,
    /// Why, for the record
    #[arg(long, value_name = "TEXT", required_unless_present = "matching")]
    reason: Option<String>,
    /// Do it. Without this it only says what would go
    #[arg(long, requires = "reason")]
    yes: bool,
    /// Write a certificate of what was erased and kept, which `verify --certificate` checks
    #[arg(long, value_name = "FILE", requires = "reason")]
    certificate: Option<PathBuf>,
}

pub(crate) async fn run(args: Args, context: &Context) -> Outcome {
    let target = args.target.named(context).await?;
    if target.is_none() && args.matching.is_empty() {
        return Err(Exit::usage(
            "name what to erase: --matching, --memory, --call, --run or --seq",
        ));
    }
    let is_search = target.is_none();
    if let Some(path) = args.certificate.as_ref().filter(|path| path.is_file()) {
        return Err(Exit::usage(format!(
            "{} is there already, and a certificate cannot be made again. Name another file",
            path.display()
        )));
    }
    let file = args.certificate.as_deref().filter(|_| args.yes).map(NewFile::begin).transpose()?;
    let request = EraseRequest {
        target: target.map(|of| proto::Target { of: Some(of) }),
        matching: args.matching,
        substring: args.substring,
        reason: args.reason.clone().unwrap_or_default(),
        dry_run: !args.yes,
        certificate: file.is_some(),
    };
    let client = context.client()?;
    let mut erasure = if is_search {
        with_progress(&client, request).await?
    } else {
        client.erase(request).await?
    };

    if !args.yes {
        if is_search {
            context.format.print(&erasure, print_found)?;
        }
        let advice =
            format!("this would erase the content of {} entries, for good; add", erasure.erased);
        // Who gives a reason has meant to erase, and must not take this for done.
        if args.reason.is_some() {
            return Err(Exit::usage(format!("{advice} --yes to do it")));
        }
        output::note(format!("{advice} --reason and --yes to do it"));
        return Ok(());
    }
    if let Some((file, certificate)) = file.zip(erasure.certificate.take())
        && let Err(exit) = file.finish_with(&certificate)
    {
        output::line(certificate)?;
        return Err(exit);
    }
    context.format.print(&erasure, |erasure| {
        print_erased(erasure)?;
        args.certificate
            .iter()
            .try_for_each(|path| output::line(format!("The certificate is in {}.", path.display())))
    })?;
    if erasure.owed.is_empty() { Ok(()) } else { Err(Exit::FOUND_WRONG) }
}

async fn with_progress(client: &Client, request: EraseRequest) -> Outcome<EraseResponse> {
    let mut steps = client.erase_with_progress(request).await?;
    let mut stages = output::Stages::default();
    while let Some(step) = steps.try_next().await? {
        match step.result {
            Some(result) => return Ok(result),
            None => stages.show(&step.stage, step.done, step.total),
        }
    }
    Err(Exit::unreachable("the node ended before the erasure did. Run this again"))
}

fn print_found(erasure: &EraseResponse) -> Outcome {
    if erasure.examples.is_empty() {
        output::line("No entry's content has that.")?;
    } else {
        output::table(
            &["KIND", "ENTRIES"],
            erasure.by_kind.iter().map(|kind| [kind.name.clone(), kind.count.to_string()]),
        )?;
        output::line("\nThe newest of each kind:")?;
        search::print_hits(&erasure.examples)?;
    }
    print_files_and_kept(erasure)
}

fn print_erased(erasure: &EraseResponse) -> Outcome {
    output::line(format!("erased the content of {} entries", erasure.erased))?;
    erasure
        .by_kind
        .iter()
        .try_for_each(|kind| output::line(format!("  {} {}", kind.count, kind.name)))?;
    print_files_and_kept(erasure)?;
    erasure.sources.iter().try_for_each(|id| {
        output::line(format!(
            "The source {id} still holds its words. To erase that too: deedlog erase --memory {id}"
        ))
    })?;
    erasure.later.iter().try_for_each(|place| output::line(format!("Still in {place}.")))?;
    erasure.owed.iter().try_for_each(|place| {
        output::line(format!("Still owed, and tried again until it is done: {place}"))
    })
}

fn print_files_and_kept(erasure: &EraseResponse) -> Outcome {
    if erasure.files > 0 {
        output::line(format!("Stored copies of files with that text: {}", erasure.files))?;
    }
    erasure.kept.iter().try_for_each(|kept| match kept.seqs.first() {
        Some(first) => output::line(format!(
            "Kept: {} entries, from entry {first} on, since {}.",
            kept.entries, kept.why
        )),
        None => output::line(format!("Kept: {}.", kept.why)),
    })
}
