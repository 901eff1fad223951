//! The fields that rows are indexed and filtered by.

use deedlog_events::run::RunName;
use std::ops::Range;

use super::Row;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Field {
    Type = 1,
    Status,
    Class,
    /// The declared operation, and the class too.
    Intent,
    Server,
    Tool,
    Agent,
    Actor,
    Run,
    /// The id of what the row undid.
    Undoes,
    /// Of a row that belongs to a run.
    Team,
    Source,
    /// Its one value is empty.
    Hidden,
}

impl Row {
    pub(super) fn terms(&self) -> impl Iterator<Item = (Field, &str)> {
        let class = self.class.map(|class| class.as_str());
        let terms = [
            (Field::Type, Some(self.type_name())),
            (Field::Status, Some(self.status.as_str())),
            (Field::Class, class),
            (Field::Intent, class),
            (Field::Intent, self.operation.map(|operation| operation.as_str())),
            (Field::Server, self.server.as_deref()),
            (Field::Tool, self.tool.as_deref()),
            (Field::Agent, Some(self.agent.as_str())),
            (Field::Actor, Some(self.actor.as_str())),
            (Field::Run, self.run_id.as_deref()),
            (Field::Team, self.run_id.as_ref().map(|_| self.team.as_str())),
            (Field::Undoes, self.undoes.as_deref()),
            (Field::Source, self.source.map(|source| source.as_str())),
            (Field::Hidden, self.is_hidden.then_some("")),
        ];
        terms.into_iter().filter_map(|(field, value)| Some((field, value?)))
    }
}

/// Rows that have all of the terms, and occurred within the times.
#[derive(Debug, Clone)]
pub struct Filter {
    pub terms: Vec<(Field, String)>,
    pub occurred_us: Range<i64>,
}

impl Default for Filter {
    fn default() -> Self {
        Self { terms: Vec::new(), occurred_us: i64::MIN..i64::MAX }
    }
}

impl Filter {
    /// The rows of a run. A name without a team stands for every team's run of that id.
    pub fn of_run(name: impl Into<RunName>) -> Self {
        let RunName { id, team } = name.into();
        let mut terms = vec![(Field::Run, id.into())];
        terms.extend(team.map(|team| (Field::Team, team.as_str().to_owned())));
        Self { terms, ..Self::default() }
    }

    pub fn and(mut self, field: Field, value: impl Into<String>) -> Self {
        self.terms.push((field, value.into()));
        self
    }

    pub fn matches(&self, row: &Row) -> bool {
        self.occurred_us.contains(&row.occurred_us)
            && self
                .terms
                .iter()
                .all(|(field, value)| row.terms().any(|term| term == (*field, value)))
    }
}
