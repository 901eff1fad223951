//! A run's prompts, which number its turns.

use std::ops::Range;

use deedlog_chain::Seq;
use deedlog_command::Error;
use deedlog_events::run::{RunKey, RunName};
use deedlog_events::session::{PromptContent, StartContent};
use deedlog_events::{content_of, time};
use deedlog_proto::{ActivityRow, Turn};
use deedlog_store::{Detail, ReadError, Reader};

use crate::Runs;
use crate::view::{self, Prompt, Run};
use crate::visibility::Visibility;

const PROMPT_BYTES: usize = 4096;
const MAX_TURNS: usize = 1000;

/// Where a page of a timeline lies in its run.
pub(crate) struct PageEnds {
    pub(crate) is_newest: bool,
    pub(crate) is_oldest: bool,
}

impl Runs {
    /// From its prompt until the next.
    pub(crate) async fn times_of_turn(
        &self,
        run: &RunKey,
        number: u32,
    ) -> Result<Range<i64>, Error> {
        let of = run.clone();
        let prompts = self.view.query(move |rows| view::prompts(rows, &of)).await?;
        let time_of = |number: usize| Some(prompts.get(number.checked_sub(1)?)?.time_us);
        let start = time_of(number as usize).ok_or_else(|| {
            Error::NotFound(format!(
                "the run {} has no turn {number}; it has {}, counted from 1",
                run.id,
                prompts.len()
            ))
        })?;
        Ok(start..time_of(number as usize + 1).unwrap_or(i64::MAX))
    }

    /// The entries that hold the folders and the prompts of the runs of this name.
    pub async fn own_entries(&self, name: RunName) -> Result<Vec<Seq>, Error> {
        let entries = self.view.query(move |rows| {
            let mut seqs = Vec::new();
            for run in view::with_id(rows, &name.id)? {
                if name.team.as_ref().is_none_or(|team| *team == run.key.team) {
                    seqs.extend(view::prompts(rows, &run.key)?.iter().map(|prompt| prompt.seq));
                    seqs.extend(run.start_seqs);
                }
            }
            Ok(seqs)
        });
        Ok(entries.await?)
    }
}

/// Gives each row of a page, which is newest first, its turn. Returns the places of the prompts that the page reaches into.
pub(crate) fn number(prompts: &[Prompt], page: &mut [ActivityRow], ends: PageEnds) -> Range<usize> {
    for row in page.iter_mut().filter(|_| !prompts.is_empty()) {
        let time_us = time::parse(&row.timestamp).unwrap_or_default();
        row.turn = Some(prompts.partition_point(|prompt| prompt.time_us <= time_us) as u32);
    }
    let turn_of = |row: Option<&ActivityRow>| Some(row?.turn? as usize);
    let last = turn_of(page.first()).filter(|_| !ends.is_newest).unwrap_or(prompts.len());
    let first = turn_of(page.last()).filter(|_| !ends.is_oldest).unwrap_or(0);
    first.saturating_sub(1).max(last.saturating_sub(MAX_TURNS))..last
}

/// The places of the prompts from turn `first` on, as many as one answer holds.
pub(crate) fn starting_at(first: u32, prompts: &[Prompt]) -> Range<usize> {
    let skipped = first.saturating_sub(1) as usize;
    skipped..prompts.len().min(skipped + MAX_TURNS)
}

pub(crate) fn show(
    ledger: &Reader,
    visibility: &Visibility,
    prompts: &[Prompt],
    places: Range<usize>,
) -> Result<Vec<Turn>, ReadError> {
    let mut turns = Vec::new();
    for (prompt, number) in prompts[..places.end].iter().zip(1..).skip(places.start) {
        turns.push(Turn {
            number,
            started_at: time::format(prompt.time_us),
            prompt: prompt_text(ledger, visibility, prompt)?,
            seq: prompt.seq.0,
        });
    }
    Ok(turns)
}

/// Its start, where the caller may read it.
pub(crate) fn prompt_text(
    ledger: &Reader,
    visibility: &Visibility,
    prompt: &Prompt,
) -> Result<Option<String>, ReadError> {
    let entry = ledger.get(prompt.seq, Detail::Content)?;
    let content = content_of(&entry).filter(|_| visibility.reads(&entry.record.actor));
    Ok(content.map(|PromptContent { prompt }| {
        prompt[..prompt.floor_char_boundary(PROMPT_BYTES)].to_owned()
    }))
}

/// Where a coding agent's run began, if the caller may read that.
pub(crate) fn start_of(
    ledger: &Reader,
    visibility: &Visibility,
    run: &Run,
) -> Result<Option<StartContent>, ReadError> {
    let Some(&seq) = run.start_seqs.first() else { return Ok(None) };
    let entry = ledger.get(seq, Detail::Content)?;
    Ok(content_of(&entry).filter(|_| visibility.reads(&entry.record.actor)))
}
