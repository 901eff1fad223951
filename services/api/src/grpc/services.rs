//! Which command each gRPC method is.

use deedlog_proto as proto;
use tonic::service::Routes;
use tonic::{Request, Response};

use super::adapter::{Answer, Messages, Services, services};
use crate::authenticated::Authenticated;

services! {
    ledger_server::Ledger by LedgerServer, MAX_MESSAGE_BYTES {
        fn append(AppendRequest) -> AppendResponse = node.entries.append;
        fn read(ReadRequest) -> ReadResponse = node.entries.read;
        fn get_checkpoint(GetCheckpointRequest) -> GetCheckpointResponse = node.proofs.checkpoint;
        fn get_inclusion_proof(GetInclusionProofRequest) -> Proof = node.proofs.inclusion;
        fn get_consistency_proof(GetConsistencyProofRequest) -> Proof = node.proofs.consistency;
        fn get_receipt(GetReceiptRequest) -> GetReceiptResponse = node.proofs.receipt;
        stream subscribe(SubscribeRequest) -> SubscribeStream<Entry> = node.entries.subscribe;
    }

    activity_server::Activity by ActivityServer, MAX_MESSAGE_BYTES {
        fn list(ListActivityRequest) -> ListActivityResponse = node.activity.list;
        fn get(GetActivityRequest) -> ActivityRow = node.activity.get;
        fn search(SearchRequest) -> SearchResponse = node.activity.search;
        fn summarize(SummarizeActivityRequest) -> SummarizeActivityResponse = node.activity.summarize;
        fn import(ImportActivityRequest) -> ImportActivityResponse = node.activity.import;
        stream watch(WatchActivityRequest) -> WatchStream<ActivityRow> = node.activity.watch;
        stream export(ExportActivityRequest) -> ExportStream<ActivityRow> = node.activity.export;
    }

    memory_server::Memory by MemoryServer, MAX_SMALL_MESSAGE_BYTES {
        fn commit(CommitMemoryRequest) -> MemoryDecision = node.memory.commit;
        fn confirm(ConfirmMemoryRequest) -> MemoryDecision = node.memory.confirm;
        fn correct(CorrectMemoryRequest) -> MemoryDecision = node.memory.correct;
        fn undo(UndoMemoryRequest) -> MemoryDecision = node.memory.undo;
        fn forget(ForgetMemoryRequest) -> MemoryDecision = node.memory.forget;
        fn ingest(IngestRequest) -> IngestResponse = node.memory.ingest;
        fn context_pack(ContextPackRequest) -> ContextPackResponse = node.memory.context_pack;
        fn list(ListMemoriesRequest) -> ListMemoriesResponse = node.memory.list;
        stream watch(WatchMemoryRequest) -> WatchStream<MemoryItem> = node.memory.watch;
    }

    revisions_server::Revisions by RevisionsServer, MAX_SMALL_MESSAGE_BYTES {
        fn audit(AuditMemoryRequest) -> AuditMemoryResponse = node.memory.audit;
        stream watch(WatchMemoryRequest) -> WatchStream<Revision> = node.memory.watch_revisions;
    }

    runs_server::Runs by RunsServer, MAX_SMALL_MESSAGE_BYTES {
        fn list(ListRunsRequest) -> ListRunsResponse = node.runs.list;
        fn get(GetRunRequest) -> GetRunResponse = node.runs.get;
        fn find(FindRunRequest) -> Run = node.runs.find_by_short_name;
        fn plan_undo(UndoRequest) -> UndoPlan = plan_undo;
        fn apply_undo(UndoRequest) -> UndoPlan = apply_undo;
        fn diff(DiffRequest) -> DiffResponse = diff;
        fn trace(TraceRequest) -> TraceResponse = node.runs.trace;
        stream watch(WatchRunsRequest) -> WatchStream<Run> = node.runs.watch;
    }

    hooks_server::Hooks by HooksServer, MAX_SMALL_MESSAGE_BYTES {
        fn report(HookRequest) -> HookResponse = agents().report;
        fn import(ImportSessionRequest) -> ImportActivityResponse = agents().import;
        fn record_pauses(RecordPausesRequest) -> RecordPausesResponse = agents().record_pauses;
        fn claim(ClaimCallRequest) -> ClaimCallResponse = agents().claim;
    }

    files_server::Files by FilesServer, MAX_MESSAGE_BYTES {
        fn open(OpenFilesRequest) -> OpenFilesResponse = node.erasure.open_files;
        fn record(RecordFilesRequest) -> RecordFilesResponse = agents().record_files;
        fn evict(EvictFilesRequest) -> EvictFilesResponse = node.erasure.evict_files;
        fn find_erased(ErasedFilesRequest) -> ErasedFilesResponse = node.erasure.find_erased_files;
        fn clear(ErasedFilesRequest) -> RecordFilesResponse = node.erasure.clear_files;
        stream list(UndoRequest) -> ListStream<FileList> = node.runs.file_lists;
    }

    undoing_server::Undoing by UndoingServer, MAX_SMALL_MESSAGE_BYTES {
        fn check(UndoRequest) -> NoteUndoResponse = node.runs.check_undo;
        fn get_inverse(GetInverseRequest) -> GetInverseResponse = node.runs.inverse;
        fn note(NoteUndoRequest) -> NoteUndoResponse = node.runs.note_undo;
        fn end(UndoRequest) -> Run = node.runs.end_undo;
        stream begin(UndoRequest) -> BeginStream<UndoPlan> = node.runs.begin_undo;
    }

    approvals_server::Approvals by ApprovalsServer, MAX_SMALL_MESSAGE_BYTES {
        fn list(ListApprovalsRequest) -> ListApprovalsResponse = node.approvals.list;
        fn answer(AnswerApprovalRequest) -> Approval = node.approvals.answer;
        fn r#match(MatchApprovalRequest) -> MatchApprovalResponse = node.approvals.find_repeated;
    }

    controls_server::Controls by ControlsServer, MAX_SMALL_MESSAGE_BYTES {
        fn get(GetControlsRequest) -> ControlsInForce = node.controls.get;
        fn publish(PublishPolicyRequest) -> ControlsInForce = node.publish_policy;
        fn suspend(SuspendRequest) -> ControlsInForce = node.suspend;
        fn resume(ResumeRequest) -> ControlsInForce = node.resume;
    }
    run_counts_server::RunCounts by RunCountsServer, MAX_SMALL_MESSAGE_BYTES {
        fn count(CountRunRequest) -> CountRunResponse = node.runs.count;
    }
    tools_server::Tools by ToolsServer, MAX_MESSAGE_BYTES {
        fn list(ListToolsRequest) -> ListToolsResponse = node.pins.list;
        fn diff(DiffToolsRequest) -> DiffToolsResponse = node.pins.diff;
        fn approve(ApproveToolsRequest) -> ListToolsResponse = node.pins.approve;
        fn observe(ObserveToolsRequest) -> ObserveToolsResponse = node.pins.observe;
    }

    erasure_server::Erasure by ErasureServer, MAX_SMALL_MESSAGE_BYTES {
        fn erase(EraseRequest) -> EraseResponse = node.erasure.erase;
        fn add_hold(AddHoldRequest) -> Hold = node.erasure.add_hold;
        fn list_holds(ListHoldsRequest) -> ListHoldsResponse = node.erasure.list_holds;
        fn release_hold(ReleaseHoldRequest) -> Hold = node.erasure.release_hold;
        stream erase_with_progress(EraseRequest) -> EraseWithProgressStream<EraseProgress> = node.erasure.erase_with_progress;
    }

    evidence_server::Evidence by EvidenceServer, MAX_SMALL_MESSAGE_BYTES {
        fn report(ReportRequest) -> ReportResponse = node.evidence.report;
        stream verify(VerifyRequest) -> VerifyStream<VerifyProgress> = node.evidence.verify;
        stream export_bundle(ExportBundleRequest) -> ExportBundleStream<BundlePiece> = node.evidence.export_bundle;
    }

    admin_server::Admin by AdminServer, MAX_SMALL_MESSAGE_BYTES {
        fn status(StatusRequest) -> StatusResponse = status;
        fn stop(StopRequest) -> StopResponse = node.stop;
        fn create_key(CreateKeyRequest) -> CreateKeyResponse = node.keys.create;
        fn list_keys(ListKeysRequest) -> ListKeysResponse = node.keys.list;
        fn revoke_key(RevokeKeyRequest) -> Key = node.revoke_key;
        fn readmit(ReadmitRequest) -> ReadmitResponse = node.keys.readmit;
        fn rotate_signing_key(RotateSigningKeyRequest) -> RotateSigningKeyResponse = node.proofs.rotate_signing_key;
        fn rebuild(RebuildRequest) -> RebuildResponse = node.rebuild;
        fn confirm(ConfirmRequest) -> ConfirmResponse = node.doubts.confirm;
    }

    cluster_server::Cluster by ClusterServer, MAX_SMALL_MESSAGE_BYTES {
        fn promote(PromoteRequest) -> PromoteResponse = promote;
        fn retire(RetireRequest) -> RetireResponse = retire;
        fn list_signers(ListSignersRequest) -> ListSignersResponse = node.proofs.signers;
    }

    dashboard_server::Dashboard by DashboardServer, MAX_SMALL_MESSAGE_BYTES {
        fn open_port(OpenPortRequest) -> OpenPortResponse = open_port;
        fn create_sign_in(CreateSignInRequest) -> CreateSignInResponse = create_sign_in;
        fn histogram(HistogramRequest) -> HistogramResponse = node.activity.histogram;
        fn add_config(AddConfigRequest) -> AddConfigResponse = add_config;
        fn list_rules(ListRulesRequest) -> ListRulesResponse = list_rules;
    }

    access_server::Access by AccessServer, MAX_SMALL_MESSAGE_BYTES {
        fn get_keyring(GetKeyringRequest) -> GetKeyringResponse = node.keys.keyring_for_gateway;
        fn record_failed_sign_ins(RecordFailedSignInsRequest) -> RecordFailedSignInsResponse = node.keys.record_failed_sign_ins;
        fn find_erased_calls(FindErasedCallsRequest) -> FindErasedCallsResponse = node.erasure.find_erased_calls;
    }

    sealing_server::Sealing by SealingServer, MAX_SMALL_MESSAGE_BYTES {
        fn wrap_key(WrapKeyRequest) -> WrapKeyResponse = node.sealing.wrap_key;
        fn get_result_key(GetResultKeyRequest) -> GetResultKeyResponse = node.sealing.result_key;
        fn find_keyed_call(FindKeyedCallRequest) -> FindKeyedCallResponse = node.sealing.find_keyed_call;
    }
}
