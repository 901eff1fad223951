//! Approvals and pins.

use deedlog_proto::approvals_client::ApprovalsClient;
use deedlog_proto::tools_client::ToolsClient;

use super::*;

requests! {
    /// The calls that are held.
    retried list_approvals(ListApprovalsRequest) -> ListApprovalsResponse = ApprovalsClient::list;
    /// Approves or denies a held call.
    retried answer_approval(AnswerApprovalRequest) -> Approval = ApprovalsClient::answer;
    /// The caller's held call that a call repeats.
    retried match_approval(MatchApprovalRequest) -> MatchApprovalResponse = ApprovalsClient::r#match;

    /// The tools that were pinned.
    retried list_tools(ListToolsRequest) -> ListToolsResponse = ToolsClient::list;
    /// How tools differ from their pins.
    retried diff_tools(DiffToolsRequest) -> DiffToolsResponse = ToolsClient::diff;
    /// Pins changed tools as they now are.
    once approve_tools(ApproveToolsRequest) -> ListToolsResponse = ToolsClient::approve;
    /// Records what a server lists.
    retried observe_tools(ObserveToolsRequest) -> ObserveToolsResponse = ToolsClient::observe;
}
