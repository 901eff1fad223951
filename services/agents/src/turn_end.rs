//! The calls that end with their turn, since nothing else was heard of them.

use deedlog_activity::view::Status;
use deedlog_chain::Seq;
use deedlog_command::{Error, new_event, unless_overtaken};
use deedlog_events::Id;
use deedlog_events::approval::ApprovalExpired;
use deedlog_events::call::{self, AbandonCause, CallAbandoned};
use deedlog_events::identity::Principal;
use deedlog_proto::HookEnd;
use deedlog_store::NewEvent;

use crate::Agents;
use crate::attempts::Attempt;
use crate::session::Session;

/// Whose work has ended.
pub(crate) enum Ended {
    /// Subagents may work on in the background.
    Turn,
    Subagent(Id),
    Conversation,
}

impl Ended {
    pub(crate) fn told_by(end: &HookEnd) -> Self {
        match Id::lossy(&end.subagent_id) {
            Some(id) => Self::Subagent(id),
            None if end.is_last => Self::Conversation,
            None => Self::Turn,
        }
    }
}

impl Session {
    pub(crate) fn open_calls(&self, ended: &Ended) -> Result<Vec<Attempt>, Error> {
        // The last prompt has ended the turn before it.
        let since = match ended {
            Ended::Turn => self.ledger.reader().stream(&self.stream(), Seq(1), usize::MAX)?.pop(),
            Ended::Subagent(_) | Ended::Conversation => None,
        };
        let mut open = self.attempts_since(since.unwrap_or_default())?;
        open.retain(|attempt| {
            let subagent = attempt.row.subagent_id.as_deref();
            let is_theirs = match ended {
                Ended::Turn => subagent.is_none(),
                Ended::Subagent(id) => subagent == Some(id.as_str()),
                Ended::Conversation => true,
            };
            is_theirs
                && (attempt.is_running() || attempt.is_asked && attempt.row.answer_seq.is_none())
        });
        Ok(open)
    }
}

impl Agents {
    pub(crate) async fn end_open_calls(
        &self,
        session: &Session,
        ended: &Ended,
    ) -> Result<(), Error> {
        self.end_unrun(session, &session.open_calls(ended)?).await
    }

    /// A running call becomes `unknown`, and one whose user was to be asked is no longer held.
    /// What a reviewer has approved stays, for the agent to repeat.
    pub(crate) async fn end_unrun(
        &self,
        session: &Session,
        open: impl IntoIterator<Item = &Attempt>,
    ) -> Result<(), Error> {
        let mut events = Vec::new();
        for Attempt { row, last_seq, .. } in open {
            let stream = call::stream(&row.id);
            let event = match row.status {
                Status::Running => {
                    new_event(&stream, &CallAbandoned { cause: AbandonCause::TurnEnded })
                }
                _ if row.answer_seq.is_some() => continue,
                _ => new_event(&stream, &ApprovalExpired { never_ran: true }),
            };
            self.claimable.withdraw(&Error::parse("id", &row.id)?);
            events.push(NewEvent { expected_seq: Some(*last_seq), ..event });
        }
        let mut pending = Vec::new();
        for event in events {
            pending.push(session.ledger.submit(Principal::NODE, vec![event]).await?);
        }
        unless_overtaken(pending).await
    }
}
