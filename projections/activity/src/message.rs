//! A row as callers see it: its facts, and as much of its texts as they may read.

use deedlog_chain::{Content, Seq};
use deedlog_events::approval::AnswerContent;
use deedlog_events::call::{DecisionContent, OutcomeContent};
use deedlog_events::memory::Texts;
use deedlog_events::{content_of, time};
use deedlog_policy::client_tools;
use deedlog_proto::{ActivityRow, Intent};
use deedlog_store::{Detail, ReadError, Reader};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::subject::Subject;
use crate::view::{Row, RowType, Status};

/// In a list, a longer text is cut.
const BRIEF_BYTES: usize = 4096;
const BRIEF_PATHS: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    /// The reason and the message.
    Brief,
    /// The reason and the arguments.
    Request,
    Whole,
}

pub fn facts_only(row: Row) -> ActivityRow {
    ActivityRow {
        r#type: row.type_name().to_owned(),
        imported: row.imported_as.is_some(),
        id: row.id,
        seq: row.seq.0,
        updated_seq: row.updated_seq.0,
        timestamp: time::format(row.occurred_us),
        class: row.class.map(|class| class.to_string()),
        server_name: row.server,
        tool_name: row.tool,
        intent: Some(Intent {
            operation_type: row.operation.map(|operation| operation.to_string()),
            data_sensitivity: row.sensitivity.map(|sensitivity| sensitivity.to_string()),
            reason: None,
        }),
        status: row.status.to_string(),
        duration_ms: row.duration_ms,
        agent: row.agent,
        principal: row.principal,
        recorded_by: row.actor,
        run_id: row.run_id,
        approved_by: row.approved_by,
        denied_by: row.declined_by,
        undoes: row.undoes,
        traceparent: row.traceparent,
        code: row.code,
        warning: row.warning,
        has_secret: row.has_secret,
        source: row.source.map(|source| source.to_string()),
        client: row.client.map(|client| client.to_string()),
        subagent: row.subagent,
        subagent_id: row.subagent_id,
        rules: row.rules,
        policy: row.policy,
        project_id: row.project_id,
        organization_id: row.organization_id,
        user: row.user,
        ..ActivityRow::default()
    }
}

pub(crate) fn with_texts(
    ledger: &Reader,
    row: Row,
    depth: Depth,
) -> Result<ActivityRow, ReadError> {
    let Row { row_type, status, seq, answer_seq, outcome_seq, .. } = row;
    let mut shown = facts_only(row);
    if row_type == RowType::Memory {
        if let Some(texts) = read_content::<Option<Texts>>(ledger, seq, &mut shown)? {
            shown.arguments_json = (depth != Depth::Brief).then(|| json!(texts).to_string());
            shown.summary = Some(Depth::Brief.shorten(texts.text)).filter(|text| !text.is_empty());
            shown.intent.get_or_insert_default().reason =
                Some(texts.reason).filter(|reason| !reason.is_empty());
        }
        return Ok(shown);
    }

    let decision: DecisionContent = read_content(ledger, seq, &mut shown)?;
    let Subject { summary, paths, has_command } = Subject::of(&decision);
    shown.is_command = has_command && client_tools::is_shell(shown.tool_name());
    shown.summary = summary.map(|text| Depth::Brief.shorten(text));
    shown.erased |= decision.was_erased;
    shown.paths = paths;
    shown.folder = decision.folder;
    let mut message = decision.message;
    if depth == Depth::Brief {
        shown.paths.truncate(BRIEF_PATHS);
        shown.paths = shown.paths.into_iter().map(|path| depth.shorten(path)).collect();
    } else {
        shown.details_json = decision.details.map(|json| json.get().to_owned());
        shown.arguments_json = decision.arguments.map(|json| json.get().to_owned());
    }
    if let Some(seq) = answer_seq {
        message = read_content::<AnswerContent>(ledger, seq, &mut shown)?.reason;
    }
    let wants_outcome = depth == Depth::Whole || depth == Depth::Brief && status != Status::Success;
    if let Some(seq) = outcome_seq.filter(|_| wants_outcome) {
        let outcome: OutcomeContent = read_content(ledger, seq, &mut shown)?;
        message = outcome.error.or(message);
        shown.response_json =
            outcome.response.filter(|_| depth == Depth::Whole).map(|json| json.get().to_owned());
    }

    shown.message = message.map(|text| depth.shorten(text));
    shown.intent.get_or_insert_default().reason = decision.reason.map(|text| depth.shorten(text));
    if let Some(name) = decision.name {
        show_unknown_name(&mut shown, &depth.shorten(name));
    }
    Ok(shown)
}

impl Depth {
    fn shorten(self, mut text: String) -> String {
        if self == Self::Brief {
            text.truncate(text.floor_char_boundary(BRIEF_BYTES));
        }
        text
    }
}

/// Notes in `shown` if the content was erased.
fn read_content<T: DeserializeOwned + Default>(
    ledger: &Reader,
    seq: Seq,
    shown: &mut ActivityRow,
) -> Result<T, ReadError> {
    let entry = ledger.get(seq, Detail::Content)?;
    shown.erased |= matches!(entry.content, Content::Erased { .. });
    Ok(content_of(&entry).unwrap_or_default())
}

/// A name that no tool has is content, so the row itself lacks it.
fn show_unknown_name(shown: &mut ActivityRow, name: &str) {
    let (server, tool) = name.split_once(':').unzip();
    shown.server_name = shown.server_name.take().or(server.map(str::to_owned));
    shown.tool_name.get_or_insert_with(|| tool.unwrap_or(name).to_owned());
}
