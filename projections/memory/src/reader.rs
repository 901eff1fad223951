//! What a command decides against: the view, the index and the texts, as one caller may see them.

use deedlog_chain::Seq;
use deedlog_command::Error;
use deedlog_engine::{Rows, ViewError};
use deedlog_events::identity::Profile;
use deedlog_events::memory::{Command, MemoryEvent, MemoryScope, Reason, State, Status, Texts};
use deedlog_events::{Id, content_of};
use deedlog_policy::memory::Statements;
use deedlog_policy::memory::plain;
use deedlog_store::{Detail, Reader};

use super::caller::MemoryCaller;
use super::index::{self, Index, Keys};
use crate::view::{self, AsOf, Revision};

/// The most memories that one supersedes, so that an event's facts stay within their limit.
pub(crate) const MAX_SUPERSEDED: usize = 12;
/// How many of the newest memories on a topic are compared with a text.
const COMPARED: usize = 64;

pub(crate) struct MemoryReader<'a> {
    pub(crate) rows: &'a Rows<'a>,
    pub(crate) ledger: &'a Reader,
    pub(crate) index: &'a Index,
    pub(crate) caller: &'a MemoryCaller,
}

impl MemoryReader<'_> {
    /// What was written after it had not stood at that point.
    pub(crate) fn last_entry(&self, as_of: Option<view::AsOf>) -> Result<Seq, Error> {
        Ok(match as_of {
            None => self.ledger.head(),
            Some(view::AsOf::Seq(seq)) => seq.min(self.ledger.head()),
            Some(view::AsOf::TimeUs(time_us)) => {
                self.ledger.last_before(time_us.saturating_add(1))?
            }
        })
    }

    /// A memory that the caller may not see looks like one that is not there.
    pub(crate) fn find(&self, id: &Id) -> Result<Revision, Error> {
        self.visible(id)?.ok_or_else(|| Error::NotFound(format!("no memory has the id {id}")))
    }

    pub(crate) fn visible(&self, id: &Id) -> Result<Option<Revision>, Error> {
        match view::latest(self.rows, id)? {
            Some(memory) if self.shows(&memory.state)? => Ok(Some(memory)),
            _ => Ok(None),
        }
    }

    /// The visibility rule, and beside it: what was never accepted is for its author and for
    /// reviewers, though any agent that may write can pass on the user's confirmation.
    pub(crate) fn shows(&self, state: &State) -> Result<bool, ViewError> {
        let viewer = &self.caller.viewer;
        let is_involved = viewer.reviews()
            || state.scope.author == viewer.principal && viewer.profile > Profile::ReadOnlyAgent
            || state.status == Status::PendingConfirmation
                && viewer.profile > Profile::MemoryProposalAgent;
        let was_active = || {
            Ok::<_, ViewError>(
                view::revisions(self.rows, &state.id)?
                    .iter()
                    .any(|revision| revision.state.status == Status::Active),
            )
        };
        Ok(viewer.sees(&state.scope)
            && (is_involved || state.status == Status::Active || was_active()?))
    }

    /// Gives `first` back, unless that command was about another memory or another text.
    pub(crate) fn check_repeat(
        &self,
        first: Seq,
        about: Option<&Id>,
        text: &str,
    ) -> Result<Seq, Error> {
        let event = MemoryEvent::of(&self.ledger.get(first, Detail::Facts)?.record);
        if let Some((event, id)) = event.as_ref().zip(about) {
            let is_changed = event.changes.iter().any(|state| state.id == *id);
            // A rejected answer to a correction names only the memory that it would correct.
            let corrects = self.visible(id)?.and_then(|it| it.state.corrects).map(|(id, _)| id);
            if !is_changed && event.memory.as_ref() != Some(id) && event.memory != corrects {
                return Err(Error::Taken(
                    "this idempotency_key was used for another memory".into(),
                ));
            }
        }
        // A duplicate stored no text of its own.
        let known = event
            .filter(|event| {
                matches!(event.command, Command::CommitMemory | Command::IngestAgentOutput)
            })
            .filter(|event| event.reasons.contains(&Reason::DuplicateOfExistingMemory))
            .and_then(|event| event.memory);
        let then = known
            .map(|id| {
                Ok::<_, Error>(view::as_of(self.rows, &self.find(&id)?, Some(AsOf::Seq(first)))?)
            })
            .transpose()?;
        match self.texts(then.flatten().map_or(first, |memory| memory.state.text))? {
            Some(stored) if plain(&stored.text) != plain(text) => {
                Err(Error::Taken("this idempotency_key was used for another text".into()))
            }
            _ => Ok(first),
        }
    }

    /// None where it was erased.
    pub(crate) fn texts(&self, seq: Seq) -> Result<Option<Texts>, Error> {
        Ok(content_of(&self.ledger.get(seq, Detail::Content)?))
    }

    /// The visible memories whose present text has a key, the newest first.
    fn with_key(&self, key: u64) -> Result<impl Iterator<Item = Result<Revision, Error>>, Error> {
        let seqs =
            self.index.catch_up(self.rows, self.ledger)?.with_key(key).map_err(index::failed)?;
        Ok(seqs.into_iter().map(Seq).filter_map(|seq| {
            let is_current = |memory: &Revision| {
                memory.state.text == seq && self.caller.viewer.sees(&memory.state.scope)
            };
            view::with_text(self.rows, seq)
                .map(|memory| memory.filter(is_current))
                .map_err(Error::from)
                .transpose()
        }))
    }

    /// The memory with the same text in the same scope that `counts` accepts.
    pub(crate) fn duplicate(
        &self,
        keys: &Keys,
        scope: &MemoryScope,
        counts: impl Fn(&Revision) -> bool,
    ) -> Result<Option<Revision>, Error> {
        let is_same =
            |memory: &Revision| memory.state.scope.project == scope.project && counts(memory);
        self.with_key(keys.same_text)?
            .find(|memory| memory.as_ref().map_or(true, is_same))
            .transpose()
    }

    /// The active memories, other than `own`, that a text contradicts or was declared to.
    pub(crate) fn contradicted(
        &self,
        keys: &Keys,
        scope: &MemoryScope,
        declared: &[Id],
        own: Option<&Id>,
    ) -> Result<Vec<State>, Error> {
        let mut found: Vec<State> = Vec::new();
        let is_new = |found: &[State], state: &State| {
            state.status == Status::Active
                && Some(&state.id) != own
                && found.iter().all(|known| known.id != state.id)
        };
        for id in declared {
            let memory = self.visible(id)?.filter(|memory| is_new(&found, &memory.state));
            found.extend(memory.map(|memory| memory.state));
        }
        for topic in &keys.topics {
            let active = self.with_key(*topic)?.filter(|memory| {
                memory.as_ref().map_or(true, |memory| memory.state.status == Status::Active)
            });
            for memory in active.take(COMPARED) {
                let state = memory?.state;
                let same_place = state.scope.project.is_none()
                    || scope.project.is_none()
                    || state.scope.project == scope.project;
                if same_place
                    && is_new(&found, &state)
                    && self.texts(state.text)?.is_some_and(|texts| {
                        keys.statements.contradict(&Statements::of(&texts.text))
                    })
                {
                    found.push(state);
                }
            }
        }
        found.truncate(MAX_SUPERSEDED);
        Ok(found)
    }
}
