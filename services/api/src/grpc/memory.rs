//! `deedlog.v1.Memory` and `deedlog.v1.Revisions`.

use deedlog_chain::Seq;
use deedlog_events::memory::MemoryType;
use deedlog_node::memory as node;
use deedlog_proto::memory_server::Memory;
use deedlog_proto::revisions_server::Revisions;
use deedlog_proto::*;
use tonic::{Request, Response};

use super::memory_messages::{decision, event, identity, ingested, item, provenance, revision};
use super::{Answer, Feed, Services, open, status};

#[tonic::async_trait]
impl Memory for Services {
    async fn commit(&self, request: Request<CommitMemoryRequest>) -> Answer<MemoryDecision> {
        let (access, request) = open(request)?;
        let commit = node::Commit {
            idempotency_key: request.idempotency_key,
            title: request.title,
            canonical_text: request.canonical_text,
            memory_type: request.memory_type,
            domain: request.domain,
            sensitivity: request.sensitivity,
            source_type: request.source_type,
            intent: request.intent,
            confidence: request.confidence,
            source_refs: request.source_refs,
            contradiction_refs: request.contradiction_refs,
            conversation_excerpt: request.conversation_excerpt,
            rationale: request.rationale,
        };
        self.decided(
            self.0.node.commit_memory(&access.principal, identity(request.identity), commit).await,
        )
    }

    async fn confirm(&self, request: Request<ConfirmMemoryRequest>) -> Answer<MemoryDecision> {
        let (access, request) = open(request)?;
        let confirm = node::Confirm {
            idempotency_key: request.idempotency_key,
            confirmation_id: request.confirmation_id,
            action: request.action,
            keep_both: request.keep_both,
            title: request.title,
            canonical_text: request.canonical_text,
            reason: request.reason,
        };
        self.decided(
            self.0
                .node
                .confirm_memory(&access.principal, identity(request.identity), confirm)
                .await,
        )
    }

    async fn correct(&self, request: Request<CorrectMemoryRequest>) -> Answer<MemoryDecision> {
        let (access, request) = open(request)?;
        let correct = node::Correct {
            idempotency_key: request.idempotency_key,
            memory_id: request.memory_id,
            title: request.title,
            canonical_text: request.canonical_text,
            reason: request.reason,
            expected_revision: request.expected_revision,
        };
        self.decided(
            self.0
                .node
                .correct_memory(&access.principal, identity(request.identity), correct)
                .await,
        )
    }

    async fn undo(&self, request: Request<UndoMemoryRequest>) -> Answer<MemoryDecision> {
        let (access, request) = open(request)?;
        let UndoMemoryRequest { identity: who, idempotency_key, memory_id, reason, to_revision } =
            request;
        let undo = node::Undo { idempotency_key, memory_id, reason, to_revision };
        self.decided(self.0.node.undo_memory(&access.principal, identity(who), undo).await)
    }

    async fn forget(&self, request: Request<ForgetMemoryRequest>) -> Answer<MemoryDecision> {
        let (access, request) = open(request)?;
        let ForgetMemoryRequest { identity: who, idempotency_key, memory_id, reason } = request;
        let forget = node::Forget { idempotency_key, memory_id, reason };
        self.decided(self.0.node.forget_memory(&access.principal, identity(who), forget).await)
    }

    async fn ingest(&self, request: Request<IngestRequest>) -> Answer<IngestResponse> {
        let (access, request) = open(request)?;
        let ingest = node::Ingest {
            idempotency_key: request.idempotency_key,
            title: request.title,
            content: request.content,
            output_type: request.output_type,
            domain: request.domain,
            sensitivity: request.sensitivity,
            propose_memory: request.propose_memory,
        };
        let answer = self
            .0
            .node
            .ingest_agent_output(&access.principal, identity(request.identity), ingest)
            .await
            .map_err(status)?;
        let hash = self.hash(answer.seq)?;
        Ok(Response::new(ingested(answer, hash)))
    }

    async fn context_pack(
        &self,
        request: Request<ContextPackRequest>,
    ) -> Answer<ContextPackResponse> {
        let (access, request) = open(request)?;
        let wanted = node::PackRequest {
            query: request.query,
            domains: request.domains,
            projects: request.projects,
            sensitivity_allowed: request.sensitivity_allowed,
            max_items: request.max_items,
            max_tokens: request.max_tokens,
            as_of: request.as_of,
        };
        let pack = self
            .0
            .node
            .context_pack(&access.principal, identity(request.identity), wanted)
            .await
            .map_err(status)?;
        let relevant_memories: Vec<MemoryItem> = pack.items.into_iter().map(item).collect();
        let of_type = |wanted: MemoryType| {
            relevant_memories
                .iter()
                .filter(|memory| memory.memory_type == wanted.as_str())
                .cloned()
                .collect()
        };
        Ok(Response::new(ContextPackResponse {
            decisions: of_type(MemoryType::Decision),
            open_loops: of_type(MemoryType::OpenLoop),
            relevant_memories,
            sources: pack.sources.into_iter().map(provenance).collect(),
            warnings: pack.warnings,
            seq: pack.seq.0,
            hash: self.hash(pack.seq)?,
        }))
    }

    async fn list(&self, request: Request<ListMemoriesRequest>) -> Answer<ListMemoriesResponse> {
        let (access, request) = open(request)?;
        let listing = node::Listing {
            status: request.status,
            limit: request.limit,
            as_of: request.as_of,
            cursor: request.cursor,
        };
        let node::Listed { items, next_cursor, recorded } = self
            .0
            .node
            .list_memories(&access.principal, identity(request.identity), listing)
            .await
            .map_err(status)?;
        Ok(Response::new(ListMemoriesResponse {
            memories: items.into_iter().map(item).collect(),
            next_cursor,
            seq: recorded.map(|seq| seq.0),
            hash: recorded.map(|seq| self.hash(seq)).transpose()?,
        }))
    }

    type WatchStream = Feed<MemoryItem>;

    async fn watch(&self, request: Request<WatchMemoryRequest>) -> Answer<Feed<MemoryItem>> {
        let (access, request) = open(request)?;
        let pages = self.0.node.watch_memories(
            &access.principal,
            identity(request.identity),
            request.from_seq.map(Seq),
        );
        self.feed(&access, pages.map_err(status)?, item)
    }
}

#[tonic::async_trait]
impl Revisions for Services {
    async fn audit(&self, request: Request<AuditMemoryRequest>) -> Answer<AuditMemoryResponse> {
        let (access, request) = open(request)?;
        let audit = self.0.node.audit_memory(
            &access.principal,
            identity(request.identity),
            &request.memory_id,
            &request.as_of,
        );
        let audit = audit.await.map_err(status)?;
        Ok(Response::new(AuditMemoryResponse {
            seq: audit.recorded.map(|seq| seq.0),
            hash: audit.recorded.map(|seq| self.hash(seq)).transpose()?,
            memory: Some(item(audit.memory)),
            revisions: audit.steps.into_iter().map(revision).collect(),
            events: audit.events.into_iter().map(event).collect(),
            provenance_links: vec![provenance(audit.provenance)],
        }))
    }

    type WatchStream = Feed<Revision>;

    async fn watch(&self, request: Request<WatchMemoryRequest>) -> Answer<Feed<Revision>> {
        let (access, request) = open(request)?;
        let pages = self.0.node.watch_revisions(
            &access.principal,
            identity(request.identity),
            request.from_seq.map(Seq),
        );
        self.feed(&access, pages.map_err(status)?, revision)
    }
}

impl Services {
    fn decided(&self, answer: Result<node::Answer, deedlog_node::Error>) -> Answer<MemoryDecision> {
        let answer = answer.map_err(status)?;
        let hash = self.hash(answer.seq)?;
        Ok(Response::new(decision(answer, hash)))
    }

    fn hash(&self, seq: Seq) -> Result<String, tonic::Status> {
        self.0
            .node
            .reader()
            .hash(seq)
            .map(|hash| hash.to_string())
            .map_err(|error| status(error.into()))
    }
}
