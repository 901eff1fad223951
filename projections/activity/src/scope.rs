//! What a caller asks for, narrowed to what they may see.

use std::path::PathBuf;

use deedlog_command::{Error, given, require, require_role};
use deedlog_engine::{Rows, ViewError};
use deedlog_events::call::{Class, Code, IntentDecided};
use deedlog_events::identity::{Grant, Principal};
use deedlog_events::import::ActivityImported;
use deedlog_events::memory::MemoryEvent;
use deedlog_events::origin::Source;
use deedlog_events::run::RunName;
use deedlog_events::{Facts, time};
use deedlog_policy::access::{Action, allows, is_confined};
use deedlog_policy::approval::{covers_call, covers_import, covers_memory_command};
use deedlog_policy::client_tools::normalise;
use deedlog_proto::{ActivityFilter, ActivityRow};
use deedlog_store::{Detail, ReadError, Reader};

use crate::message::{self, Depth};
use crate::subject;
use crate::view::{Field, Filter, Row, RowType, Selection, Status};

pub(crate) struct Scope {
    ledger: Reader,
    filter: Filter,
    /// In lower case.
    grep: Option<String>,
    file: Option<PathBuf>,
    reads_content: bool,
    /// An agent reads memory's texts only under memory's own visibility rule.
    only_own: bool,
    /// Of a reader who sees only the calls within its scopes.
    confined: Option<Grant>,
    /// Of a caller who reads its own calls, and is not to learn of tools above this class.
    max_class: Option<Class>,
}

impl Scope {
    pub(crate) fn new(
        ledger: &Reader,
        caller: &Principal,
        wanted: &ActivityFilter,
    ) -> Result<Self, Error> {
        require(caller, Action::ReadOwnActivity)?;
        let mut filter = index_filter(wanted)?;
        let only_own = !allows(caller.grant.role, Action::ReadFacts);
        if only_own {
            filter.terms.push((Field::Actor, caller.name.clone()));
        }
        let grep = given(&wanted.grep).map(str::to_lowercase);
        let file = given(&wanted.file).map(|file| normalise(file.as_ref()));
        if (grep.is_some() || file.is_some()) && !only_own {
            require_role(caller, Action::ReadContent)?;
        }
        let reads_content = only_own || allows(caller.grant.role, Action::ReadContent);
        let confined = (!only_own && is_confined(&caller.grant)).then(|| caller.grant.clone());
        let max_class = caller.grant.max_class.filter(|_| only_own);
        Ok(Self {
            ledger: ledger.clone(),
            filter,
            grep,
            file,
            reads_content,
            only_own,
            confined,
            max_class,
        })
    }

    /// The rows that match all but `grep`, `file` and the reader's scopes.
    pub(crate) fn indexed<'a>(&self, rows: &'a Rows<'a>) -> Result<Selection<'a>, ViewError> {
        let mut selection = Selection::new(rows, &self.filter)?;
        if self.filters_by_tool() {
            self.remove_unknown_tools(&mut selection)?;
        }
        Ok(selection)
    }

    /// The rows to be counted by their server, tool or class.
    pub(crate) fn select_to_count<'a>(
        &self,
        rows: &'a Rows<'a>,
    ) -> Result<Selection<'a>, ViewError> {
        let mut selection = self.select(rows)?;
        self.remove_unknown_tools(&mut selection)?;
        Ok(selection)
    }

    /// The index knows a hidden tool's name and class, and would tell it from one that is not there.
    fn remove_unknown_tools(&self, selection: &mut Selection<'_>) -> Result<(), ViewError> {
        if self.max_class.is_none() {
            return Ok(());
        }
        selection
            .remove(Field::Status, Status::Blocked.as_str(), |row| self.is_of_unknown_tool(row))
    }

    fn filters_by_tool(&self) -> bool {
        self.filter
            .terms
            .iter()
            .any(|(field, _)| matches!(field, Field::Server | Field::Tool | Field::Intent))
    }

    /// Whether the caller has a highest class, and was told that this row's tool is not there.
    fn is_of_unknown_tool(&self, row: &Row) -> bool {
        let is_absent = row.row_type == RowType::ToolCall
            && row.status == Status::Blocked
            && row.class.is_none();
        self.max_class.is_some() && is_absent || self.is_of_hidden_tool(row)
    }

    pub(crate) fn select<'a>(&self, rows: &'a Rows<'a>) -> Result<Selection<'a>, ViewError> {
        let mut selection = self.indexed(rows)?;
        if self.reads_rows() || self.confined.is_some() {
            selection.retain(|row| Ok(self.matches(row)?))?;
        }
        Ok(selection)
    }

    pub(crate) fn matches(&self, row: &Row) -> Result<bool, ReadError> {
        let is_untold = self.filters_by_tool() && self.is_of_unknown_tool(row);
        if is_untold || !self.filter.matches(row) || !self.is_within_scopes(row)? {
            return Ok(false);
        } else if !self.reads_rows() {
            return Ok(true);
        }
        let shown = self.show(row.clone(), Depth::Request)?;
        if self.grep.as_ref().is_some_and(|text| !message::mentions(&shown, text)) {
            return Ok(false);
        }
        let Some(file) = &self.file else { return Ok(true) };
        Ok(subject::names(&shown.paths, file)
            || subject::names(&subject::changed_files(&self.ledger, row)?, file))
    }

    /// Whether the filter asks for what only a row's content can tell.
    fn reads_rows(&self) -> bool {
        self.grep.is_some() || self.file.is_some()
    }

    fn is_within_scopes(&self, row: &Row) -> Result<bool, ReadError> {
        let Some(grant) = &self.confined else { return Ok(true) };
        let record = self.ledger.get(row.seq, Detail::Facts)?.record;
        Ok(IntentDecided::of(&record).is_some_and(|call| covers_call(grant, &call))
            || ActivityImported::of(&record).is_some_and(|row| covers_import(grant, &row))
            || MemoryEvent::of(&record).is_some_and(|it| covers_memory_command(grant, &it)))
    }

    /// The caller was told that there is no such tool, and its own row says the same.
    fn is_of_hidden_tool(&self, row: &Row) -> bool {
        let is_above = self.max_class.is_some_and(|limit| row.class > Some(limit));
        is_above && row.row_type == RowType::ToolCall && row.status == Status::Blocked
    }

    pub(crate) fn show(&self, mut row: Row, depth: Depth) -> Result<ActivityRow, ReadError> {
        if self.is_of_hidden_tool(&row) {
            row.class = None;
            row.server = None;
            row.tool = None;
            let is_not_permitted = row.code.as_deref() == Some(Code::NotPermitted.as_str());
            row.code =
                if is_not_permitted { Some(Code::UnknownTool.to_string()) } else { row.code };
        }
        if self.reads_content && !(self.only_own && row.row_type == RowType::Memory) {
            message::with_texts(&self.ledger, row, depth)
        } else {
            Ok(message::facts_only(row))
        }
    }
}

fn index_filter(wanted: &ActivityFilter) -> Result<Filter, Error> {
    Error::parse_optional::<Class>("intent_type", given(&wanted.intent_type))?;
    Error::parse_optional::<Status>("status", given(&wanted.status))?;
    Error::parse_optional::<Source>("source", given(&wanted.source))?;
    let terms = [
        (Field::Tool, &wanted.tool),
        (Field::Server, &wanted.server),
        (Field::Agent, &wanted.agent),
        (Field::Status, &wanted.status),
        (Field::Intent, &wanted.intent_type),
        (Field::Type, &wanted.r#type),
        (Field::Source, &wanted.source),
    ];
    let terms =
        terms.into_iter().filter_map(|(field, value)| Some((field, given(value)?.to_owned())));
    let time = |name: &str, text: &str, default| {
        given(text)
            .map_or(Ok(default), time::parse)
            .map_err(|error| Error::Invalid(format!("{name} {error}")))
    };
    let occurred_us = time("start_time", &wanted.start_time, i64::MIN)?
        ..time("end_time", &wanted.end_time, i64::MAX)?;
    if occurred_us.start > occurred_us.end {
        return Err(Error::Invalid("start_time is after end_time".into()));
    }
    let of_run = match wanted.run_id.parse::<RunName>() {
        Ok(name) => Filter::of_run(name).terms,
        Err(_) => Vec::from_iter(given(&wanted.run_id).map(|id| (Field::Run, id.to_owned()))),
    };
    Ok(Filter { terms: of_run.into_iter().chain(terms).collect(), occurred_us })
}
