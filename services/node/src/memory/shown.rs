//! Memories, revisions and provenance with their texts, as far as the caller may have those.

use deedlog_chain::{Entry, Seq};
use deedlog_events::memory::{AnsweredBy, MemoryEvent, SourceType, State, Status, Texts};
use deedlog_events::{Id, content_of};
use deedlog_store::Detail;
use deedlog_views::memory::{self, Revision};

use super::desk::{Desk, has_expired};
use crate::Error;

/// An artifact's text can be long, and is shown whole only in its audit.
const ARTIFACT_CHARS: usize = 2000;

pub struct Item {
    pub revision: Revision,
    /// None where it was forgotten or erased.
    pub texts: Option<Texts>,
    pub expired: bool,
    pub score: Option<f32>,
}

/// What a command came to.
pub struct Answer {
    pub seq: Seq,
    pub event: MemoryEvent,
    pub memory: Option<Item>,
    /// The candidates of an ingest.
    pub drawn: Vec<Item>,
    pub warnings: Vec<String>,
}

/// A revision, with the text before and after it.
pub struct Step {
    pub revision: Revision,
    pub before: Option<String>,
    pub after: Option<String>,
    pub reason: Option<String>,
    pub answered_by: Option<AnsweredBy>,
}

pub struct Provenance {
    pub memory: Id,
    pub seq: Seq,
    pub source_type: SourceType,
    /// The artifact that it was drawn from, and that one's title.
    pub source: Option<(Id, Option<String>)>,
    pub source_refs: Vec<String>,
    pub quote: Option<String>,
}

impl Desk<'_> {
    /// Once a memory is forgotten no agent sees its text, at any revision. A person who reviews does.
    fn hides(&self, state: &State) -> Result<bool, Error> {
        let is_forgotten = |id| {
            Ok::<_, Error>(
                memory::latest(self.rows, id)?
                    .is_some_and(|now| now.state.status == Status::Forgotten),
            )
        };
        let of_forgotten = state.corrects.as_ref().map_or(Ok(false), |(id, _)| is_forgotten(id))?;
        Ok(!(self.asker.is_person && self.asker.viewer.reviews())
            && (of_forgotten || is_forgotten(&state.id)?))
    }

    fn shown_texts(&self, state: &State, seq: Seq) -> Result<Option<Texts>, Error> {
        if self.hides(state)? { Ok(None) } else { self.texts(seq) }
    }

    pub(super) fn whole_item(&self, revision: Revision) -> Result<Item, Error> {
        Ok(Item {
            texts: self.shown_texts(&revision.state, revision.state.text)?,
            expired: has_expired(&revision),
            revision,
            score: None,
        })
    }

    pub(super) fn item(&self, revision: Revision) -> Result<Item, Error> {
        let mut item = self.whole_item(revision)?;
        if let Some(texts) = item.texts.as_mut().filter(|_| item.revision.state.artifact.is_some())
        {
            texts.text = texts.text.chars().take(ARTIFACT_CHARS).collect();
        }
        Ok(item)
    }

    /// The answer that entry `seq` records.
    pub(super) fn answer(&self, seq: Seq) -> Result<Answer, Error> {
        let event = MemoryEvent::of(&self.ledger.get(seq, Detail::Facts)?.record);
        let event = event.ok_or_else(|| {
            Error::Taken("this idempotency_key stands for another kind of event".into())
        })?;
        let as_left = |id: &Id| -> Result<Option<Item>, Error> {
            let own = event.changes.iter().find(|state| state.id == *id);
            let revision = own.map_or_else(
                || self.visible(id),
                |state| Ok(memory::revision(self.rows, id, state.revision)?),
            )?;
            // A caller is shown what it has just written, even where it could not read that back.
            revision
                .filter(|revision| revision.seq == seq || own.is_none())
                .map(|revision| self.item(revision))
                .transpose()
        };
        let memory = event.memory.as_ref().map(as_left).transpose()?.flatten();
        let drawn = event
            .handed
            .iter()
            .filter_map(|(id, _)| as_left(id).transpose())
            .collect::<Result<_, _>>()?;
        Ok(Answer { seq, event, memory, drawn, warnings: Vec::new() })
    }

    pub(super) fn step(&self, revision: Revision) -> Result<Step, Error> {
        let state = &revision.state;
        let text = |seq| Ok::<_, Error>(self.shown_texts(state, seq)?.map(|texts| texts.text));
        let earlier = memory::revision(self.rows, &state.id, state.revision - 1)?;
        let entry: Entry = self.ledger.get(revision.seq, Detail::Content)?;
        let event = MemoryEvent::of(&entry.record);
        // The reason of a change to another memory is that one's to show.
        let is_own = event
            .as_ref()
            .is_some_and(|event| event.changes.first().is_some_and(|first| first.id == state.id))
            && !self.hides(state)?;
        Ok(Step {
            before: earlier.map(|earlier| text(earlier.state.text)).transpose()?.flatten(),
            after: text(state.text)?,
            reason: content_of::<Texts>(&entry)
                .map(|texts| texts.reason)
                .filter(|reason| is_own && !reason.is_empty()),
            answered_by: event.and_then(|event| event.answered_by),
            revision,
        })
    }

    /// Where a memory came from, as its first text says.
    pub(super) fn provenance(&self, memory: &Revision) -> Result<Provenance, Error> {
        let (state, seq) = (&memory.state, memory.created.0);
        let texts = self.shown_texts(state, seq)?.unwrap_or_default();
        let source = match state.drawn_from.as_ref().or(state.artifact.and(Some(&state.id))) {
            None => None,
            Some(id) => {
                let title = self
                    .visible(id)?
                    .map(|artifact| self.shown_texts(&artifact.state, artifact.state.text))
                    .transpose()?;
                Some((id.clone(), title.flatten().map(|texts| texts.title)))
            }
        };
        let quote = Some(texts.quote).filter(|quote| !quote.is_empty());
        Ok(Provenance {
            memory: state.id.clone(),
            seq,
            source_type: state.source_type,
            source,
            source_refs: texts.source_refs,
            quote,
        })
    }
}
