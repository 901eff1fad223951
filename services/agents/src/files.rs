//! Records the lists of changed files that a store sends, each on the stream of its call.

use std::time::Duration;

use deedlog_activity::view::{Row, Status, row_at};
use deedlog_audit::erasure::lookup;
use deedlog_chain::Seq;
use deedlog_command::{Caller, Error, Route, new_event, require};
use deedlog_events::files::{
    FilesChanged, FilesRestored, ListContent, MAX_LISTED, MAX_OVERLAPS, MadeBy,
};
use deedlog_events::origin::Source;
use deedlog_events::run::RunKey;
use deedlog_events::{Facts, Id, call, encode_content};
use deedlog_files::store_id;
use deedlog_policy::access::Action;
use deedlog_proto::{NewFileList, RecordFilesRequest, RecordFilesResponse, RestoredList};
use deedlog_store::{Detail, NewEvent};
use deedlog_undo::require_undoer;
use tokio::time::timeout;

use crate::Agents;
use crate::message::check_count;

/// Rather than hold up a hook, a list waits in its store for the next.
const ERASURE_WAIT: Duration = Duration::from_secs(3);

impl Agents {
    /// A list that is sent again is recorded once.
    pub async fn record_files(
        &self,
        caller: &Caller,
        request: RecordFilesRequest,
    ) -> Result<RecordFilesResponse, Error> {
        require(caller, Action::ReportAgents)?;
        check_count(request.lists.len() + request.restored.len())?;
        let store = store_id(&request.token);
        // No erasure may come between the look at a call and the append. It takes no call that is running.
        let mut has_ended = false;
        for list in &request.lists {
            has_ended |= self.row(&list.call_id)?.is_some_and(|row| row.status != Status::Running);
        }
        let erasure_guard = if has_ended {
            Some(timeout(ERASURE_WAIT, self.node.erasure.lock()).await)
        } else {
            None
        };
        let _erasure_guard = erasure_guard
            .transpose()
            .map_err(|_| Error::Busy("an erasure is going on; try again".into()))?;

        let mut events = Vec::new();
        let mut unwanted = Vec::new();
        for list in request.lists {
            match self.list_event(caller, &store, &list)? {
                Some(event) => events.push(event),
                None => unwanted.push(list.id),
            }
        }
        for restored in request.restored {
            events.push(self.restored_event(caller, &store, restored)?);
        }
        let mut unrecorded = Vec::new();
        for event in events {
            if !self.is_recorded(&event)? {
                unrecorded.push(event);
            }
        }
        self.node.ledger.append(&caller.name, unrecorded).await?;
        Ok(RecordFilesResponse { unwanted })
    }

    fn list_event(
        &self,
        caller: &Caller,
        store: &Id,
        list: &NewFileList,
    ) -> Result<Option<NewEvent>, Error> {
        let id: Id = Error::parse("id", &list.id)?;
        let by = Error::parse("by", &list.by)?;
        let mut content: ListContent = serde_json::from_str(&list.content_json)
            .map_err(|error| Error::Invalid(format!("content_json: {error}")))?;
        if content.files.len() > MAX_LISTED || list.overlaps.len() > MAX_OVERLAPS {
            return Err(Error::Invalid(format!(
                "a list holds at most {MAX_LISTED} files and {MAX_OVERLAPS} overlaps"
            )));
        }
        let run = match by {
            MadeBy::Call => self.run_that_changed(caller, &list.call_id)?,
            MadeBy::Undo | MadeBy::Redo => {
                Some(self.run_to_restore(caller, store, &list.call_id)?)
            }
        };
        let Some(run) = run else { return Ok(None) };

        let gateway = self.deciders.own();
        let branches = content
            .head
            .iter_mut()
            .flat_map(|head| [&mut head.from.branch, &mut head.to.branch])
            .flatten();
        for text in content
            .files
            .iter_mut()
            .map(|file| &mut file.path)
            .chain(&mut content.workspace)
            .chain(branches)
        {
            *text = gateway.masker().text(text).into_owned();
        }
        let overlaps = list
            .overlaps
            .iter()
            .map(|id| Error::parse("overlaps", id))
            .collect::<Result<_, _>>()?;
        let facts = FilesChanged {
            run_id: run.id,
            team: run.team,
            store: store.clone(),
            by,
            count: content.files.len(),
            overlaps,
            is_late: list.is_late,
        };
        let event = new_event(&call::stream(&list.call_id), &facts);
        Ok(Some(NewEvent { id: Some(id.into()), content: Some(encode_content(&content)), ..event }))
    }

    fn restored_event(
        &self,
        caller: &Caller,
        store: &Id,
        restored: RestoredList,
    ) -> Result<NewEvent, Error> {
        let run = self.run_to_restore(caller, store, &restored.call_id)?;
        let list: Id = Error::parse("id", &restored.id)?;
        let id = Some(format!("{list}.restored"));
        let facts = FilesRestored { run_id: run.id, team: run.team, list, failed: restored.failed };
        Ok(NewEvent { id, ..new_event(&call::stream(&restored.call_id), &facts) })
    }

    /// None where the list of this call is not to be kept.
    fn run_that_changed(&self, caller: &Caller, id: &str) -> Result<Option<RunKey>, Error> {
        let Some(row) = self.row(id)? else { return Ok(None) };
        // On the node's own machine, one agent's hook may close what another's has left open.
        let is_local = caller.route == Route::LocalGateway && caller.is_local_agent()
            || require(caller, Action::Administer).is_ok();
        let is_own =
            row.actor == caller.name && (caller.is_relayed() || row.source == Some(Source::Hook));
        let never_ran = row.never_sent || matches!(row.status, Status::Blocked | Status::Held);
        let is_claimed = row.code.as_deref() == Some(Row::CLAIMED);
        let is_erased = row.status != Status::Running
            && lookup::was_call_erased(self.node.ledger.reader(), &call::stream(id))?;
        Ok(row.run().filter(|_| (is_own || is_local) && !never_ran && !is_claimed && !is_erased))
    }

    /// Only the store that has a call's files says what became of them, for a caller who may undo that call.
    fn run_to_restore(&self, caller: &Caller, store: &Id, id: &str) -> Result<RunKey, Error> {
        require_undoer(caller)?;
        let may_undo =
            |row: &Row| row.actor == caller.name || require(caller, Action::Administer).is_ok();
        let ledger = self.node.ledger.reader();
        if let Some(row) = self.row(id)?.filter(may_undo) {
            for seq in ledger.stream(&call::stream(id), row.seq, usize::MAX)? {
                if let Some(list) = FilesChanged::of(&ledger.get(seq, Detail::Facts)?.record)
                    .filter(|list| list.store == *store)
                {
                    return Ok(RunKey { id: list.run_id, team: list.team });
                }
            }
        }
        Err(Error::NotFound(format!(
            "this store has no files of a call {id} that this caller may undo"
        )))
    }

    /// Another hook may have sent it, under another name, or with other secrets to mask.
    fn is_recorded(&self, event: &NewEvent) -> Result<bool, Error> {
        let ledger = self.node.ledger.reader();
        for seq in ledger.stream(&event.stream, Seq(1), usize::MAX)?.into_iter().skip(1) {
            if event.id.as_ref() == Some(&ledger.get(seq, Detail::Facts)?.record.id) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn row(&self, id: &str) -> Result<Option<Row>, Error> {
        let ledger = self.node.ledger.reader();
        Ok(row_at(ledger, Error::parse::<Id>("call_id", id)?.as_str(), ledger.head())?)
    }
}
