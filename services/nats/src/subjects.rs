//! The names of a ledger's streams, subjects and headers.

pub const SEQ_HEADER: &str = "Deedlog-Seq";
pub const HASH_HEADER: &str = "Deedlog-Hash";
/// Present on the last entry of an atomic batch.
pub const BATCH_END_HEADER: &str = "Deedlog-Batch-End";
/// Where appends are replicated: the last epoch that the publisher had committed.
pub const EPOCH_HEADER: &str = "Deedlog-Epoch";
/// On an entry that is published again after a loss: the seq at which the stream is whole again.
pub const REFILL_HEADER: &str = "Deedlog-Refill-To";
/// Where an entry's chunks stand in the content stream: their sequences, separated by commas.
pub const CONTENT_HEADER: &str = "Deedlog-Content";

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

    pub fn content_stream(&self) -> String {
        format!("DEEDLOG-CONTENT_{}", self.ledger.to_uppercase())
    }

    pub fn content(&self, rest: impl std::fmt::Display) -> String {
        format!("deedlog.{}.content.{rest}", self.ledger)
    }

    pub fn members(&self) -> String {
        format!("deedlog.{}.members", self.ledger)
    }
}
