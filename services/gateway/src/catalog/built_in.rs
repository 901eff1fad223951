//! Which tools are deedlog's own, and what sets each apart in the pipeline.

use deedlog_events::call::Class;
use deedlog_events::memory::Command;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum BuiltIn {
    RetrieveTools,
    SearchTools,
    SearchDocs,
    GetContext,
    ReadResult,
    /// `resources/read` of a stored result. No surface lists it as a tool.
    ResultResource,
    ListActivity,
    Run(RunTool),
    Memory(Command),
}

impl BuiltIn {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        [Self::RetrieveTools, Self::SearchTools, Self::GetContext, Self::SearchDocs]
            .into_iter()
            .chain(Self::in_compact_catalog())
    }

    /// Those that the compact surface has no room to list.
    pub(crate) fn in_compact_catalog() -> impl Iterator<Item = Self> {
        [Self::ReadResult, Self::ListActivity]
            .into_iter()
            .chain(RunTool::ALL.map(Self::Run))
            .chain(Command::ALL.iter().copied().map(Self::Memory))
    }

    /// Whether the node checks its arguments, forgiving more than their schema says, and records it,
    /// as the one entry that holds its text.
    pub(crate) fn is_left_to_node(self) -> bool {
        matches!(self, Self::Memory(_))
    }

    pub(crate) fn class(self) -> Class {
        match self {
            Self::Memory(command) => command.class(),
            Self::Run(tool) => tool.class(),
            _ => Class::Read,
        }
    }

    /// Whether it changes things by itself, so that its decision must be on record before it starts.
    pub(crate) fn acts(self) -> bool {
        self == Self::Run(RunTool::ApplyUndo)
    }

    /// Whether its answer has no limit of its own, and so is paged like a server's large result.
    pub(crate) fn may_be_large(self) -> bool {
        matches!(self, Self::Run(RunTool::PlanUndo | RunTool::ApplyUndo))
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::RetrieveTools => "retrieve_tools",
            Self::SearchTools => "search_tools",
            Self::SearchDocs => "search_docs",
            Self::GetContext => "get_context",
            Self::ReadResult => "read_result",
            Self::ResultResource => "resources/read",
            Self::ListActivity => "list_activity",
            Self::Run(tool) => tool.name(),
            Self::Memory(command) => command.as_str(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum RunTool {
    GetRun,
    PlanUndo,
    ApplyUndo,
}

impl RunTool {
    pub(crate) const ALL: [Self; 3] = [Self::GetRun, Self::PlanUndo, Self::ApplyUndo];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::GetRun => "get_run",
            Self::PlanUndo => "plan_undo",
            Self::ApplyUndo => "apply_undo",
        }
    }

    pub(crate) fn class(self) -> Class {
        if self == Self::ApplyUndo { Class::Destructive } else { Class::Read }
    }
}
