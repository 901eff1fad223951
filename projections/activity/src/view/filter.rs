//! The fields that rows are indexed and filtered by.

use std::ops::Range;

use deedlog_events::Id;
use deedlog_events::call::Class;
use deedlog_events::identity::Grant;
use deedlog_events::run::RunName;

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
    /// Its one value is empty.
    Foreign,
    /// Where it is not the actor.
    Principal,
    Approver,
    Project,
    Organization,
    User,
    Code,
    DeniedBy,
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
            (Field::Foreign, self.is_foreign.then_some("")),
            (Field::Principal, (self.principal != self.actor).then_some(self.principal.as_str())),
            (Field::Approver, self.approved_by.as_deref()),
            (Field::Project, self.project_id.as_deref()),
            (Field::Organization, self.organization_id.as_deref()),
            (Field::User, self.user.as_deref()),
            (Field::Code, self.code.as_deref()),
        ];
        let denying = self.denied_by.iter().map(|rule| (Field::DeniedBy, rule.as_str()));
        terms.into_iter().filter_map(|(field, value)| Some((field, value?))).chain(denying)
    }
}

pub type Term = (Field, String);

/// Rows that have all of the terms, one of each choice and none that is excluded, and occurred within the times.
#[derive(Debug, Clone)]
pub struct Filter {
    pub terms: Vec<Term>,
    pub choices: Vec<Vec<Term>>,
    pub excluded: Vec<Term>,
    pub occurred_us: Range<i64>,
}

impl Default for Filter {
    fn default() -> Self {
        Self {
            terms: Vec::new(),
            choices: Vec::new(),
            excluded: Vec::new(),
            occurred_us: i64::MIN..i64::MAX,
        }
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

    /// Without the rows that lie outside a key's scopes.
    pub fn within(mut self, grant: &Grant) -> Self {
        let any_of = |field, ids: &[Id]| ids.iter().map(|id| (field, id.to_string())).collect();
        let scopes: [Vec<Term>; 3] = [
            grant.servers.iter().map(|server| (Field::Server, server.clone())).collect(),
            any_of(Field::Project, &grant.projects),
            any_of(Field::Organization, &grant.organizations),
        ];
        self.choices.extend(scopes.into_iter().filter(|scope| !scope.is_empty()));
        let is_above = |class: &Class| grant.max_class.is_some_and(|limit| *class > limit);
        let above = [Class::Write, Class::Destructive].into_iter().filter(is_above);
        self.excluded.extend(above.map(|class| (Field::Class, class.to_string())));
        self.excluded.push((Field::Foreign, String::new()));
        self
    }

    pub fn matches(&self, row: &Row) -> bool {
        let has = |(field, value): &Term| row.terms().any(|term| term == (*field, value));
        self.occurred_us.contains(&row.occurred_us)
            && self.terms.iter().all(has)
            && self.choices.iter().all(|choice| choice.iter().any(has))
            && !self.excluded.iter().any(has)
    }
}
