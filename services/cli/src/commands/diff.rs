//! `diff`: what a run did to files.

use std::io::{self, IsTerminal, Write};

use deedlog_events::spell_out;
use deedlog_files::diff::{FileDiff, unseen};
use deedlog_files::undo::Request;
use deedlog_gateway::Gateway;
use serde_json::json;

use super::selector::{Selector, caught_up_store};
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::{self, Format};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    selector: Selector,
    /// Only count each file's added and removed lines
    #[arg(long)]
    stat: bool,
}

pub(super) async fn run(args: Args, context: &Context) -> Outcome {
    let node = context.client()?;
    let (request, within) = args.selector.resolve(&node).await?;
    let machine = caught_up_store(&node, context, &request).await?;
    let plan = node.plan_undo(request).await?;

    let diff = match &machine {
        Some(machine) => Some(machine.diff(Request { within, ..Request::of(&plan) }).await?),
        None => None,
    };
    let unseen = unseen(&plan, diff.as_ref());
    unseen.iter().for_each(|what| output::note(format!("not shown: {what}")));
    let mut is_whole = unseen.is_empty();

    let gateway = Gateway::new(context.config()?, node, context.local.dir.path());
    let is_patch = context.format == Format::Table && !args.stat && !io::stdout().is_terminal();
    let mut count = 0;
    let files =
        diff.iter().flat_map(|diff| diff.files(gateway.masker(), is_patch)).inspect(|file| {
            count += 1;
            is_whole &= !file.is_lost;
            if file.has_others_edit {
                output::note(format!(
                    "{} is shown with an edit that another made between two calls",
                    spell_out(&file.path, &[])
                ));
            }
        });
    match context.format {
        Format::Json => {
            output::json(&json!({ "run_id": plan.run_id, "files": files.collect::<Vec<_>>() }))?
        }
        Format::Table if args.stat => stat(files)?,
        Format::Table => { files }.try_for_each(|file| print(&file, is_patch))?,
    }
    if count == 0 && is_whole {
        output::note("No file was changed.");
    }
    if is_whole { Ok(()) } else { Err(Exit::FOUND_WRONG) }
}

/// A patch has the files' very bytes. On a terminal, they are spelled out where they could steer it.
fn print(file: &FileDiff, is_patch: bool) -> Outcome {
    if let Some(why) = file.left_out.as_ref().filter(|_| is_patch || file.patch.is_empty()) {
        output::note(format!("left out: {}: {why}", spell_out(&file.path, &[])));
        return Ok(());
    } else if is_patch {
        return Ok(io::stdout().write_all(&file.patch)?);
    }
    let has_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let mut out = io::stdout().lock();
    let mut is_in_header = true;
    for line in String::from_utf8_lossy(&file.patch).lines() {
        is_in_header = line.starts_with("diff ") || is_in_header && !line.starts_with("@@");
        let colour = match line.bytes().next() {
            _ if is_in_header => "1",
            Some(b'@') => "36",
            Some(b'+') => "32",
            Some(b'-') => "31",
            _ => "",
        };
        let line = spell_out(line, &['\t']);
        match has_colour && !colour.is_empty() {
            true => writeln!(out, "\x1b[{colour}m{line}\x1b[0m")?,
            false => writeln!(out, "{line}")?,
        }
    }
    Ok(())
}

fn stat(files: impl Iterator<Item = FileDiff>) -> Outcome {
    let mut rows = Vec::new();
    let mut added = 0;
    let mut removed = 0;
    for file in files {
        added += file.added;
        removed += file.removed;
        let lines = match file.left_out {
            Some(why) if file.patch.is_empty() => format!("left out: {why}"),
            _ if file.is_binary => "binary".into(),
            _ => format!("+{} -{}", file.added, file.removed),
        };
        let path = file.old_path.map(|old| format!("{old} => ")).unwrap_or_default() + &file.path;
        rows.push([path, file.change.to_string(), lines]);
    }
    let count = rows.len();
    if count == 0 {
        return Ok(());
    }
    output::table(&[], rows)?;
    output::line(format!(
        "{count} {} changed, +{added} -{removed}",
        if count == 1 { "file" } else { "files" }
    ))
}
