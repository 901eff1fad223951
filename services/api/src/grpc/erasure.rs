//! `deedlog.v1.Erasure`.

use deedlog_chain::Seq;
use deedlog_events::{hold, memory, time};
use deedlog_node::Error;
use deedlog_proto::erasure_server::Erasure;
use deedlog_proto::target::Of;
use deedlog_proto::*;
use tonic::{Request, Response, Status};

use super::{Answer, Services, open, status};

const MAX_LISTED: usize = 1000;

#[tonic::async_trait]
impl Erasure for Services {
    async fn erase(&self, request: Request<EraseRequest>) -> Answer<EraseResponse> {
        let (access, request) = open(request)?;
        let erasure = self
            .0
            .node
            .erase(&access.principal, target(request.target)?, &request.reason, request.dry_run)
            .await
            .map_err(status)?;
        Ok(Response::new(EraseResponse {
            erased: erasure.seqs.iter().count() as u64,
            seqs: erasure.seqs.iter().take(MAX_LISTED).map(|seq| seq.0).collect(),
            recorded: erasure.recorded.iter().map(|seq| seq.0).collect(),
            sources: erasure.sources.iter().map(memory::source_id).collect(),
            owed: erasure.owed,
        }))
    }

    async fn add_hold(&self, request: Request<AddHoldRequest>) -> Answer<Hold> {
        let (access, request) = open(request)?;
        Ok(Response::new(message(
            self.0
                .node
                .add_hold(&access.principal, target(request.target)?, &request.reason)
                .await
                .map_err(status)?,
        )))
    }

    async fn list_holds(&self, request: Request<ListHoldsRequest>) -> Answer<ListHoldsResponse> {
        let holds = self.0.node.list_holds(&open(request)?.0.principal).map_err(status)?;
        Ok(Response::new(ListHoldsResponse { holds: holds.into_iter().map(message).collect() }))
    }

    async fn release_hold(&self, request: Request<ReleaseHoldRequest>) -> Answer<Hold> {
        let (access, request) = open(request)?;
        Ok(Response::new(message(
            self.0
                .node
                .release_hold(&access.principal, Seq(request.id), &request.reason)
                .await
                .map_err(status)?,
        )))
    }
}

fn target(target: Option<Target>) -> Result<hold::Target, Status> {
    let target = match target.and_then(|target| target.of) {
        Some(Of::MemoryId(id)) => Error::parse("memory_id", &id).map(hold::Target::Memory),
        Some(Of::CallId(id)) => Error::parse("call_id", &id).map(hold::Target::Call),
        Some(Of::RunId(id)) => Error::parse("run_id", &id).map(hold::Target::Run),
        Some(Of::Seq(seq)) => Ok(hold::Target::Seq(Seq(seq))),
        Some(Of::All(true)) => Ok(hold::Target::All),
        Some(Of::All(false)) | None => Err(Error::Invalid("a target is needed".into())),
    };
    target.map_err(status)
}

fn message(hold: deedlog_node::erasure::Hold) -> Hold {
    Hold {
        id: hold.id.0,
        target: hold.target.to_string(),
        reason: hold.reason,
        actor: hold.actor,
        created_at: time::format(hold.time_us),
    }
}
