//! The entries that a memory, a call or a run is made of.

use std::collections::BTreeSet;

use deedlog_activity::view as activity;
use deedlog_activity::view::{Filter, Row, RowType, Status};
use deedlog_chain::Seq;
use deedlog_command::{Caller, Error};
use deedlog_engine::{Rows, ViewError};
use deedlog_events::call::IntentDecided;
use deedlog_events::hold::Target;
use deedlog_events::memory::{Command, MemoryEvent, MemoryType};
use deedlog_events::origin::Source;
use deedlog_events::{Facts, Id, call, memory as events};
use deedlog_memory::view as memory;
use deedlog_store::{Detail, Reader};
use deedlog_undo::compensations;

use super::Erasure;

#[derive(Default)]
pub(super) struct Selection {
    pub(super) seqs: BTreeSet<Seq>,
    /// A call among them whose outcome is still to come.
    pub(super) running: Option<String>,
    /// The decisions of calls that were given up. An erasure names them even where they have no
    /// content, so that an outcome which comes after all is not kept.
    pub(super) awaiting_outcome: Vec<Seq>,
    /// The artifacts that a memory among them was drawn from, with their texts' entries.
    pub(super) sources: Vec<(Id, Seq)>,
}

impl Erasure {
    /// A hold on a run's id covers every team's run of that id. An erasure must name one.
    pub(super) async fn one_run_of(&self, target: Target) -> Result<Target, Error> {
        let Target::Run(name) = &target else { return Ok(target) };
        match self.runs.find(&Caller::owner(), name).await {
            Ok(run) => Ok(Target::Run(run.key.into())),
            Err(Error::NotFound(_)) => Ok(target),
            Err(error) => Err(error),
        }
    }

    pub(super) async fn select(&self, target: &Target) -> Result<Selection, Error> {
        let ledger = self.ledger.reader().clone();
        Ok(match target.clone() {
            Target::All => {
                return Err(Error::Invalid("name a memory, a call, a run or a seq".into()));
            }
            Target::Seq(seq) => Selection {
                seqs: ledger.get(seq, Detail::Facts).map(|_| [seq].into())?,
                ..Selection::default()
            },
            Target::Memory(id) => {
                self.memory.view().query(move |rows| of_memory(rows, &ledger, &id)).await?
            }
            Target::Call(id) => {
                self.activity
                    .view()
                    .query(move |rows| {
                        let Some(call) = activity::get(rows, id.as_str())? else {
                            return Ok(Selection::default());
                        };
                        let copies = compensations(rows, &call)?;
                        of_rows(&ledger, [call].into_iter().chain(copies).map(Ok))
                    })
                    .await?
            }
            Target::Run(name) => {
                let filter = Filter::of_run(name.clone());
                let of_calls = self.activity.view().query(move |rows| {
                    of_rows(&ledger, activity::Selection::with_hidden(rows, &filter)?.rows())
                });
                let mut selection = of_calls.await?;
                selection.seqs.extend(self.runs.own_entries(name).await?);
                selection
            }
        })
    }
}

/// Every revision, with its quotes and reasons, and every correction that was offered.
fn of_memory(rows: &Rows<'_>, ledger: &Reader, id: &Id) -> Result<Selection, ViewError> {
    let id = &events::artifact_of(id);
    let Some(latest) = memory::latest(rows, id)? else { return Ok(Selection::default()) };
    let texts = memory::revisions(rows, id)?.into_iter().map(|revision| revision.state.text);
    let summary = match summary_of(rows, ledger, &latest)? {
        Some(summary) => of_memory(rows, ledger, &summary)?.seqs,
        None => BTreeSet::new(),
    };
    let source = latest
        .state
        .drawn_from
        .map(|artifact| memory::latest(rows, &artifact))
        .transpose()?
        .flatten();
    Ok(Selection {
        seqs: ledger
            .stream(&events::stream(id), Seq(1), usize::MAX)?
            .into_iter()
            .chain(texts)
            .chain(summary)
            .collect(),
        running: None,
        awaiting_outcome: Vec::new(),
        sources: source
            .map(|artifact| (artifact.state.id, artifact.state.text))
            .into_iter()
            .collect(),
    })
}

/// The memory that was proposed as an ingested source's summary, which is a copy of its start.
fn summary_of(
    rows: &Rows<'_>,
    ledger: &Reader,
    source: &memory::Revision,
) -> Result<Option<Id>, ViewError> {
    if source.state.artifact.is_none() {
        return Ok(None);
    }
    let ingest = MemoryEvent::of(&ledger.get(source.created.0, Detail::Facts)?.record);
    let Some((first, _)) = ingest.and_then(|ingest| ingest.handed.into_iter().next()) else {
        return Ok(None);
    };
    let drawn = memory::latest(rows, &first)?;
    Ok(drawn.filter(|drawn| drawn.state.memory_type == MemoryType::ArtifactSummary).map(|_| first))
}

/// The entries in which hooks recorded a call before its gateway did. One that was held came twice.
fn hooks_copies(ledger: &Reader, row: &Row) -> Result<Vec<Seq>, ViewError> {
    let mut copies = Vec::new();
    for seq in ledger.stream(&call::stream(&row.id), row.seq, usize::MAX)? {
        let decided = IntentDecided::of(&ledger.get(seq, Detail::Facts)?.record);
        if let Some(id) = decided.and_then(|decided| decided.origin?.hook_call) {
            copies.extend(ledger.stream(&call::stream(id.as_str()), Seq(1), usize::MAX)?);
        }
    }
    Ok(copies)
}

fn of_rows(
    ledger: &Reader,
    rows: impl IntoIterator<Item = Result<Row, ViewError>>,
) -> Result<Selection, ViewError> {
    let mut selection = Selection::default();
    for row in rows {
        let row = row?;
        selection.seqs.insert(row.seq);
        if row.row_type != RowType::Memory {
            selection.seqs.extend(ledger.stream(&call::stream(&row.id), row.seq, usize::MAX)?);
        } else if let Some(event) = MemoryEvent::of(&ledger.get(row.seq, Detail::Facts)?.record)
            && event.command == Command::IngestAgentOutput
            && !event.changes.is_empty()
        {
            // Its candidates follow it in the same batch.
            selection.seqs.extend((row.seq.0..=row.seq.0 + event.handed.len() as u64).map(Seq));
        }
        if row.source == Some(Source::Gateway) {
            selection.seqs.extend(hooks_copies(ledger, &row)?);
        }
        if row.status == Status::Unknown && row.awaits_outcome() {
            selection.awaiting_outcome.push(row.seq);
        }
        selection.running = selection.running.or((row.status == Status::Running).then_some(row.id));
    }
    Ok(selection)
}
