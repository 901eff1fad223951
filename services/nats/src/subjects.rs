//! The names of a ledger's streams, subjects and headers.

pub const SEQ_HEADER: &str = "Deedlog-Seq";
pub const HASH_HEADER: &str = "Deedlog-Hash";
/// Present on the last entry of an atomic batch.
pub const BATCH_END_HEADER: &str = "Deedlog-Batch-End";

#[derive(Clone)]
pub struct Subjects {
    pub ledger: String,
}

impl Subjects {
    pub fn stream(&self) -> String {
        format!("DEEDLOG_{}", self.ledger.to_uppercase())
    }

    pub fn event(&self, kind: &str) -> String {
        format!("deedlog.{}.events.{kind}", self.ledger)
    }

    pub fn all_events(&self) -> String {
        self.event(">")
    }

    /// Any other of the ledger's streams. No ledger's stream of entries can have its name.
    pub fn stream_of(&self, what: &str) -> String {
        format!("DEEDLOG-{what}_{}", self.ledger).to_uppercase()
    }

    pub fn subject(&self, rest: &str) -> String {
        format!("deedlog.{}.{rest}", self.ledger)
    }

    pub fn members(&self) -> String {
        self.subject("members")
    }
}
