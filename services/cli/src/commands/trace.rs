//! `trace`: where memories came from, and what followed them.

use deedlog_client::proto::*;

use super::run_name;
use crate::context::Context;
use crate::exit::Outcome;
use crate::output::{self, cell, short_time};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    traced: Traced,
    /// How many of the memories to pass over
    #[arg(long, default_value_t = 0, value_name = "N")]
    memories_offset: u32,
    /// How many of the runs to pass over
    #[arg(long, default_value_t = 0, value_name = "N")]
    runs_offset: u32,
}

#[derive(clap::Args)]
#[group(id = "traced", required = true, multiple = false)]
struct Traced {
    #[arg(long, value_name = "ID")]
    memory: Option<String>,
    /// An ingested source's id, or a text that memories name among their source_refs
    #[arg(long)]
    source: Option<String>,
    /// Trace the memories that this run wrote
    #[arg(long, value_name = "ID")]
    run: Option<String>,
}

pub(crate) async fn run(args: Args, context: &Context) -> Outcome {
    let node = context.client()?;
    let request = TraceRequest {
        memory_id: args.traced.memory.unwrap_or_default(),
        source: args.traced.source.unwrap_or_default(),
        run_id: run_name::resolve_option(&node, args.traced.run).await?,
        memories_offset: args.memories_offset,
        runs_offset: args.runs_offset,
    };
    context.format.print(&node.trace(request).await?, |trace| {
        if trace.total_memories == 0 {
            return output::line("This run wrote no memory.");
        }
        trace.memories.iter().try_for_each(show_origin)?;
        let shown = args.memories_offset as usize + trace.memories.len();
        note_rest(
            trace.total_memories,
            shown,
            &format!("older memories: add --memories-offset {shown}"),
        );
        if trace.total_runs == 0 {
            return output::line("No run was handed any of this in a context pack.");
        }
        trace.runs.iter().try_for_each(show_run)?;
        let shown = args.runs_offset as usize + trace.runs.len();
        note_rest(trace.total_runs, shown, &format!("earlier runs: add --runs-offset {shown}"));
        output::note("This is what came after. It does not show what was caused.");
        Ok(())
    })
}

fn show_origin(memory: &MemoryOrigin) -> Outcome {
    let written = memory.written.iter().map(|deed| {
        let run = deed.run_id.as_ref().map(|run| format!(" in run {run}")).unwrap_or_default();
        let time = short_time(&deed.timestamp);
        let tool = deed.tool_name();
        ("written", format!("{time} by {}{run}, with {tool}", deed.agent))
    });
    let sources = memory.source_id.iter().chain(&memory.source_refs);
    let fields = [
        ("memory", format!("{} ({})", memory.memory_id, memory.status)),
        ("title", memory.title().to_owned()),
        ("source type", memory.source_type.clone()),
        ("quote", cell(memory.quote(), 200)),
    ];
    let sources = sources.map(|source| ("source", source.clone()));
    output::fields(fields.into_iter().chain(sources).chain(written))?;
    output::line("")
}

fn show_run(run: &HandedRun) -> Outcome {
    let agent = cell(&run.agent, 128);
    let time = short_time(&run.handed_at);
    let handed = format!("was handed {} at {time}", run.memory_ids.join(", "));
    let Some(id) = &run.run_id else {
        return output::line(format!("{agent}, in no run, {handed}.\n"));
    };
    if run.after.is_empty() {
        return output::line(format!("Run {id} of {agent} {handed}, and did nothing after.\n"));
    }
    output::line(format!("Run {id} of {agent} {handed}. After that:"))?;
    let rows = run.after.iter().map(|deed| {
        [
            deed.id.clone(),
            short_time(&deed.timestamp),
            format!("{}:{}", deed.server_name(), deed.tool_name()),
            deed.class().to_owned(),
            deed.status.clone(),
            deed.memory_id().to_owned(),
        ]
    });
    output::table(&["ID", "TIME", "TOOL", "CLASS", "STATUS", "MEMORY"], rows)?;
    note_rest(run.total_after, run.after.len(), "later steps, which `deedlog runs show` has");
    output::line("")
}

fn note_rest(total: u64, shown: usize, what: &str) {
    if total > shown as u64 {
        output::note(format!("There are {} {what}.", total - shown as u64));
    }
}
