//! What a caller asks for, narrowed to what they may see.

use std::path::PathBuf;

use deedlog_command::{Error, given, require, require_role};
use deedlog_engine::{Rows, ViewError};
use deedlog_events::Decoded;
use deedlog_events::Facts;
use deedlog_events::approval::ApprovalAnswered;
use deedlog_events::call::{Class, Code, IntentDecided, ToolCompleted};

use deedlog_events::identity::Principal;
use deedlog_events::import::ActivityImported;
use deedlog_policy::access::{Action, allows, is_confined};
use deedlog_policy::client_tools::normalise;
use deedlog_proto::{ActivityFilter, ActivityRow};
use deedlog_store::{ReadError, Reader};

use crate::grep::Grep;
use crate::message::{self, Depth};
use crate::view::{Field, Filter, Row, RowType, Selection, Status};
use crate::{Activity, subject};

/// The entries whose texts a row shows. A snapshot is what the gateway read, and never told the caller.
const SHOWN_KINDS: [&str; 4] =
    [IntentDecided::KIND, ApprovalAnswered::KIND, ToolCompleted::KIND, ActivityImported::KIND];

pub(crate) struct Scope {
    pub(crate) caller: String,
    ledger: Reader,
    filter: Filter,
    grep: Option<Grep>,
    file: Option<PathBuf>,
    reads_content: bool,
    /// An agent reads memory's texts only under memory's own visibility rule.
    only_own: bool,
    /// Whether it sees only the calls within its scopes.
    is_confined: bool,
    /// Of a caller who reads its own calls, and is not to learn of tools above this class.
    max_class: Option<Class>,
}

impl Scope {
    pub(crate) fn new(
        activity: &Activity,
        caller: &Principal,
        wanted: &ActivityFilter,
    ) -> Result<Self, Error> {
        require(caller, Action::ReadOwnActivity)?;
        let only_own = !allows(caller.grant.role, Action::ReadFacts);
        let is_confined = !only_own && is_confined(&caller.grant);
        let mut filter = Filter::of_facts(wanted)?;
        if only_own {
            filter = filter.and(Field::Actor, &caller.name);
        } else if is_confined {
            filter = filter.within(&caller.grant);
        }
        let mut scope = Self {
            caller: caller.name.clone(),
            ledger: activity.ledger.reader().clone(),
            filter,
            grep: None,
            file: given(&wanted.file).map(|file| normalise(file.as_ref())),
            reads_content: only_own || allows(caller.grant.role, Action::ReadContent),
            only_own,
            is_confined,
            max_class: caller.grant.max_class.filter(|_| only_own),
        };
        if let Some(text) = given(&wanted.grep) {
            scope.grep = Some(Grep::new(text, &scope.ledger, &activity.text, scope.reads())?);
        }
        if scope.grep.is_some() || scope.file.is_some() {
            scope.require_content(caller)?;
        }
        Ok(scope)
    }

    /// Who may not read content may not learn of it by searching.
    pub(crate) fn require_content(&self, caller: &Principal) -> Result<(), Error> {
        if self.only_own { Ok(()) } else { require_role(caller, Action::ReadContent) }
    }

    /// Whether it sees the entries that belong to no row, too.
    pub(crate) fn sees_all(&self) -> bool {
        !self.only_own && !self.is_confined
    }

    /// Whether it may read an entry of some kind, in a row that it sees.
    pub(crate) fn reads(&self) -> fn(&str) -> bool {
        if self.only_own { |kind| SHOWN_KINDS.contains(&kind) } else { |_| true }
    }

    /// The parts of such an entry that it may not read.
    pub(crate) fn hidden_places(&self) -> &'static [&'static str] {
        if self.only_own { &["inputs"] } else { &[] }
    }

    /// The rows that match all but `file`.
    pub(crate) fn indexed<'a>(&self, rows: &'a Rows<'a>) -> Result<Selection<'a>, ViewError> {
        let mut selection = Selection::new(rows, &self.filter)?;
        if self.filters_by_tool() {
            self.remove_unknown_tools(&mut selection)?;
        }
        if let Some(grep) = &self.grep {
            grep.narrow(rows, &mut selection)?;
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
        self.filter.terms.iter().any(|(field, _)| {
            matches!(field, Field::Server | Field::Tool | Field::Intent | Field::Code)
        })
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
        if self.file.is_some() {
            selection.retain(|row| Ok(self.names_file(row)?))?;
        }
        Ok(selection)
    }

    pub(crate) fn matches(&self, row: &Row) -> Result<bool, ReadError> {
        let is_untold = self.filters_by_tool() && self.is_of_unknown_tool(row);
        Ok(!is_untold
            && self.filter.matches(row)
            && self.grep.as_ref().map_or(Ok(true), |grep| grep.is_in_row(row))?
            && self.names_file(row)?)
    }

    /// The files that a call changed may be recorded after its end. Its row may only then match `file`.
    pub(crate) fn call_with_late_files(&self, entry: &Decoded) -> Result<Option<Row>, ReadError> {
        if self.file.is_none() || !subject::is_own_list(&entry.record) {
            return Ok(None);
        }
        let row = crate::view::row_of(&self.ledger, entry, entry.record.seq)?;
        Ok(row.filter(|row| row.outcome_seq.is_some() && !row.is_hidden))
    }

    fn names_file(&self, row: &Row) -> Result<bool, ReadError> {
        let Some(file) = &self.file else { return Ok(true) };
        let shown = self.show(row.clone(), Depth::Request)?;
        Ok(subject::names(&shown.paths, file)
            || subject::names(&subject::changed_files(&self.ledger, row)?, file))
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
