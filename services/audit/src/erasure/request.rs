//! What an erasure and a hold are asked with.

use std::sync::Arc;

use deedlog_chain::Seq;
use deedlog_command::{Caller, Error, require};
use deedlog_events::hold::{ReasonContent, Target};
use deedlog_policy::access::Action;
use deedlog_proto as proto;
use deedlog_proto::target::Of;
use deedlog_text::{Matching, Query};

const MAX_REASON_CHARS: usize = 1000;

/// An erasure that its caller may give.
pub(super) struct Order {
    pub(super) subject: Subject,
    /// A dry run needs none.
    pub(super) reason: Option<ReasonContent>,
    pub(super) is_dry_run: bool,
    pub(super) wants_certificate: bool,
}

pub(super) enum Subject {
    Target(Target),
    Texts(Arc<Query>),
}

impl Order {
    pub(super) fn parse(caller: &Caller, request: proto::EraseRequest) -> Result<Self, Error> {
        let proto::EraseRequest { target, reason, dry_run, matching, substring, certificate } =
            request;
        let subject = match (matching.is_empty(), target) {
            (true, target) => Subject::Target(parse_target(target)?),
            (false, None) => {
                let query = Query::new(
                    &matching,
                    if substring { Matching::Substring } else { Matching::WholeWords },
                );
                Subject::Texts(Arc::new(query.map_err(|error| Error::Invalid(error.to_string()))?))
            }
            (false, Some(_)) => {
                return Err(Error::Invalid("give a target or matching, and not both".into()));
            }
        };
        require(caller, Action::Administer)?;
        if matches!(&subject, Subject::Texts(query) if query.is_in(&reason)) {
            return Err(Error::Invalid("the reason is recorded, so it must not have a text that is to be erased. Name the request by its number or date".into()));
        }
        let reason =
            (!dry_run || !reason.is_empty()).then(|| validate_reason(&reason)).transpose()?;
        Ok(Self { subject, reason, is_dry_run: dry_run, wants_certificate: certificate })
    }
}

pub(super) fn validate_reason(reason: &str) -> Result<ReasonContent, Error> {
    if reason.trim().is_empty() || reason.chars().count() > MAX_REASON_CHARS {
        return Err(Error::Invalid(format!(
            "a reason is needed, of at most {MAX_REASON_CHARS} characters"
        )));
    }
    Ok(ReasonContent { reason: reason.to_owned() })
}

pub(super) fn parse_target(target: Option<proto::Target>) -> Result<Target, Error> {
    match target.and_then(|target| target.of) {
        Some(Of::MemoryId(id)) => Error::parse("memory_id", &id).map(Target::Memory),
        Some(Of::CallId(id)) => Error::parse("call_id", &id).map(Target::Call),
        Some(Of::RunId(id)) => Error::parse("run_id", &id).map(Target::Run),
        Some(Of::Seq(seq)) => Ok(Target::Seq(Seq(seq))),
        Some(Of::All(true)) => Ok(Target::All),
        Some(Of::All(false)) | None => Err(Error::Invalid("a target is needed".into())),
    }
}
