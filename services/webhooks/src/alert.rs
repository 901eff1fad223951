//! One thing to post. Whatever it is, it has the shape of an activity row.

use deedlog_activity::Activity;
use deedlog_activity::view::Row;
use deedlog_command::Error;
use deedlog_config::ALERT_FIELDS;
use deedlog_events::{CatalogEvent, Decoded, Event, LedgerEvent, time};
use deedlog_proto::ActivityRow;
use serde_json::{Value, json};

const TOOL_CHANGED: &str = "tool_changed";
const ALARM: &str = "alarm";

pub(crate) struct Alert {
    /// The same each time that it is posted, from any member.
    pub(crate) id: String,
    /// When it came to be, which for a call's end is later than its row's time.
    pub(crate) time_us: i64,
    /// With no content.
    pub(crate) row: ActivityRow,
    /// Of a call: where its content is.
    call: Option<Row>,
}

impl Alert {
    /// `rows` are those that the entry has held, refused or ended.
    pub(crate) fn all_of(
        activity: &Activity,
        entry: &Decoded,
        rows: Vec<Row>,
    ) -> Result<Vec<Self>, Error> {
        let record = &entry.record;
        let mut found = Vec::new();
        for call in rows {
            found.push((activity.show_unscoped(call.clone(), false)?, Some(call)));
        }
        let of_entry = |row: ActivityRow| {
            let seq = record.seq.0;
            (
                ActivityRow {
                    id: record.id.clone(),
                    seq,
                    updated_seq: seq,
                    recorded_by: record.actor.clone(),
                    ..row
                },
                None,
            )
        };
        if let Event::Catalog(CatalogEvent::Changed(changed)) = &entry.event {
            found.extend(changed.0.tools.iter().map(|tool| {
                of_entry(ActivityRow {
                    status: "changed".into(),
                    code: Some(TOOL_CHANGED.into()),
                    server_name: Some(changed.0.server.clone()),
                    tool_name: Some(tool.name.clone()),
                    ..row_of_type(TOOL_CHANGED, record.time_us)
                })
            }));
        }
        let doubt = match &entry.event {
            Event::Ledger(LedgerEvent::ClockJumped(_)) => {
                Some(("clock_jumped", "The node's clock has leapt ahead."))
            }
            Event::Ledger(LedgerEvent::RestoreInDoubt(_)) => {
                Some(("restore_in_doubt", "A restore may lack erasures, holds or revocations."))
            }
            _ => None,
        };
        found.extend(
            doubt.map(|(code, cause)| of_entry(alarm_row(code, cause.into(), record.time_us))),
        );
        let alerts = found.into_iter().enumerate().map(|(index, (row, call))| Self {
            id: format!("{}_{:.16}_{index}", record.seq, entry.hash.to_string()),
            time_us: record.time_us,
            row,
            call,
        });
        Ok(alerts.collect())
    }

    pub(crate) fn alarm(id: String, code: &str, cause: String, time_us: i64) -> Self {
        let row = ActivityRow { id: id.clone(), ..alarm_row(code, cause, time_us) };
        Self { id, time_us, row, call: None }
    }

    /// As Standard Webhooks names the type of a payload.
    pub(crate) fn event(&self) -> &'static str {
        match (self.call.is_some(), self.row.status.as_str()) {
            (false, ALARM) => "ledger.alarm",
            (false, _) => "tool.changed",
            (true, "held") => "call.held",
            (true, "blocked") => "call.denied",
            (true, _) => "call.ended",
        }
    }

    /// Content is read anew for each attempt, so that what has been erased is not sent.
    pub(crate) fn shown(
        &self,
        activity: &Activity,
        with_content: bool,
    ) -> Result<ActivityRow, Error> {
        match self.call.clone().filter(|_| with_content) {
            Some(call) => activity.show_unscoped(call, true),
            None => Ok(self.row.clone()),
        }
    }

    /// What `when` sees. What a row lacks is empty, so that no condition fails on it.
    pub(crate) fn fields(&self) -> Value {
        let row = &self.row;
        let mut fields = json!(row);
        fields["server"] = row.server_name().into();
        fields["tool"] = row.tool_name().into();
        fields["rules"] = json!(row.rules);
        fields["policy"] = row.policy().into();
        fields["duration_ms"] = row.duration_ms().into();
        for name in ALERT_FIELDS {
            if fields[name].is_null() {
                fields[name] = "".into();
            }
        }
        fields
    }
}

fn row_of_type(name: &str, time_us: i64) -> ActivityRow {
    ActivityRow {
        r#type: name.into(),
        timestamp: time::format(time_us),
        intent: Some(Default::default()),
        ..ActivityRow::default()
    }
}

/// Its message is the node's own, and holds no user's text.
fn alarm_row(code: &str, cause: String, time_us: i64) -> ActivityRow {
    ActivityRow {
        status: ALARM.into(),
        code: Some(code.into()),
        message: Some(cause),
        ..row_of_type(ALARM, time_us)
    }
}
