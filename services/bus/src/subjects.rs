//! The names of a ledger's stream, subjects and headers.

pub(crate) const SEQ_HEADER: &str = "Deedlog-Seq";
pub(crate) const HASH_HEADER: &str = "Deedlog-Hash";
/// Present on the last entry of an atomic batch.
pub(crate) const BATCH_END_HEADER: &str = "Deedlog-Batch-End";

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
}
