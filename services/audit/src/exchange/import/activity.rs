//! What one row of an export means.

use deedlog_activity::view::Status;
use deedlog_events::Id;
use deedlog_events::call::{Class, Code, DataSensitivity, Variant};
use deedlog_events::origin::{Client, Source};
use deedlog_proto::ActivityRow;
use serde_json::value::RawValue;

use super::fields::{Row, flag, id, name, one_of, prose, time_us, whole_number, word};
use super::source::Fields;

pub(super) const REQUIRED: [&str; 4] = ["id", "type", "status", "timestamp"];
/// Every export of ours has it, and none of MCPProxy's.
pub(super) const OUR_FIELD: &str = "erased";

/// A row of an export. Up to `has_secret`, its fields are fit to be facts.
#[derive(Debug, Clone)]
pub struct Activity {
    /// Where it starts in the file.
    pub line: u64,
    pub id: Id,
    pub occurred_us: i64,
    /// The source's own word, such as `policy_decision`.
    pub source_type: String,
    /// Never `running` or `held`.
    pub status: Status,
    pub server: Option<String>,
    pub tool: Option<String>,
    pub agent: Option<String>,
    /// The work session, or else the MCP session.
    pub run_id: Option<Id>,
    pub operation: Option<Class>,
    pub sensitivity: Option<DataSensitivity>,
    pub duration_ms: Option<u64>,
    /// Whether the source detected a secret. It may not have masked it.
    pub has_secret: bool,
    pub reason: Option<String>,
    pub arguments: Option<Box<RawValue>>,
    pub response: Option<Box<RawValue>>,
    /// The text of the failure or the refusal, or else the source's word for a status that we lack.
    pub error: Option<String>,
    /// What else one of our own exports says of it.
    pub rest: ActivityRow,
}

impl Activity {
    pub(super) fn read(line: u64, fields: Fields) -> Result<Self, String> {
        let row = Row(fields);
        let is_ours = row.has(OUR_FIELD);
        let rest = if is_ours { our_fields(&row)? } else { ActivityRow::default() };
        // A name that no tool has is content, and may be any text.
        let called =
            if rest.code.as_deref() == Some(Code::UnknownTool.as_str()) { prose } else { name };
        let source_type = row.required("type", word)?;
        let source_status = row.required("status", word)?;
        let status = status(&source_status, &source_type)?;
        let intent = |name| {
            [format!("metadata.intent.{name}"), format!("intent.{name}"), String::from(name)]
        };
        let variant: Option<Variant> = row
            .first(["metadata.tool_variant", "tool_variant"], |text| Ok(text.parse().ok()))?
            .flatten();
        let refusal = row.first(["metadata.reason"], prose)?.filter(|_| status != Status::Success);
        let own_word = (source_status != status.as_str())
            .then(|| format!("its status in the source is {source_status}"));
        Ok(Self {
            line,
            id: row.required("id", id)?,
            occurred_us: row.required("timestamp", time_us)?,
            source_type,
            status,
            server: row.first(["server_name"], called)?,
            tool: row.first(["tool_name", "metadata.internal_tool_name"], called)?,
            agent: row.first(
                [
                    "agent",
                    "agent_name",
                    "arguments._auth_agent_name",
                    "metadata._auth_agent_name",
                    "_auth_agent_name",
                    "metadata.client_name",
                ],
                name,
            )?,
            run_id: row.first(["run_id", "work_session_id", "session_id"], id)?,
            operation: row
                .first(intent("operation_type"), one_of)?
                .or(variant.and_then(Variant::operation)),
            sensitivity: row.first(intent("data_sensitivity"), one_of)?,
            // For a duration that it did not measure, MCPProxy's JSON has nothing and its CSV has 0.
            duration_ms: row.first(["duration_ms"], whole_number)?.filter(|ms| is_ours || *ms > 0),
            has_secret: row.first(["has_secret", "has_sensitive_data"], flag)?.unwrap_or(false),
            reason: row.first(intent("reason"), prose)?,
            arguments: row.json("arguments")?,
            response: row.json("response")?,
            error: row.first(["message", "error_message"], prose)?.or(refusal).or(own_word),
            rest,
        })
    }
}

/// The fields that only our own exports have.
fn our_fields(row: &Row) -> Result<ActivityRow, String> {
    let text = |path| row.first([path], name);
    let word = |path| row.first([path], word);
    Ok(ActivityRow {
        class: row.first(["class"], one_of::<Class>)?.map(|it| it.to_string()),
        source: row.first(["source"], one_of::<Source>)?.map(|it| it.to_string()),
        client: row.first(["client"], one_of::<Client>)?.map(|it| it.to_string()),
        principal: text("principal")?.unwrap_or_default(),
        approved_by: text("approved_by")?,
        denied_by: text("denied_by")?,
        project_id: row.first(["project_id"], one_of::<Id>)?.map(String::from),
        organization_id: row.first(["organization_id"], one_of::<Id>)?.map(String::from),
        user: row.first(["user"], one_of::<Id>)?.map(String::from),
        code: word("code")?,
        warning: word("warning")?,
        undoes: text("undoes")?,
        traceparent: text("traceparent")?,
        subagent: text("subagent")?,
        subagent_id: text("subagent_id")?,
        rules: row.texts("rules"),
        policy: row.first(["policy"], one_of)?,
        erased: row.first(["erased"], flag)?.unwrap_or(false),
        summary: row.first(["summary"], prose)?,
        folder: row.first(["folder"], prose)?,
        paths: row.texts("paths"),
        details_json: row.json("details")?.map(|json| json.get().to_owned()),
        ..ActivityRow::default()
    })
}

fn status(own: &str, source_type: &str) -> Result<Status, String> {
    match own.parse() {
        Ok(Status::Running | Status::Held) => Ok(Status::Unknown),
        Ok(status) => Ok(status),
        // Shed by a limit on concurrency, before it reached its server.
        Err(_) if own == "rejected" => Ok(Status::Blocked),
        Err(_) if source_type.ends_with("tool_call") => Err(format!(
            "status is {own:?}, but that of a call must be success, error, blocked or rejected"
        )),
        // Other types of row have words of their own.
        Err(_) => Ok(Status::Unknown),
    }
}
