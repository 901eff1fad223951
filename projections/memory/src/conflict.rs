//! The checks of a commit, for a text that is to become active in another way.

use deedlog_chain::Seq;
use deedlog_command::Error;
use deedlog_events::Id;
use deedlog_events::memory::{MemoryScope, State, Status};

use crate::index::Keys;
use crate::reader::MemoryReader;
use crate::view::{self, Revision};

pub(crate) enum Conflict {
    /// This active memory has the same text.
    Duplicate(Id),
    Contradicts(Vec<State>),
}

impl MemoryReader<'_> {
    /// An active memory, other than `own`, that has this text.
    pub(crate) fn twin(
        &self,
        keys: &Keys,
        scope: &MemoryScope,
        own: &Id,
    ) -> Result<Option<Id>, Error> {
        let is_other =
            |known: &Revision| known.state.status == Status::Active && known.state.id != *own;
        Ok(self.duplicate(keys, scope, is_other)?.map(|known| known.state.id))
    }

    /// What stands against going from `now` back to `earlier`. Memories that stood beside its text
    /// before do not count, nor those that `is_leaving` names.
    pub(crate) fn conflict_of_return(
        &self,
        now: &State,
        earlier: &State,
        is_leaving: impl Fn(&State) -> bool,
    ) -> Result<Option<Conflict>, Error> {
        let stands = |state: &State| state.status == Status::Active && state.text == earlier.text;
        if !stands(earlier) || stands(now) {
            return Ok(None);
        }
        let Some(texts) = self.texts(earlier.text)? else { return Ok(None) };
        let revisions = view::revisions(self.rows, &earlier.id)?;
        let ended = revisions.windows(2).rfind(|pair| stands(&pair[0].state));
        let ended = ended.map_or(Seq(0), |pair| pair[1].seq);
        let is_news = |other: &Revision| {
            let State { id, status, .. } = &other.state;
            *status == Status::Active
                && *id != earlier.id
                && other.seq > ended
                && !is_leaving(&other.state)
        };

        let keys = Keys::of(&earlier.scope, &texts.text, earlier.artifact.is_some());
        if let Some(twin) = self.duplicate(&keys, &earlier.scope, is_news)? {
            return Ok(Some(Conflict::Duplicate(twin.state.id)));
        }
        let mut rivals = Vec::new();
        for rival in self.contradicted(&keys, &earlier.scope, &[], Some(&earlier.id))? {
            rivals.extend(view::latest(self.rows, &rival.id)?.filter(is_news).map(|it| it.state));
        }
        Ok((!rivals.is_empty()).then_some(Conflict::Contradicts(rivals)))
    }
}
