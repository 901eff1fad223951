//! Memory's commands, as one caller sends them. A request is written as JSON, as the MCP tools take it.

use std::sync::Arc;

use deedlog_command::{Caller, Error};
use deedlog_events::identity::{Grant, Principal, Role};
use deedlog_memory::Memory;
use deedlog_memory::view::FOLD;
use deedlog_proto::{AuditMemoryResponse, ContextPackResponse, MemoryDecision, MemoryItem};
use deedlog_testkit::Scratch;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(crate) struct Agent {
    pub(crate) memory: Arc<Memory>,
    pub(crate) caller: Caller,
}

pub(crate) fn request<T: DeserializeOwned>(fields: Value) -> T {
    serde_json::from_value(fields).unwrap()
}

pub(crate) fn id_of(decision: &MemoryDecision) -> String {
    decision.memory.as_ref().unwrap().id.clone()
}

impl Agent {
    /// An agent of the local user's.
    pub(crate) fn on(scratch: &Scratch) -> Self {
        let index_dir = scratch.projections().join("memory-search");
        let memory =
            Memory::open(scratch.ledger.clone(), scratch.projection(&FOLD), &index_dir, false);
        Self { memory: memory.unwrap(), caller: Caller::owner() }.named("local", None)
    }

    /// Another agent on the same memory.
    pub(crate) fn named(&self, name: &str, user: Option<&str>) -> Self {
        let grant =
            Grant { user: user.map(|user| user.parse().unwrap()), ..Grant::of(Role::Agent) };
        let caller = Caller::new(Principal::local_agent(&name.parse().unwrap(), grant));
        Self { memory: Arc::clone(&self.memory), caller }
    }

    pub(crate) fn owner(&self) -> Self {
        Self { memory: Arc::clone(&self.memory), caller: Caller::owner() }
    }

    pub(crate) async fn commit(&self, text: &str) -> MemoryDecision {
        self.commit_with(text, json!({})).await.unwrap()
    }

    pub(crate) async fn commit_with(
        &self,
        text: &str,
        mut fields: Value,
    ) -> Result<MemoryDecision, Error> {
        fields["canonical_text"] = text.into();
        self.memory.commit(&self.caller, request(fields)).await
    }

    /// Commits, confirms where that is needed, and gives the id.
    pub(crate) async fn stored(&self, text: &str, fields: Value) -> String {
        let mut decision = self.commit_with(text, fields).await.unwrap();
        if let Some(id) = decision.confirmation_id {
            decision = self.confirm(json!({ "confirmation_id": id })).await.unwrap();
        }
        assert_eq!(decision.status, "committed");
        id_of(&decision)
    }

    pub(crate) async fn confirm(&self, fields: Value) -> Result<MemoryDecision, Error> {
        self.memory.confirm(&self.caller, request(fields)).await
    }

    pub(crate) async fn correct(&self, id: &str, text: &str) -> Result<MemoryDecision, Error> {
        self.memory
            .correct(&self.caller, request(json!({ "memory_id": id, "canonical_text": text })))
            .await
    }

    pub(crate) async fn undo(&self, fields: Value) -> Result<MemoryDecision, Error> {
        self.memory.undo(&self.caller, request(fields)).await
    }

    pub(crate) async fn forget(&self, id: &str) -> Result<MemoryDecision, Error> {
        self.memory.forget(&self.caller, request(json!({ "memory_id": id }))).await
    }

    pub(crate) async fn audit(&self, id: &str) -> Result<AuditMemoryResponse, Error> {
        self.memory.audit(&self.caller, request(json!({ "memory_id": id }))).await
    }

    pub(crate) async fn list(&self) -> Vec<MemoryItem> {
        self.memory.list(&self.caller, request(json!({ "limit": 200 }))).await.unwrap().memories
    }

    pub(crate) async fn pack(&self, fields: Value) -> ContextPackResponse {
        self.memory.context_pack(&self.caller, request(fields)).await.unwrap()
    }

    /// The texts that a query finds, in the order of the alphabet.
    pub(crate) async fn recall(&self, query: &str) -> Vec<String> {
        let found = self.pack(json!({ "query": query })).await.relevant_memories;
        let mut texts: Vec<String> =
            found.into_iter().map(|item| item.canonical_text.unwrap()).collect();
        texts.sort();
        texts
    }
}
