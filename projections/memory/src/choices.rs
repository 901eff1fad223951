//! What a person may do with a memory now. It asks the commands' own rules, so it offers nothing that they refuse.

use std::collections::HashSet;

use deedlog_chain::Seq;
use deedlog_command::Error;
use deedlog_events::memory::{Command, MemoryEvent, State, Status, Texts};
use deedlog_proto::{AffectedMemory, MemoryChoices, MemoryItem, MemoryUndo};
use deedlog_store::Detail;

use crate::command::unless_refused;
use crate::confirm::check_answerable;
use crate::conflict::Conflict;
use crate::messages;
use crate::reader::MemoryReader;
use crate::states::digest;
use crate::view::{self, Revision};

impl MemoryReader<'_> {
    /// `item` is that of `memory`, which is its latest revision. An agent gets it as it is.
    pub(crate) fn with_choices(
        &self,
        item: MemoryItem,
        memory: &Revision,
    ) -> Result<MemoryItem, Error> {
        if !self.caller.is_person {
            return Ok(item);
        }
        let is_waiting = memory.state.status.is_pending();
        let choices = if is_waiting { self.answers(memory)? } else { self.changes(&memory.state)? };
        Ok(MemoryItem { choices: Some(choices), ..item })
    }

    fn may(&self, command: Command, state: &State) -> bool {
        self.caller.may_send(command)
            && self.may_change(command, &state.id, &state.scope, &Texts::default(), Seq(0)).is_ok()
    }

    fn answers(&self, waiting: &Revision) -> Result<MemoryChoices, Error> {
        let state = &waiting.state;
        let event = MemoryEvent::of(&self.ledger.get(waiting.seq, Detail::Facts)?.record);
        let may_answer = self.may(Command::ConfirmMemory, state);
        let rivals = self.rivals(state)?;
        let accepted = check_answerable(self, waiting, false, false)
            .and_then(|()| self.acceptance(state, Texts::default()));
        let obstacle = match unless_refused(accepted)? {
            _ if !may_answer => Some("this key may not answer it".to_owned()),
            Ok(it) if it.corrected.is_some() => {
                it.twin.map(|twin| format!("{twin} has this text already"))
            }
            Ok(_) => None,
            Err(why) => Some(why),
        };
        let corrected =
            state.corrects.as_ref().map(|(id, _)| self.visible(id)).transpose()?.flatten();
        Ok(MemoryChoices {
            may_accept: obstacle.is_none(),
            may_reject: may_answer && check_answerable(self, waiting, true, false).is_ok(),
            obstacle,
            reasons: event.as_ref().map(messages::reasons).unwrap_or_default(),
            corrects: corrected.map(|memory| self.affected(&memory.state)).transpose()?,
            supersedes: self.all_affected(&rivals)?,
            digest: digest([state].into_iter().chain(&rivals)),
            ..MemoryChoices::default()
        })
    }

    fn changes(&self, state: &State) -> Result<MemoryChoices, Error> {
        Ok(MemoryChoices {
            may_correct: state.status == Status::Active && self.may(Command::CorrectMemory, state),
            may_forget: state.status != Status::Forgotten && self.may(Command::ForgetMemory, state),
            undos: if self.may(Command::UndoMemory, state) {
                self.undos(state)?
            } else {
                Vec::new()
            },
            ..MemoryChoices::default()
        })
    }

    /// That of the last change, and then one for each other text that it has had, the newest first.
    fn undos(&self, state: &State) -> Result<Vec<MemoryUndo>, Error> {
        let mut texts: HashSet<Seq> =
            (state.status == Status::Active).then_some(state.text).into_iter().collect();
        let earlier =
            view::revisions(self.rows, &state.id)?.into_iter().rev().map(|revision| revision.state);
        let earlier = earlier.filter(|it| it.status == Status::Active && texts.insert(it.text));
        let mut undos = Vec::new();
        for to_revision in [None].into_iter().chain(earlier.map(|it| Some(it.revision))) {
            let Ok(undo) = unless_refused(self.undo_of(state, to_revision))? else { continue };
            let leaves = self.all_affected(&undo.changes)?;
            let is_duplicate = matches!(undo.conflict, Some(Conflict::Duplicate(_)));
            if !is_duplicate && leaves[0].canonical_text.is_some() {
                let contradicts = self.all_affected(undo.contradicts())?;
                undos.push(MemoryUndo { to_revision, leaves, contradicts, digest: undo.digest() });
            }
        }
        Ok(undos)
    }

    pub(crate) fn all_affected(&self, states: &[State]) -> Result<Vec<AffectedMemory>, Error> {
        states.iter().map(|state| self.affected(state)).collect()
    }

    pub(crate) fn affected(&self, state: &State) -> Result<AffectedMemory, Error> {
        let is_seen = self.caller.viewer.sees(&state.scope);
        let texts = self.shown_texts(state, state.text)?.filter(|_| is_seen);
        let (title, canonical_text) = texts.map(|texts| (texts.title, texts.text)).unzip();
        Ok(AffectedMemory {
            id: state.id.to_string(),
            title,
            canonical_text,
            author: self.ledger.get(state.text, Detail::Facts)?.record.actor,
            status: state.status.to_string(),
        })
    }
}
