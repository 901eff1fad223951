//! Where memories came from, which runs were handed them, and what those runs did afterwards.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use deedlog_activity::view::{Row, RowType};
use deedlog_chain::Seq;
use deedlog_command::{Caller, Error, given, require};
use deedlog_engine::{Rows, ViewError};
use deedlog_events::call::Class;
use deedlog_events::memory::{MemoryEvent, Texts};
use deedlog_events::run::{RunKey, RunName};
use deedlog_events::{Id, content_of, memory as events, time};
use deedlog_memory::view as memory;
use deedlog_memory::view::Revision;
use deedlog_policy::access::Action;
use deedlog_proto::{Deed, HandedRun, MemoryOrigin, TraceRequest, TraceResponse};
use deedlog_store::{Detail, ReadError, Reader};

use super::memory_steps::memory_events;
use crate::Runs;
use crate::rows::rows_of;
use crate::view::{self, Delivery};
use crate::visibility::Visibility;

const MAX_MEMORIES: usize = 1000;
const MAX_RUNS: usize = 200;
const MAX_DEEDS: usize = 100;

enum Subject {
    Memory(Id),
    /// An ingested source's id, or a text among memories' `source_refs`.
    Source(String),
    /// The memories that a run wrote.
    Run(RunName),
}

impl Subject {
    fn of(request: &TraceRequest) -> Result<Self, Error> {
        match [&request.memory_id, &request.source, &request.run_id].map(|text| given(text)) {
            [Some(id), None, None] => Error::parse("memory_id", id).map(Self::Memory),
            [None, Some(source), None] => Ok(Self::Source(source.to_owned())),
            [None, None, Some(id)] => Error::parse("run_id", id).map(Self::Run),
            _ => Err(Error::Invalid("give one of memory_id, source and run_id".into())),
        }
    }
}

/// A run that was handed traced memories.
struct Recipient {
    first: Delivery,
    memories: Vec<Id>,
}

/// The traced memories, each with the first of its revisions that counts.
type Traced = BTreeMap<Id, u32>;

impl Runs {
    pub async fn trace(
        self: &Arc<Self>,
        caller: &Caller,
        request: TraceRequest,
    ) -> Result<TraceResponse, Error> {
        let subject = Subject::of(&request)?;
        require(caller, Action::ReadFacts)?;
        let reads_content = Visibility::of(caller)?.reads_content;
        let traced = Arc::new(self.traced(caller, subject, reads_content).await?);
        let ledger = self.ledger.reader().clone();
        let ids = Arc::clone(&traced);
        let memories = self.memory.view().query(move |rows| {
            // Past its prefix, an id sorts by time.
            let mut newest: Vec<&Id> = ids.keys().collect();
            newest.sort_by_key(|id| Reverse(id.as_str().split_once('_').map(|(_, time)| time)));
            let origins =
                newest.into_iter().skip(request.memories_offset as usize).take(MAX_MEMORIES);
            origins.filter_map(|id| origin(rows, &ledger, id, reads_content).transpose()).collect()
        });
        let memories = memories.await?;
        let total_memories = traced.len() as u64;
        let recipients = self.view.query(move |rows| recipients(rows, &traced)).await?;
        let total_runs = recipients.len() as u64;
        let mut runs = Vec::new();
        for recipient in recipients.into_iter().skip(request.runs_offset as usize).take(MAX_RUNS) {
            runs.push(self.with_what_followed(recipient).await?);
        }
        Ok(TraceResponse { memories, total_memories, runs, total_runs })
    }

    async fn traced(
        self: &Arc<Self>,
        caller: &Caller,
        subject: Subject,
        reads_content: bool,
    ) -> Result<Traced, Error> {
        let ledger = self.ledger.reader().clone();
        let (wanted, missing) = match subject {
            Subject::Run(name) => {
                let run = self.find(caller, &name).await?.key;
                let query = move |rows: &Rows<'_>| written_by(rows, &ledger, &run);
                return Ok(self.activity.view().query(query).await?);
            }
            Subject::Memory(id) => (id.to_string(), format!("no memory has the id {id}")),
            Subject::Source(source) => (source, "no memory comes from that source".into()),
        };
        let traced = self.memory.view().query(move |rows| {
            let id = wanted.parse().ok().map(|id| events::artifact_of(&id));
            match id.map(|id| memory::latest(rows, &id)).transpose()?.flatten() {
                Some(known) => with_drawn(&ledger, &known),
                None if reads_content => citing(rows, &ledger, &wanted),
                None => Ok(Traced::new()),
            }
        });
        Some(traced.await?).filter(|traced| !traced.is_empty()).ok_or(Error::NotFound(missing))
    }

    async fn with_what_followed(
        &self,
        Recipient { first, memories }: Recipient,
    ) -> Result<HandedRun, Error> {
        let mut run = HandedRun {
            run_id: first.run.as_ref().map(|run| run.id.to_string()),
            agent: first.agent,
            seq: first.seq.0,
            handed_at: time::format(first.time_us),
            memory_ids: memories.into_iter().map(String::from).collect(),
            ..HandedRun::default()
        };
        let Some(id) = first.run else { return Ok(run) };
        let ledger = self.ledger.reader().clone();
        let handed_at = first.seq;
        let is_deed = move |row: &Row| match row.row_type {
            _ if row.seq <= handed_at || row.undoes.is_some() => false,
            RowType::ToolCall => true,
            RowType::Memory => row.class != Some(Class::Read),
            RowType::InternalToolCall => false,
        };
        let after = self.activity.view().query(move |rows| {
            let after = rows_of(rows, &id, is_deed)?;
            let total = after.len() as u64;
            let deeds = after.into_iter().take(MAX_DEEDS).map(|row| deed_with_memory(&ledger, row));
            Ok((deeds.collect::<Result<_, _>>()?, total))
        });
        (run.after, run.total_after) = after.await?;
        Ok(run)
    }
}

/// A memory, or an ingested source with the memories that were drawn from it.
fn with_drawn(ledger: &Reader, known: &Revision) -> Result<Traced, ViewError> {
    let mut traced = Traced::from([(known.state.id.clone(), 1)]);
    if known.state.artifact.is_some() {
        let ingest = MemoryEvent::of(&ledger.get(known.created.0, Detail::Facts)?.record);
        traced.extend(ingest.into_iter().flat_map(|ingest| ingest.handed));
    }
    Ok(traced)
}

/// No view holds text, so this reads every memory.
fn citing(rows: &Rows<'_>, ledger: &Reader, source: &str) -> Result<Traced, ViewError> {
    let mut traced = Traced::new();
    memory::newest(rows, Seq(u64::MAX), |memory| {
        let texts: Option<Texts> = content_of(&ledger.get(memory.created.0, Detail::Content)?);
        if texts.is_some_and(|texts| texts.source_refs.iter().any(|cited| cited == source)) {
            traced.insert(memory.state.id, 1);
        }
        Ok(true)
    })?;
    Ok(traced)
}

fn written_by(rows: &Rows<'_>, ledger: &Reader, run: &RunKey) -> Result<Traced, ViewError> {
    let is_change = |row: &Row| {
        row.row_type == RowType::Memory && row.class != Some(Class::Read) && row.undoes.is_none()
    };
    let mut traced = Traced::new();
    for row in rows_of(rows, run, is_change)? {
        for (_, _, event) in memory_events(ledger, row.seq)? {
            let own = &event.changes[0];
            let waits_for = own.corrects.clone().map(|(memory, revision)| (memory, revision + 1));
            let (id, revision) = waits_for.unwrap_or((own.id.clone(), own.revision));
            traced.entry(id).or_insert(revision);
        }
    }
    Ok(traced)
}

fn origin(
    rows: &Rows<'_>,
    ledger: &Reader,
    id: &Id,
    reads_content: bool,
) -> Result<Option<MemoryOrigin>, ViewError> {
    let revisions = memory::revisions(rows, id)?;
    let mut texts: Vec<Seq> = revisions.iter().map(|revision| revision.state.text).collect();
    let Some(latest) = revisions.into_iter().next_back() else { return Ok(None) };
    texts.sort_unstable();
    texts.dedup();
    // A candidate has no row of its own: the ingest wrote it.
    if let Some(source) = &latest.state.drawn_from {
        texts[0] = memory::latest(rows, source)?.map_or(texts[0], |source| source.created.0);
    }
    let mut written = Vec::new();
    for seq in texts {
        let row = Row::after(None, &ledger.get(seq, Detail::Facts)?.into());
        written.extend(row.map(|row| deed(row, Some(id.clone()))));
    }
    let first = reads_content.then(|| ledger.get(latest.created.0, Detail::Content)).transpose()?;
    let texts: Texts = first.as_ref().and_then(content_of).unwrap_or_default();
    Ok(Some(MemoryOrigin {
        memory_id: id.to_string(),
        title: given(&texts.title).map(str::to_owned),
        status: latest.state.status.to_string(),
        source_type: latest.state.source_type.to_string(),
        source_id: latest.state.source().map(events::source_id),
        source_refs: texts.source_refs,
        quote: given(&texts.quote).map(str::to_owned),
        written,
    }))
}

/// The runs that were handed a traced revision, the latest first.
fn recipients(rows: &Rows<'_>, traced: &Traced) -> Result<Vec<Recipient>, ViewError> {
    let mut by_run: BTreeMap<Result<RunKey, String>, Recipient> = BTreeMap::new();
    for (memory, from) in traced {
        for delivery in
            view::deliveries(rows, memory)?.into_iter().filter(|to| to.revision >= *from)
        {
            let whom = delivery.run.clone().ok_or_else(|| delivery.agent.clone());
            let run = by_run
                .entry(whom)
                .or_insert_with(|| Recipient { first: delivery.clone(), memories: Vec::new() });
            if delivery.seq < run.first.seq {
                run.first = delivery;
            }
            if run.memories.last() != Some(memory) {
                run.memories.push(memory.clone());
            }
        }
    }
    let mut runs: Vec<Recipient> = by_run.into_values().collect();
    runs.sort_by_key(|run| Reverse(run.first.seq));
    Ok(runs)
}

fn deed_with_memory(ledger: &Reader, row: Row) -> Result<Deed, ReadError> {
    let memory = match row.row_type {
        RowType::Memory => MemoryEvent::of(&ledger.get(row.seq, Detail::Facts)?.record),
        _ => None,
    };
    Ok(deed(row, memory.and_then(|event| event.memory)))
}

fn deed(row: Row, memory: Option<Id>) -> Deed {
    Deed {
        r#type: row.type_name().to_owned(),
        id: row.id,
        seq: row.seq.0,
        timestamp: time::format(row.occurred_us),
        agent: row.agent,
        run_id: row.run_id,
        server_name: row.server,
        tool_name: row.tool,
        class: row.class.map(|class| class.to_string()),
        status: row.status.to_string(),
        memory_id: memory.map(String::from),
    }
}
