//! A row together with its texts.

use deedlog_chain::{Content, Seq};
use deedlog_events::approval::AnswerContent;
use deedlog_events::call::{DecisionContent, OutcomeContent};
use deedlog_events::content_of;
use deedlog_events::memory::Texts;
use deedlog_store::{Detail, ReadError, Reader};
use deedlog_views::activity::{Row, RowType, Status};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

/// In a list, a longer text is cut.
const BRIEF_BYTES: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    /// The reason and the message.
    Brief,
    /// The reason and the arguments.
    Request,
    Whole,
}

pub struct Shown {
    pub row: Row,
    pub reason: Option<String>,
    /// The name that was called, where no such tool is known.
    pub unknown_name: Option<String>,
    pub message: Option<String>,
    pub arguments: Option<Box<RawValue>>,
    pub response: Option<Box<RawValue>>,
    pub erased: bool,
}

impl Shown {
    pub(crate) fn facts(row: Row) -> Self {
        Self {
            row,
            reason: None,
            unknown_name: None,
            message: None,
            arguments: None,
            response: None,
            erased: false,
        }
    }

    pub(super) fn read(ledger: &Reader, row: Row, depth: Depth) -> Result<Self, ReadError> {
        let mut shown = Self::facts(row);
        if shown.row.row_type == RowType::Memory {
            let texts: Option<Texts> = shown.content(ledger, shown.row.seq)?;
            shown.arguments = texts
                .as_ref()
                .filter(|_| depth != Depth::Brief)
                .and_then(|texts| to_raw_value(texts).ok());
            shown.reason = texts.map(|texts| texts.reason).filter(|reason| !reason.is_empty());
            return Ok(shown);
        }
        let decision: DecisionContent = shown.content(ledger, shown.row.seq)?;
        (shown.reason, shown.unknown_name, shown.message) =
            (decision.reason, decision.name, decision.message);
        shown.arguments = decision.arguments.filter(|_| depth != Depth::Brief);
        if let Some(seq) = shown.row.answer_seq {
            shown.message = shown.content::<AnswerContent>(ledger, seq)?.reason;
        }
        let wants_outcome =
            depth == Depth::Whole || depth == Depth::Brief && shown.row.status != Status::Success;
        if let Some(seq) = shown.row.outcome_seq.filter(|_| wants_outcome) {
            let outcome: OutcomeContent = shown.content(ledger, seq)?;
            shown.message = outcome.error.or(shown.message);
            shown.response = outcome.response.filter(|_| depth == Depth::Whole);
        }
        if depth == Depth::Brief {
            for text in [&mut shown.reason, &mut shown.unknown_name, &mut shown.message]
                .into_iter()
                .flatten()
            {
                text.truncate(text.floor_char_boundary(BRIEF_BYTES));
            }
        }
        Ok(shown)
    }

    fn content<T: serde::de::DeserializeOwned + Default>(
        &mut self,
        ledger: &Reader,
        seq: Seq,
    ) -> Result<T, ReadError> {
        let entry = ledger.get(seq, Detail::Content)?;
        self.erased |= matches!(entry.content, Content::Erased { .. });
        Ok(content_of(&entry).unwrap_or_default())
    }

    /// Whether the reason or the arguments hold `text`, which is in lower case.
    pub(super) fn mentions(&self, text: &str) -> bool {
        let arguments = || serde_json::from_str(self.arguments.as_ref()?.get()).ok();
        self.reason.as_ref().is_some_and(|reason| reason.to_lowercase().contains(text))
            || arguments().is_some_and(|arguments| holds(&arguments, text))
    }
}

fn holds(value: &Value, text: &str) -> bool {
    match value {
        Value::String(string) => string.to_lowercase().contains(text),
        Value::Array(items) => items.iter().any(|item| holds(item, text)),
        Value::Object(members) => members
            .iter()
            .any(|(name, value)| name.to_lowercase().contains(text) || holds(value, text)),
        scalar => scalar.to_string().contains(text),
    }
}
