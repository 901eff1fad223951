//! `search`: the entries whose content has a text.

use deedlog_client::proto::{SearchHit, SearchRequest};

use crate::context::Context;
use crate::exit::Outcome;
use crate::output::{self, cell};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// It may be part of a word, in any case or Unicode form
    text: String,
    /// Hits in a page, at most 1000
    #[arg(long, default_value_t = 1000)]
    limit: u32,
    /// Go on from an earlier page
    #[arg(long)]
    cursor: Option<String>,
}

pub(crate) async fn run(Args { text, limit, cursor }: Args, context: &Context) -> Outcome {
    let request = SearchRequest { text, limit: Some(limit), cursor: cursor.unwrap_or_default() };
    context.format.print(&context.client()?.search(request).await?, |page| {
        if page.hits.is_empty() {
            output::note("No entry has that text.");
            return Ok(());
        }
        print_hits(&page.hits)?;
        if let Some(cursor) = &page.next_cursor {
            output::note(format!("There are more. For the next page: --cursor {cursor}"));
        }
        Ok(())
    })
}

pub(super) fn print_hits(hits: &[SearchHit]) -> Outcome {
    let line = |hit: &SearchHit| {
        let row = hit.row.as_ref();
        let tool = row.and_then(|row| {
            Some(format!("{}:{}", row.server_name.as_ref()?, row.tool_name.as_ref()?))
        });
        let id = hit.memory_id.as_ref().or(row.map(|row| &row.id)).or(hit.run_id.as_ref());
        [
            hit.seq.to_string(),
            output::short_time(&hit.timestamp),
            id.cloned().unwrap_or_default(),
            cell(tool.as_ref().unwrap_or(&hit.kind), 48),
            hit.place.clone(),
            cell(hit.snippet(), 200),
        ]
    };
    output::table(&["SEQ", "TIME", "ID", "WHAT", "PLACE", "SNIPPET"], hits.iter().map(line))
}
