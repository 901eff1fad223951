//! CSV in which no cell is a formula to a spreadsheet, or a command to a terminal.

use std::io::{self, Write};

use deedlog_proto::ActivityRow;

/// With their full-width forms, which some spreadsheets read alike.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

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

pub(super) fn write_header(out: impl Write) -> io::Result<()> {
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

/// Puts an apostrophe where a formula could start, and spells out control characters.
fn inert(text: &str) -> String {
    let mut cell = String::with_capacity(text.len());
    // A spreadsheet set to split at semicolons or tabs starts a cell after each, whatever the quotes.
    for piece in text.split_inclusive([';', '\t', '\n']) {
        let start = piece.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        if start.starts_with(FORMULA_STARTS) {
            cell.push('\'');
        }
        for character in piece.chars() {
            if character.is_control() && !matches!(character, '\n' | '\t') {
                cell.extend(character.escape_default());
            } else {
                cell.push(character);
            }
        }
    }
    cell
}
