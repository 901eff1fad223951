//! CSV in which no cell is a formula to a spreadsheet, or a command to a terminal.

use std::io::{self, Write};

use deedlog_proto::ActivityRow;

use crate::exchange::cell::inert;

type Column = (&'static str, fn(&ActivityRow) -> Option<String>);

const COLUMNS: &[Column] = &[
    ("id", |row| Some(row.id.clone())),
    ("seq", |row| Some(row.seq.to_string())),
    ("timestamp", |row| Some(row.timestamp.clone())),
    ("type", |row| Some(row.r#type.clone())),
    ("server_name", |row| row.server_name.clone()),
    ("tool_name", |row| row.tool_name.clone()),
    ("class", |row| row.class.clone()),
    ("operation_type", |row| row.intent.as_ref()?.operation_type.clone()),
    ("data_sensitivity", |row| row.intent.as_ref()?.data_sensitivity.clone()),
    ("reason", |row| row.intent.as_ref()?.reason.clone()),
    ("status", |row| Some(row.status.clone())),
    ("duration_ms", |row| Some(row.duration_ms?.to_string())),
    ("agent", |row| Some(row.agent.clone())),
    ("principal", |row| Some(row.principal.clone())),
    ("run_id", |row| row.run_id.clone()),
    ("approved_by", |row| row.approved_by.clone()),
    ("code", |row| row.code.clone()),
    ("warning", |row| row.warning.clone()),
    ("message", |row| row.message.clone()),
    ("has_secret", |row| Some(row.has_secret.to_string())),
    ("erased", |row| Some(row.erased.to_string())),
    ("imported", |row| Some(row.imported.to_string())),
    ("recorded_by", |row| Some(row.recorded_by.clone())),
    ("source", |row| row.source.clone()),
    ("client", |row| row.client.clone()),
    ("subagent", |row| row.subagent.clone()),
    ("summary", |row| row.summary.clone()),
];

pub(super) fn write_header(mut out: impl Write) -> io::Result<()> {
    // Without it Excel reads the file in the system's old encoding.
    out.write_all("\u{feff}".as_bytes())?;
    write(out, COLUMNS.iter().map(|(name, _)| *name))
}

pub(super) fn write_row(out: impl Write, row: &ActivityRow) -> io::Result<()> {
    write(out, COLUMNS.iter().map(|(_, cell)| inert(&cell(row).unwrap_or_default())))
}

fn write(mut out: impl Write, cells: impl Iterator<Item: AsRef<[u8]>>) -> io::Result<()> {
    // A csv::Writer flushes what it wraps, so it is given memory and not `out`.
    let mut writer = csv::WriterBuilder::new().buffer_capacity(512).from_writer(Vec::new());
    writer.write_record(cells)?;
    writer.flush()?;
    out.write_all(writer.get_ref())
}
