//! What one row of an export means.

use deedlog_activity::view::Status;
use deedlog_events::call::{Class, DataSensitivity, Variant};
use deedlog_events::{Id, MAX_NAME_BYTES};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::source::Fields;

pub(super) const REQUIRED: [&str; 4] = ["id", "type", "status", "timestamp"];
const MAX_WORD_BYTES: usize = 64;

/// A row of another gateway's export. Up to `has_secret`, its fields are fit to be facts.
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
}

impl Activity {
    pub(super) fn read(line: u64, fields: Fields) -> Result<Self, String> {
        let row = Row(fields);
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
            server: row.first(["server_name"], name)?,
            tool: row.first(["tool_name", "metadata.internal_tool_name"], name)?,
            agent: row.first(["agent_name", "metadata.client_name"], name)?,
            run_id: row.first(["work_session_id", "session_id"], id)?,
            operation: row
                .first(intent("operation_type"), one_of)?
                .or(variant.and_then(Variant::operation)),
            sensitivity: row.first(intent("data_sensitivity"), one_of)?,
            // For a duration that it did not measure, the source's JSON has nothing and its CSV has 0.
            duration_ms: row.first(["duration_ms"], whole_number)?.filter(|ms| *ms > 0),
            has_secret: row.first(["has_sensitive_data"], flag)?.unwrap_or(false),
            reason: row.first(intent("reason"), prose)?,
            arguments: row.json("arguments")?,
            response: row.json("response")?,
            error: row.first(["error_message"], prose)?.or(refusal).or(own_word),
        })
    }
}

struct Row(Fields);

impl Row {
    /// A dotted path names a nested member, or a column that a nested member was flattened into.
    fn get(&self, path: &str) -> Option<&Value> {
        let nested = || {
            let mut names = path.split('.');
            let outer = self.0.get(names.next()?)?;
            names.try_fold(outer, |value, name| value.get(name))
        };
        self.0.get(path).or_else(nested).filter(|value| !value.is_null())
    }

    /// Reads the first of `paths` that has a value.
    fn first<T>(
        &self,
        paths: impl IntoIterator<Item: AsRef<str>>,
        read: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, String> {
        for path in paths {
            let path = path.as_ref();
            let text = match self.get(path) {
                None => continue,
                Some(Value::String(text)) if text.trim().is_empty() => continue,
                Some(Value::String(text)) => text.clone(),
                Some(Value::Array(_) | Value::Object(_)) => {
                    return Err(format!("{path} must be one value, not a list or an object"));
                }
                Some(scalar) => scalar.to_string(),
            };
            let shown = &text[..text.floor_char_boundary(40)];
            return read(&text)
                .map(Some)
                .map_err(|rule| format!("{path} is {shown:?}, but {rule}"));
        }
        Ok(None)
    }

    fn required<T>(&self, path: &str, read: fn(&str) -> Result<T, String>) -> Result<T, String> {
        self.first([path], read)?.ok_or_else(|| format!("it has no {path}"))
    }

    fn json(&self, path: &str) -> Result<Option<Box<RawValue>>, String> {
        self.get(path).map(to_raw_value).transpose().map_err(|error| format!("{path}: {error}"))
    }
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

fn prose(text: &str) -> Result<String, String> {
    Ok(text.to_owned())
}

fn id(text: &str) -> Result<Id, String> {
    text.trim().parse::<Id>().map_err(|rule| rule.to_string())
}

fn name(text: &str) -> Result<String, String> {
    let name = Some(text.trim().to_owned()).filter(|name| name.len() <= MAX_NAME_BYTES);
    name.ok_or_else(|| format!("must take at most {MAX_NAME_BYTES} bytes"))
}

fn word(text: &str) -> Result<String, String> {
    let word = text.trim().to_ascii_lowercase();
    let plain = word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let word = Some(word).filter(|word| plain && word.len() <= MAX_WORD_BYTES);
    word.ok_or_else(|| format!("must be at most {MAX_WORD_BYTES} bytes of a-z 0-9 _"))
}

fn one_of<T: std::str::FromStr<Err: ToString>>(text: &str) -> Result<T, String> {
    text.trim().to_ascii_lowercase().parse().map_err(|rule: T::Err| rule.to_string())
}

fn flag(text: &str) -> Result<bool, String> {
    one_of(text).map_err(|_| "must be true or false".into())
}

fn time_us(text: &str) -> Result<i64, String> {
    let time = text.trim().parse::<jiff::Timestamp>().map(jiff::Timestamp::as_microsecond);
    time.map_err(|_| "must be RFC 3339 with its offset, such as 2026-01-31T09:00:00Z".into())
}

/// Also `12.0` and `1.2E+1`, but not `1.000`, which is a thousand in many places.
fn whole_number(text: &str) -> Result<u64, String> {
    let text = text.trim();
    let grouped = text
        .split_once('.')
        .is_some_and(|(_, rest)| rest.len() == 3 && rest.parse::<u16>().is_ok());
    let is_exact = |number: &f64| (0.0..9e15).contains(number) && number.fract() == 0.0;
    let number = text.parse::<f64>().ok().filter(|number| !grouped && is_exact(number));
    number
        .map(|number| number as u64)
        .ok_or_else(|| "must be a whole number, with no separator or unit".into())
}
