//! Which runs a caller sees, and by what names.

use deedlog_activity::view::{self as activity, Row};
use deedlog_command::{Caller, Error, require};
use deedlog_engine::{Rows, ViewError};
use deedlog_events::Id;
use deedlog_events::run::{RunKey, RunName, Team};
use deedlog_events::time;
use deedlog_policy::access::{Action, allows};
use deedlog_proto as proto;
use deedlog_store::{ReadError, Reader};

use crate::turns;
use crate::view::{self, Run};

/// How much of the record a caller sees: as in activity, an agent sees its own.
#[derive(Clone)]
pub(crate) struct Visibility {
    /// The one actor whose rows it sees. None where it sees all.
    pub(crate) only: Option<String>,
    team: Team,
    pub(crate) reads_content: bool,
}

pub(crate) fn no_activity(id: &Id) -> Error {
    Error::NotFound(format!("no activity has the id {id}"))
}

impl Visibility {
    /// None also where the row may not be seen.
    pub(crate) fn row(&self, rows: &Rows<'_>, id: &Id) -> Result<Option<Row>, ViewError> {
        Ok(activity::get(rows, id.as_str())?.filter(|row| self.sees(&row.actor)))
    }

    pub(crate) fn of(caller: &Caller) -> Result<Self, Error> {
        require(caller, Action::ReadOwnActivity)?;
        let only = require(caller, Action::ReadFacts).is_err().then(|| caller.name.clone());
        let reads_content = only.is_some() || allows(caller.grant.role, Action::ReadContent);
        Ok(Self { only, team: caller.grant.team(), reads_content })
    }

    pub(crate) fn sees(&self, actor: &str) -> bool {
        self.only.as_ref().is_none_or(|own| own == actor)
    }

    /// Whether it may read the content that `actor` recorded.
    pub(crate) fn reads(&self, actor: &str) -> bool {
        self.reads_content && self.sees(actor)
    }

    /// The runs that a name can mean to this caller. Its own team's run goes before any other.
    pub(crate) fn runs_named(
        &self,
        rows: &Rows<'_>,
        name: &RunName,
    ) -> Result<Vec<Run>, ViewError> {
        let own = RunKey {
            id: name.id.clone(),
            team: name.team.clone().unwrap_or_else(|| self.team.clone()),
        };
        let is_exact = name.team.is_some() || !self.team.is_none();
        if let Some(run) = view::get(rows, &own)?.filter(|_| is_exact) {
            return Ok(Vec::from_iter(self.sees(&run.actor).then_some(run)));
        } else if name.team.is_some() {
            return Ok(Vec::new());
        }
        let mut found = view::with_id(rows, &name.id)?;
        found.retain(|run| self.sees(&run.actor));
        Ok(found)
    }

    /// A run under its id alone, unless that could mean another run.
    pub(crate) fn show(
        &self,
        rows: &Rows<'_>,
        ledger: &Reader,
        run: Run,
    ) -> Result<proto::Run, ViewError> {
        let id_alone = RunName { id: run.key.id.clone(), team: None };
        let is_clear = self.runs_named(rows, &id_alone)?.iter().all(|other| other.key == run.key);
        let name = if is_clear { id_alone } else { run.key.clone().into() };
        Ok(self.show_as(name, ledger, run)?)
    }

    pub(crate) fn show_as(
        &self,
        name: RunName,
        ledger: &Reader,
        run: Run,
    ) -> Result<proto::Run, ReadError> {
        let folder = turns::start_of(ledger, self, &run)?.map(|start| start.folder);
        let first_prompt = run.first_prompt.map(|prompt| turns::prompt_text(ledger, self, &prompt));
        Ok(proto::Run {
            folder: folder.filter(|folder| !folder.is_empty()),
            first_prompt: first_prompt.transpose()?.flatten(),
            ..message(name, run)
        })
    }
}

/// With no content.
pub(crate) fn message(name: RunName, run: Run) -> proto::Run {
    proto::Run {
        id: name.into(),
        agent: run.agent,
        principal: run.principal,
        started_at: time::format(run.started_us),
        updated_at: time::format(run.updated_us),
        updated_seq: run.updated_seq.0,
        calls: run.allowed.total(),
        changing_calls: run.allowed.changing(),
        refused_calls: run.refused_calls,
        memory_changes: run.memory_changes,
        undo_state: run.undo.to_string(),
        client: run.client.map(|client| client.to_string()),
        turns: run.turns,
        folder: None,
        first_prompt: None,
    }
}
