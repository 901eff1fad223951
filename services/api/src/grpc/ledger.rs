//! `deedlog.v1.Ledger`.

use deedlog_chain::{Seq, facts};
use deedlog_client::wire;
use deedlog_proto::ledger_server::Ledger;
use deedlog_proto::new_event::Facts;
use deedlog_proto::*;
use deedlog_store::Stored;
use tonic::{Request, Response, Status};

use super::{Answer, Feed, Services, given, open, status};
use crate::auth::Access;

const DEFAULT_LIMIT: u32 = 100;
const MAX_LIMIT: u32 = 1000;

impl Services {
    pub(super) async fn append_for(
        &self,
        access: &Access,
        request: AppendRequest,
    ) -> Result<AppendResponse, Status> {
        let events: Vec<_> =
            request.events.into_iter().enumerate().map(new_event).collect::<Result<_, _>>()?;
        if access.via_gateway {
            self.0.node.check_relayed(&access.principal, &events).map_err(status)?;
        }
        let positions = self
            .0
            .node
            .append(&access.principal, access.by_gateway, events)
            .await
            .map_err(status)?;
        let message = |at: deedlog_store::Position| Position {
            seq: at.seq.0,
            hash: at.hash.0.to_vec().into(),
            id: at.id,
            repeated: at.repeated,
        };
        Ok(AppendResponse { positions: positions.into_iter().map(message).collect() })
    }
}

#[tonic::async_trait]
impl Ledger for Services {
    async fn append(&self, request: Request<AppendRequest>) -> Answer<AppendResponse> {
        let (access, request) = open(request)?;
        self.append_for(&access, request).await.map(Response::new)
    }

    async fn read(&self, request: Request<ReadRequest>) -> Answer<ReadResponse> {
        let (access, request) = open(request)?;
        let limit = match request.limit {
            0 => DEFAULT_LIMIT,
            1..=MAX_LIMIT => request.limit,
            _ => {
                return Err(Status::invalid_argument(format!("limit must be at most {MAX_LIMIT}")));
            }
        };
        let stream = given(&request.stream).map(str::to_owned);
        let page = self.0.node.read(
            &access.principal,
            stream,
            Seq(request.from_seq),
            limit as usize,
            !request.omit_content,
        );
        let entries = page.await.map_err(status)?.into_iter().map(entry).collect();
        Ok(Response::new(ReadResponse { entries, size: self.0.node.reader().head().0 }))
    }

    type SubscribeStream = Feed<Entry>;

    async fn subscribe(&self, request: Request<SubscribeRequest>) -> Answer<Feed<Entry>> {
        let (access, request) = open(request)?;
        let pages =
            self.0.node.subscribe(&access.principal, Seq(request.from_seq), !request.omit_content);
        self.feed(&access, pages.map_err(status)?, entry)
    }

    async fn get_checkpoint(
        &self,
        request: Request<GetCheckpointRequest>,
    ) -> Answer<GetCheckpointResponse> {
        let (checkpoint, key) =
            self.0.node.checkpoint(&open(request)?.0.principal).await.map_err(status)?;
        let cosigned = self.0.witnesses.cosign(&self.0.node, checkpoint.clone()).await;
        // The key may have been rotated meanwhile.
        let checkpoint = if cosigned.origin == key.origin() { cosigned } else { checkpoint };
        Ok(Response::new(GetCheckpointResponse {
            note: checkpoint.to_string(),
            size: checkpoint.size.0,
            verifier_key: key.into(),
        }))
    }
    async fn get_inclusion_proof(
        &self,
        request: Request<GetInclusionProofRequest>,
    ) -> Answer<Proof> {
        let (access, request) = open(request)?;
        proof(
            self.0
                .node
                .prove_inclusion(&access.principal, Seq(request.seq), request.size.map(Seq))
                .await,
        )
    }

    async fn get_consistency_proof(
        &self,
        request: Request<GetConsistencyProofRequest>,
    ) -> Answer<Proof> {
        let (access, request) = open(request)?;
        proof(
            self.0
                .node
                .prove_consistency(&access.principal, Seq(request.old_size), request.size.map(Seq))
                .await,
        )
    }

    async fn get_receipt(&self, request: Request<GetReceiptRequest>) -> Answer<GetReceiptResponse> {
        let ((access, request), node) = (open(request)?, &self.0.node);
        let checkpoint = self
            .0
            .witnesses
            .cosign(node, node.checkpoint(&access.principal).await.map_err(status)?.0)
            .await;
        let receipt =
            node.receipt(&access.principal, Seq(request.seq), checkpoint).await.map_err(status)?;
        Ok(Response::new(GetReceiptResponse { receipt: receipt.to_string() }))
    }
}

fn proof(proven: Result<(Seq, Vec<deedlog_chain::Hash>), deedlog_node::Error>) -> Answer<Proof> {
    let (size, hashes) = proven.map_err(status)?;
    Ok(Response::new(Proof {
        size: size.0,
        hashes: hashes.iter().map(|hash| hash.0.to_vec().into()).collect(),
    }))
}

fn new_event((index, event): (usize, NewEvent)) -> Result<deedlog_store::NewEvent, Status> {
    let facts = match event.facts {
        Some(Facts::FactsJson(json)) if !json.is_empty() => facts::from_json(&json)
            .map_err(|error| Status::invalid_argument(format!("event {}: {error}", index + 1)))?
            .into(),
        Some(Facts::FactsMsgpack(bytes)) => bytes,
        _ => Default::default(),
    };
    Ok(deedlog_store::NewEvent {
        id: Some(event.id).filter(|id| !id.is_empty()),
        kind: event.kind,
        stream: event.stream,
        facts,
        content: Some(event.content).filter(|content| !content.is_empty()),
        expected_seq: event.expected_seq.map(Seq),
    })
}

fn entry(stored: Stored) -> Entry {
    wire::entry(stored.entry, stored.ends_batch)
}
