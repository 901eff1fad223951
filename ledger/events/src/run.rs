//! Which run a call belongs to. Callers choose run ids, so two teams may choose the same one.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Id, InvalidId};

/// The projects and organizations that a caller is limited to. Callers with other limits never
/// share a run. It is empty for a caller with none.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Team(String);

impl Team {
    /// Such as `alpha`, `alpha,beta`, or with an organization `alpha+acme`.
    pub(crate) fn new(projects: &[Id], organizations: &[Id]) -> Self {
        let projects = joined(projects);
        match joined(organizations).as_str() {
            "" => Self(projects),
            organizations => Self(format!("{projects}+{organizations}")),
        }
    }

    pub fn is_none(&self) -> bool {
        self.0.is_empty()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

fn joined(ids: &[Id]) -> String {
    let mut names: Vec<&str> = ids.iter().map(Id::as_str).collect();
    names.sort_unstable();
    names.dedup();
    names.join(",")
}

/// One run.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RunKey {
    pub id: Id,
    pub team: Team,
}

/// A run as a person names it: `ID`, or `ID@TEAM` where several teams have used that id.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct RunName {
    pub id: Id,
    pub team: Option<Team>,
}

impl From<RunKey> for RunName {
    fn from(run: RunKey) -> Self {
        Self { id: run.id, team: Some(run.team) }
    }
}

impl FromStr for RunName {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        let Some((id, team)) = text.split_once('@') else {
            return Ok(Self { id: text.parse()?, team: None });
        };
        for name in team.split([',', '+']).filter(|name| !name.is_empty()) {
            name.parse::<Id>()?;
        }
        Ok(Self { id: id.parse()?, team: Some(Team(team.to_owned())) })
    }
}

impl TryFrom<String> for RunName {
    type Error = InvalidId;

    fn try_from(text: String) -> Result<Self, InvalidId> {
        text.parse()
    }
}

impl From<RunName> for String {
    fn from(name: RunName) -> Self {
        name.to_string()
    }
}

impl fmt::Display for RunName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.team {
            Some(team) => write!(f, "{}@{}", self.id, team.as_str()),
            None => self.id.fmt(f),
        }
    }
}
