//! What coding agents do.

use deedlog_proto::hooks_client::HooksClient;

use super::*;

requests! {
    /// Records one event of a coding agent's run.
    retried report_hook(HookRequest) -> HookResponse = HooksClient::report;
    /// Adds a part of a run from its transcript.
    retried import_session(ImportSessionRequest) -> ImportActivityResponse = HooksClient::import;
    /// Records times in which hooks were paused.
    retried record_pauses(RecordPausesRequest) -> RecordPausesResponse = HooksClient::record_pauses;
    /// For a gateway: takes over the call that a hook has just recorded.
    retried claim_call(ClaimCallRequest) -> ClaimCallResponse = HooksClient::claim;
}
