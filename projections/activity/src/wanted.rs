//! The part of a caller's filter that goes by facts.

use deedlog_command::{Error, given};
use deedlog_events::call::Class;
use deedlog_events::origin::Source;
use deedlog_events::run::RunName;
use deedlog_events::time;
use deedlog_proto::ActivityFilter;

use crate::view::{Field, Filter, Status};

impl Filter {
    /// All of `wanted` but `grep` and `file`.
    pub fn of_facts(wanted: &ActivityFilter) -> Result<Self, Error> {
        Error::parse_optional::<Class>("intent_type", given(&wanted.intent_type))?;
        Error::parse_optional::<Status>("status", given(&wanted.status))?;
        Error::parse_optional::<Source>("source", given(&wanted.source))?;
        let time = |name: &str, text: &str, default| {
            given(text)
                .map_or(Ok(default), time::parse)
                .map_err(|error| Error::Invalid(format!("{name} {error}")))
        };
        let start_us = time("start_time", &wanted.start_time, i64::MIN)?;
        let end_us = time("end_time", &wanted.end_time, i64::MAX)?;
        if start_us > end_us {
            return Err(Error::Invalid("start_time is after end_time".into()));
        }

        let (mut filter, run_id) = match wanted.run_id.parse::<RunName>() {
            Ok(name) => (Self::of_run(name), ""),
            Err(_) => (Self::default(), wanted.run_id.as_str()),
        };
        filter.occurred_us = start_us..end_us;
        let terms = [
            (Field::Run, run_id),
            (Field::Approver, &wanted.approver),
            (Field::Code, &wanted.code),
            (Field::Tool, &wanted.tool),
            (Field::Server, &wanted.server),
            (Field::Agent, &wanted.agent),
            (Field::Project, &wanted.project),
            (Field::Organization, &wanted.organization),
            (Field::Status, &wanted.status),
            (Field::Intent, &wanted.intent_type),
            (Field::Type, &wanted.r#type),
            (Field::Source, &wanted.source),
        ];
        filter.terms.extend(
            terms.into_iter().filter_map(|(field, value)| Some((field, given(value)?.to_owned()))),
        );
        let choices = [
            (&[Field::Actor, Field::Principal][..], &wanted.key),
            (&[Field::Actor, Field::Principal, Field::User], &wanted.user),
        ];
        for (fields, name) in choices.into_iter().filter(|(_, name)| !name.is_empty()) {
            filter.choices.push(fields.iter().map(|field| (*field, name.clone())).collect());
        }
        Ok(filter)
    }
}
