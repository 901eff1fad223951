//! The published policy, suspensions, and what rules ask of a run.

use deedlog_proto::controls_client::ControlsClient;
use deedlog_proto::run_counts_client::RunCountsClient;

use super::*;

requests! {
    /// The published policy, and the suspensions.
    retried get_controls(GetControlsRequest) -> ControlsInForce = ControlsClient::get;
    /// Puts a policy on the ledger.
    retried publish_policy(PublishPolicyRequest) -> ControlsInForce = ControlsClient::publish;
    /// Refuses a caller's calls from now on.
    retried suspend(SuspendRequest) -> ControlsInForce = ControlsClient::suspend;
    /// Ends a suspension.
    once resume(ResumeRequest) -> ControlsInForce = ControlsClient::resume;
    /// A run's allowed calls, by class.
    retried count_run(CountRunRequest) -> CountRunResponse = RunCountsClient::count;
}
