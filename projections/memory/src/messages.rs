//! Memories, revisions and provenance as messages, with such texts as the caller may have.

use deedlog_chain::{Entry, Seq};
use deedlog_command::Error;
use deedlog_events::memory::{
    AnsweredBy, MemoryEvent, MemoryType, Outcome, State, Status, Texts, source_id,
};
use deedlog_events::{Id, content_of, time};
use deedlog_proto as proto;
use deedlog_proto::{IngestResponse, MemoryDecision, MemoryItem, Provenance};
use deedlog_store::Detail;

use super::reader::MemoryReader;
use crate::states::has_expired;
use crate::view::{self, Revision};

/// An artifact's text can be long, and is shown whole only in its audit.
const ARTIFACT_CHARS: usize = 2000;

impl MemoryReader<'_> {
    /// Once a memory is forgotten no agent sees its text, at any revision. A person who reviews does.
    fn hides(&self, state: &State) -> Result<bool, Error> {
        let is_forgotten = |id| {
            Ok::<_, Error>(
                view::latest(self.rows, id)?
                    .is_some_and(|now| now.state.status == Status::Forgotten),
            )
        };
        let of_forgotten = state.corrects.as_ref().map_or(Ok(false), |(id, _)| is_forgotten(id))?;
        Ok(!(self.caller.is_person && self.caller.viewer.reviews())
            && (of_forgotten || is_forgotten(&state.id)?))
    }

    pub(crate) fn shown_texts(&self, state: &State, seq: Seq) -> Result<Option<Texts>, Error> {
        if self.hides(state)? { Ok(None) } else { self.texts(seq) }
    }

    pub(crate) fn whole_item(&self, revision: Revision) -> Result<MemoryItem, Error> {
        let texts = self.shown_texts(&revision.state, revision.state.text)?;
        let is_expired = has_expired(&revision);
        let mut item = item_facts(revision);
        (item.title, item.canonical_text) = texts.map(|texts| (texts.title, texts.text)).unzip();
        if is_expired {
            item.status = "expired".into();
        }
        Ok(item)
    }

    pub(crate) fn item(&self, revision: Revision) -> Result<MemoryItem, Error> {
        let is_artifact = revision.state.artifact.is_some();
        let mut item = self.whole_item(revision)?;
        if let Some(text) = item.canonical_text.as_mut().filter(|_| is_artifact) {
            *text = text.chars().take(ARTIFACT_CHARS).collect();
        }
        Ok(item)
    }

    /// The answer to the command that entry `seq` records.
    pub(crate) fn decision(&self, seq: Seq) -> Result<MemoryDecision, Error> {
        let (event, hash) = self.command_at(seq)?;
        let waiting_for =
            |outcome| event.waiting.clone().filter(|_| event.outcome == outcome).map(String::from);
        let memory = event.memory.as_ref().map(|id| self.as_left_by(seq, &event, id));
        let is_other = |state: &&State| {
            Some(&state.id) != event.memory.as_ref()
                && matches!(state.status, Status::Active | Status::Superseded | Status::Undone)
        };
        let others = event.changes.iter().filter(is_other).filter(|_| self.caller.is_person);
        Ok(MemoryDecision {
            also_changed: others.map(|state| self.affected(state)).collect::<Result<_, _>>()?,
            status: event.outcome.to_string(),
            reasons: reasons(&event),
            memory: memory.transpose()?.flatten(),
            confirmation_id: waiting_for(Outcome::ConfirmationRequired),
            proposal_id: waiting_for(Outcome::ReviewRequired),
            seq: seq.0,
            hash,
            warnings: Vec::new(),
        })
    }

    /// The answer to the ingest that entry `seq` records.
    pub(crate) fn ingest_response(&self, seq: Seq) -> Result<IngestResponse, Error> {
        let (event, hash) = self.command_at(seq)?;
        let mut drawn = Vec::new();
        for (id, _) in &event.handed {
            drawn.extend(self.as_left_by(seq, &event, id)?);
        }
        let (open_loops, candidates) = drawn.into_iter().partition(|item| item.kind == "open_loop");
        Ok(IngestResponse {
            status: event.outcome.to_string(),
            reasons: reasons(&event),
            source_id: event.memory.as_ref().map(source_id),
            artifact_id: event.memory.map(String::from),
            memory_id: event.handed.into_iter().next().map(|(id, _)| id.into()),
            candidates,
            open_loops,
            seq: seq.0,
            hash,
            warnings: Vec::new(),
        })
    }

    /// A command's event, and its entry's hash.
    fn command_at(&self, seq: Seq) -> Result<(MemoryEvent, String), Error> {
        let entry = self.ledger.get(seq, Detail::Facts)?;
        let event = MemoryEvent::of(&entry.record).ok_or_else(|| {
            Error::Taken("this idempotency_key stands for another kind of event".into())
        })?;
        Ok((event, entry.hash.to_string()))
    }

    /// A caller is shown what it has just written, even where it could not read that back.
    fn as_left_by(
        &self,
        seq: Seq,
        event: &MemoryEvent,
        id: &Id,
    ) -> Result<Option<MemoryItem>, Error> {
        let revision = match event.changes.iter().find(|state| state.id == *id) {
            Some(own) => {
                view::revision(self.rows, id, own.revision)?.filter(|revision| revision.seq == seq)
            }
            None => self.visible(id)?,
        };
        revision.map(|revision| self.item(revision)).transpose()
    }

    /// A revision, with the text before and after it.
    pub(crate) fn revision(&self, revision: Revision) -> Result<proto::Revision, Error> {
        let state = &revision.state;
        let text = |seq| Ok::<_, Error>(self.shown_texts(state, seq)?.map(|texts| texts.text));
        let earlier = view::revision(self.rows, &state.id, state.revision - 1)?;
        let entry = self.ledger.get(revision.seq, Detail::Content)?;
        let event = MemoryEvent::of(&entry.record);
        let first_changed = event.as_ref().and_then(|event| event.changes.first());
        // The reason of a change to another memory is that one's to show.
        let shows_reason =
            first_changed.is_some_and(|first| first.id == state.id) && !self.hides(state)?;
        let reason = content_of::<Texts>(&entry).map(|texts| texts.reason);
        let after = self.shown_texts(state, state.text)?;
        let (title, text_after) = after.map(|texts| (texts.title, texts.text)).unzip();
        Ok(proto::Revision {
            title,
            text_before: earlier.map(|earlier| text(earlier.state.text)).transpose()?.flatten(),
            text_after,
            reason: reason.filter(|reason| shows_reason && !reason.is_empty()),
            ..revision_facts(revision, event.and_then(|event| event.answered_by))
        })
    }

    /// Where a memory came from, as its first text says.
    pub(crate) fn provenance(&self, memory: &Revision) -> Result<Provenance, Error> {
        let state = &memory.state;
        let (seq, _) = memory.created;
        let texts = self.shown_texts(state, seq)?.unwrap_or_default();
        let source = state.source().map(|id| self.visible(id)).transpose()?.flatten();
        let source_texts = source.map(|source| self.shown_texts(&source.state, source.state.text));
        Ok(Provenance {
            memory_id: state.id.to_string(),
            seq: seq.0,
            source_type: state.source_type.to_string(),
            source_id: state.source().map(source_id),
            source_title: source_texts.transpose()?.flatten().map(|texts| texts.title),
            source_refs: texts.source_refs,
            author: self.ledger.get(seq, Detail::Facts)?.record.actor,
            quote: Some(texts.quote).filter(|quote| !quote.is_empty()),
        })
    }
}

/// A memory without its texts.
pub(crate) fn item_facts(revision: Revision) -> MemoryItem {
    let state = revision.state;
    let (_, created_us) = revision.created;
    let kind = match (&state.artifact, &state.corrects, state.memory_type) {
        (Some(_), ..) => "artifact",
        (_, Some(_), _) => "correction",
        (.., MemoryType::OpenLoop) => "open_loop",
        _ => "memory",
    };
    MemoryItem {
        source_id: state.source().map(source_id),
        id: state.id.into(),
        status: state.status.to_string(),
        revision: state.revision,
        memory_type: state.memory_type.to_string(),
        domain: state.scope.domain.to_string(),
        sensitivity: state.scope.sensitivity.to_string(),
        confidence: state.confidence,
        project: state.scope.project.map(String::from),
        user: state.scope.user.map(String::from),
        author: revision.author,
        created_at: time::format(created_us),
        updated_at: time::format(revision.time_us),
        seq: revision.seq.0,
        kind: kind.into(),
        corrects: state.corrects.map(|(id, _)| id.into()),
        contradicts: state.contradicts.into_iter().map(String::from).collect(),
        supersedes: state.supersedes.into_iter().map(String::from).collect(),
        superseded_by: state.superseded_by.map(String::from),
        ..MemoryItem::default()
    }
}

/// A revision without its texts.
pub(crate) fn revision_facts(
    revision: Revision,
    answered_by: Option<AnsweredBy>,
) -> proto::Revision {
    proto::Revision {
        memory_id: revision.state.id.into(),
        revision: revision.state.revision,
        operation: revision.state.operation.to_string(),
        status: revision.state.status.to_string(),
        actor: revision.actor,
        author: revision.author,
        timestamp: time::format(revision.time_us),
        seq: revision.seq.0,
        answered_by: answered_by.map(|by| by.to_string()),
        ..proto::Revision::default()
    }
}

pub(crate) fn event(Entry { record, hash, .. }: Entry) -> proto::MemoryEvent {
    proto::MemoryEvent {
        reasons: MemoryEvent::of(&record).as_ref().map(reasons).unwrap_or_default(),
        seq: record.seq.0,
        hash: hash.to_string(),
        kind: record.kind,
        actor: record.actor,
        timestamp: time::format(record.time_us),
    }
}

pub(crate) fn reasons(event: &MemoryEvent) -> Vec<String> {
    event.reasons.iter().map(ToString::to_string).collect()
}
