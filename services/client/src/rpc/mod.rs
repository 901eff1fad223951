//! The node's requests, one method each. Those that are safe to repeat are retried across a restart.

use std::time::{Duration, Instant};

use deedlog_proto::activity_client::ActivityClient;
use deedlog_proto::admin_client::AdminClient;
use deedlog_proto::erasure_client::ErasureClient;
use deedlog_proto::gateway_client::GatewayClient;
use deedlog_proto::ledger_client::LedgerClient;
use deedlog_proto::memory_client::MemoryClient;
use deedlog_proto::revisions_client::RevisionsClient;
use deedlog_proto::*;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use tonic::{Response, Status};

use crate::{Client, Error};

/// How long attempts go on after the first has failed: long enough for a follower to take the lead.
const RETRY_FOR: Duration = Duration::from_secs(12);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(400);

/// The messages of a streaming request. It ends with an error where the connection breaks.
pub type Stream<T> = BoxStream<'static, Result<T, Error>>;

macro_rules! send {
    ($client:expr, $service:ident :: $rpc:ident, $request:expr) => {{
        let mut service =
            $service::new($client.transport.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let request = $request;
        async move { service.$rpc(request).await }
    }};
}

macro_rules! requests {
    ($($(#[$doc:meta])* $how:ident $name:ident($request:ty) -> $response:ty = $service:ident :: $rpc:ident;)*) => {
        impl Client {$(
            $(#[$doc])*
            pub async fn $name(&self, request: $request) -> Result<$response, Error> {
                $how(|| send!(self, $service::$rpc, Clone::clone(&request))).await
            }
        )*}
    };
}

mod access;
mod cluster;
mod controls;
mod dashboard;
mod files;
mod hooks;
mod oversight;
mod runs;
mod sealing;

/// A memory command gets an idempotency key if it has none, so that a retry changes nothing twice.
macro_rules! commands {
    ($($(#[$doc:meta])* $name:ident($request:ty) -> $response:ty = $rpc:ident;)*) => {
        impl Client {$(
            $(#[$doc])*
            pub async fn $name(&self, mut request: $request) -> Result<$response, Error> {
                if request.idempotency_key.is_empty() {
                    request.idempotency_key = ulid::Ulid::generate().to_string();
                }
                retried(|| send!(self, MemoryClient::$rpc, request.clone())).await
            }
        )*}
    };
}

commands! {
    /// Offers a memory to the commit policy.
    commit_memory(CommitMemoryRequest) -> MemoryDecision = commit;
    /// Answers a confirmation, or a proposal.
    confirm_memory(ConfirmMemoryRequest) -> MemoryDecision = confirm;
    /// Replaces a memory's text.
    correct_memory(CorrectMemoryRequest) -> MemoryDecision = correct;
    /// Reverts a change.
    undo_memory(UndoMemoryRequest) -> MemoryDecision = undo;
    /// Hides a memory from every agent.
    forget_memory(ForgetMemoryRequest) -> MemoryDecision = forget;
    /// Keeps an output as a source, and draws candidates from it.
    ingest(IngestRequest) -> IngestResponse = ingest;
}

requests! {
    /// One page of entries.
    retried read(ReadRequest) -> ReadResponse = LedgerClient::read;
    /// Every entry from a seq on, and then each new one.
    streamed subscribe(SubscribeRequest) -> Stream<Entry> = LedgerClient::subscribe;
    /// A fresh checkpoint.
    retried checkpoint(GetCheckpointRequest) -> GetCheckpointResponse = LedgerClient::get_checkpoint;

    /// That an entry is in the tree.
    retried inclusion_proof(GetInclusionProofRequest) -> Proof = LedgerClient::get_inclusion_proof;
    /// That the tree extends an older one.
    retried consistency_proof(GetConsistencyProofRequest) -> Proof = LedgerClient::get_consistency_proof;
    /// An entry's receipt.
    retried receipt(GetReceiptRequest) -> GetReceiptResponse = LedgerClient::get_receipt;

    /// Removes content for good.
    retried erase(EraseRequest) -> EraseResponse = ErasureClient::erase;
    /// The same, with its progress first.
    streamed erase_with_progress(EraseRequest) -> Stream<EraseProgress> = ErasureClient::erase_with_progress;
    /// Stops erasure and retention.
    once add_hold(AddHoldRequest) -> Hold = ErasureClient::add_hold;
    /// The holds that stand.
    retried list_holds(ListHoldsRequest) -> ListHoldsResponse = ErasureClient::list_holds;
    /// Lifts a hold.
    once release_hold(ReleaseHoldRequest) -> Hold = ErasureClient::release_hold;

    /// Every matching row, with its arguments and response.
    streamed export_activity(ExportActivityRequest) -> Stream<ActivityRow> = ActivityClient::export;
    /// Adds another gateway's rows.
    retried import_activity(ImportActivityRequest) -> ImportActivityResponse = ActivityClient::import;
    /// One page of activity, newest first.
    retried list_activity(ListActivityRequest) -> ListActivityResponse = ActivityClient::list;
    /// One row, with its arguments and response.
    retried get_activity(GetActivityRequest) -> ActivityRow = ActivityClient::get;
    /// The entries whose content has a text.
    retried search(SearchRequest) -> SearchResponse = ActivityClient::search;
    /// Counts of activity.
    retried summarize_activity(SummarizeActivityRequest) -> SummarizeActivityResponse = ActivityClient::summarize;
    /// Each row as it changes.
    streamed watch_activity(WatchActivityRequest) -> Stream<ActivityRow> = ActivityClient::watch;

    /// Active memories, ranked for a query.
    retried context_pack(ContextPackRequest) -> ContextPackResponse = MemoryClient::context_pack;
    /// A page of memories, or of the review queue.
    retried list_memories(ListMemoriesRequest) -> ListMemoriesResponse = MemoryClient::list;
    /// Each memory as it changes.
    streamed watch_memories(WatchMemoryRequest) -> Stream<MemoryItem> = MemoryClient::watch;
    /// A memory with its revisions, events and provenance.
    retried audit_memory(AuditMemoryRequest) -> AuditMemoryResponse = RevisionsClient::audit;
    /// Each revision as it is made.
    streamed watch_revisions(WatchMemoryRequest) -> Stream<Revision> = RevisionsClient::watch;

    /// How the node stands.
    once status(StatusRequest) -> StatusResponse = AdminClient::status;
    /// Asks the node to shut down.
    once stop(StopRequest) -> StopResponse = AdminClient::stop;
    /// Folds every view again from the ledger.
    once rebuild(RebuildRequest) -> RebuildResponse = AdminClient::rebuild;
    /// Gives the owner's word on a restore, or on the clock.
    once confirm(ConfirmRequest) -> ConfirmResponse = AdminClient::confirm;
    /// Changes the key that signs checkpoints.
    once rotate_signing_key(RotateSigningKeyRequest) -> RotateSigningKeyResponse = AdminClient::rotate_signing_key;
    /// Makes a key.
    once create_key(CreateKeyRequest) -> CreateKeyResponse = AdminClient::create_key;
    /// Every key, revoked ones too.
    retried list_keys(ListKeysRequest) -> ListKeysResponse = AdminClient::list_keys;
    /// Revokes a key.
    retried revoke_key(RevokeKeyRequest) -> Key = AdminClient::revoke_key;
    /// Lets the holder of tokens in again.
    once readmit(ReadmitRequest) -> ReadmitResponse = AdminClient::readmit;

    /// Tells the node that a gateway is alive, for as long as the stream is held.
    streamed attach(AttachRequest) -> Stream<AttachResponse> = GatewayClient::attach;
    /// Calls a tool of the node's own gateway.
    once call_tool(CallToolRequest) -> CallToolResponse = GatewayClient::call_tool;
}

impl Client {
    /// Appends all of the events or none, and returns once they are synced. Each is given an id
    /// if it has none, so a retry after a broken connection appends nothing twice.
    pub async fn append(&self, mut events: Vec<NewEvent>) -> Result<Vec<Position>, Error> {
        let mut ulids = ulid::Generator::new();
        for event in events.iter_mut().filter(|event| event.id.is_empty()) {
            event.id = ulids.generate().unwrap_or_else(|_| ulid::Ulid::generate()).to_string();
        }
        let request = &AppendRequest { events };
        let response = retried(move || async move {
            if let Some(node) = &self.own_node {
                return node.append(request.clone()).await.map(Response::new);
            }
            match self.append_streams.append(&self.transport, request).await? {
                Some(answer) => Ok(Response::new(answer)),
                None => send!(self, LedgerClient::append, request.clone()).await,
            }
        });
        Ok(response.await?.positions)
    }
}

async fn once<T, F: Future<Output = Result<Response<T>, Status>>>(
    send: impl Fn() -> F,
) -> Result<T, Error> {
    Ok(send().await?.into_inner())
}

async fn retried<T, F: Future<Output = Result<Response<T>, Status>>>(
    send: impl Fn() -> F,
) -> Result<T, Error> {
    let mut failing_since = None;
    let mut pause = Duration::ZERO;
    loop {
        match once(&send).await {
            Err(error)
                if error.transient
                    && failing_since.get_or_insert_with(Instant::now).elapsed() < RETRY_FOR =>
            {
                tokio::time::sleep(pause).await;
                pause = (pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
            }
            settled => return settled,
        }
    }
}

async fn streamed<T: 'static, F>(send: impl Fn() -> F) -> Result<Stream<T>, Error>
where
    F: Future<Output = Result<Response<tonic::Streaming<T>>, Status>>,
{
    Ok(retried(send).await?.map_err(Error::from).boxed())
}
