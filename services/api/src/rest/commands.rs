//! The routes whose request and answer are a command's own messages.

use deedlog_proto::{
    ApproveToolsRequest, CommitMemoryRequest, ConfirmMemoryRequest, ConfirmRequest,
    ConfirmResponse, ContextPackRequest, ContextPackResponse, ControlsInForce,
    CorrectMemoryRequest, DiffRequest, DiffResponse, DiffToolsRequest, DiffToolsResponse,
    ForgetMemoryRequest, GetControlsRequest, IngestRequest, IngestResponse, ListApprovalsRequest,
    ListApprovalsResponse, ListHoldsRequest, ListHoldsResponse, ListKeysRequest, ListKeysResponse,
    ListRulesRequest, ListRulesResponse, ListRunsRequest, ListRunsResponse, ListToolsRequest,
    ListToolsResponse, MemoryDecision, PromoteRequest, PromoteResponse, PublishPolicyRequest,
    ReadmitRequest, ReadmitResponse, RebuildRequest, RebuildResponse, ResumeRequest, RetireRequest,
    RetireResponse, RotateSigningKeyRequest, RotateSigningKeyResponse, SearchRequest,
    SearchResponse, StatusRequest, StatusResponse, StopRequest, StopResponse, SuspendRequest,
    TraceRequest, TraceResponse, UndoMemoryRequest, UndoPlan, UndoRequest,
};
use utoipa_axum::routes;

use super::adapter::{Routes, commands};
use super::envelope::{Answer, data};
use super::extract::{Empty, Message, Query, Session};

commands! {
    /// The entries whose content has a text, newest first
    "activity": get "/search" search_content(Query<SearchRequest>) -> SearchResponse = node.activity.search;
    /// Offers a memory to the commit policy
    "memory": post "/memory" commit_memory(Message<CommitMemoryRequest>) -> MemoryDecision = node.memory.commit;
    /// Active memories, ranked for a query. What is handed out is recorded
    "memory": post "/memory/search" search_memory(Message<ContextPackRequest>) -> ContextPackResponse = node.memory.context_pack;
    /// Keeps an output as a source, and draws candidates from it
    "memory": post "/memory/ingest" ingest_output(Message<IngestRequest>) -> IngestResponse = node.memory.ingest;
    /// Confirms, edits or rejects a memory that waits
    "memory": post "/memory/confirm" confirm_memory(Message<ConfirmMemoryRequest>) -> MemoryDecision = node.memory.confirm;
    /// Replaces a memory's text
    "memory": post "/memory/correct" correct_memory(Message<CorrectMemoryRequest>) -> MemoryDecision = node.memory.correct;
    /// Reverts a change, as a new revision
    "memory": post "/memory/undo" undo_memory(Message<UndoMemoryRequest>) -> MemoryDecision = node.memory.undo;
    /// Hides a memory from every agent
    "memory": post "/memory/forget" forget_memory(Message<ForgetMemoryRequest>) -> MemoryDecision = node.memory.forget;

    /// One page of runs, the most recently active first
    "runs": get "/runs" list_runs(Query<ListRunsRequest>) -> ListRunsResponse = node.runs.list;
    /// What an undo of a run or a call would do. It changes nothing
    "runs": get "/undo" plan_undo(Query<UndoRequest>) -> UndoPlan = plan_undo;
    /// Takes back all that can be. Repeating it repeats no step
    "runs": post "/undo" apply_undo(Message<UndoRequest>) -> UndoPlan = apply_undo;
    /// What a run, a turn or a call did to each file
    "runs": get "/diff" diff(Query<DiffRequest>) -> DiffResponse = diff;
    /// Where memories came from, which runs were handed them, and what those did afterwards
    "runs": get "/trace" trace(Query<TraceRequest>) -> TraceResponse = node.runs.trace;

    /// The calls that are held, oldest first
    "approvals": get "/approvals" list_approvals(Query<ListApprovalsRequest>) -> ListApprovalsResponse = node.approvals.list;
    /// The tools that were pinned
    "tools": get "/tools" list_tools(Query<ListToolsRequest>) -> ListToolsResponse = node.pins.list;
    /// Each change of a tool that waits for a person
    "tools": get "/tools/diff" diff_tools(Query<DiffToolsRequest>) -> DiffToolsResponse = node.pins.diff;
    /// Pins changed tools as they now are
    "tools": post "/tools/approve" approve_tools(Message<ApproveToolsRequest>) -> ListToolsResponse = node.pins.approve;

    /// The published policy, the suspensions, and the gateways that lack their last change
    "rules": get "/controls" get_controls(Empty<GetControlsRequest>) -> ControlsInForce = node.controls.get;
    /// The guards, the rules of the node's configs, and those that are published
    "rules": get "/rules" list_rules(Empty<ListRulesRequest>) -> ListRulesResponse = list_rules;
    /// Publishes a policy, which every gateway and hook then obeys beside its own config
    "rules": post "/policy" publish_policy(Message<PublishPolicyRequest>) -> ControlsInForce = node.publish_policy;
    /// Refuses the calls of an agent, of a run, or of everyone
    "rules": post "/suspend" suspend(Message<SuspendRequest>) -> ControlsInForce = node.suspend;
    /// Ends a suspension
    "rules": post "/resume" resume(Message<ResumeRequest>) -> ControlsInForce = node.resume;

    /// The holds that stand
    "erasure": get "/holds" list_holds(Empty<ListHoldsRequest>) -> ListHoldsResponse = node.erasure.list_holds;

    /// How the node stands
    "node": get "/status" get_status(Empty<StatusRequest>) -> StatusResponse = status;
    /// Answers, and then shuts the node down
    "node": post "/stop" stop_node(Empty<StopRequest>) -> StopResponse = node.stop;
    /// Makes this follower the leader, and answers once it leads
    "node": post "/promote" promote_node(Empty<PromoteRequest>) -> PromoteResponse = promote;
    /// Gives up on a member or a broker that is gone for good
    "node": post "/retire" retire_place(Message<RetireRequest>) -> RetireResponse = retire;
    /// Folds every view and the search index again, and answers when that is done
    "node": post "/rebuild" rebuild_projections(Empty<RebuildRequest>) -> RebuildResponse = node.rebuild;
    /// Gives the owner's word that a restore lacks no order, or that the system clock is right
    "node": post "/confirm" confirm_doubt(Message<ConfirmRequest>) -> ConfirmResponse = node.doubts.confirm;
    /// Signs from now on with a new key, which the old key vouches for
    "node": post "/signing-key/rotate" rotate_signing_key(Empty<RotateSigningKeyRequest>) -> RotateSigningKeyResponse = node.proofs.rotate_signing_key;
    /// Every key, revoked ones too
    "keys": get "/keys" list_keys(Empty<ListKeysRequest>) -> ListKeysResponse = node.keys.list;
    /// Lets in again the holder of OAuth tokens, who was revoked
    "keys": post "/readmit" readmit(Message<ReadmitRequest>) -> ReadmitResponse = node.keys.readmit;
}
