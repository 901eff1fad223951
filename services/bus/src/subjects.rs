//! The names of a ledger's streams, subjects and headers.

pub(crate) const SEQ_HEADER: &str = "Deedlog-Seq";
pub(crate) const HASH_HEADER: &str = "Deedlog-Hash";
/// Present on the last entry of an atomic batch.
pub(crate) const BATCH_END_HEADER: &str = "Deedlog-Batch-End";
/// Where appends are replicated: the last epoch that the publisher had committed.
pub(crate) const EPOCH_HEADER: &str = "Deedlog-Epoch";
/// On an entry that is published again after a loss: the seq at which the stream is whole again.
pub(crate) const REFILL_HEADER: &str = "Deedlog-Refill-To";
/// Where an entry's chunks stand in the content stream: their sequences, separated by commas.
pub(crate) const CONTENT_HEADER: &str = "Deedlog-Content";

#[derive(Clone)]
pub(crate) struct Subjects {
    pub(crate) ledger: String,
}

impl Subjects {
    pub(crate) fn stream(&self) -> String {
        format!("DEEDLOG_{}", self.ledger.to_uppercase())
    }

    pub(crate) fn event(&self, kind: &str) -> String {
        format!("deedlog.{}.events.{kind}", self.ledger)
    }

    pub(crate) fn all_events(&self) -> String {
        self.event(">")
    }

    pub(crate) fn content_stream(&self) -> String {
        format!("DEEDLOG-CONTENT_{}", self.ledger.to_uppercase())
    }

    pub(crate) fn content(&self, rest: impl std::fmt::Display) -> String {
        format!("deedlog.{}.content.{rest}", self.ledger)
    }

    pub(crate) fn members(&self) -> String {
        format!("deedlog.{}.members", self.ledger)
    }
}
