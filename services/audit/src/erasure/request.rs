//! What an erasure and a hold both take: a target and a reason.

use deedlog_chain::Seq;
use deedlog_command::Error;
use deedlog_events::hold::{ReasonContent, Target};
use deedlog_proto as proto;
use deedlog_proto::target::Of;

const MAX_REASON_CHARS: usize = 1000;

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
