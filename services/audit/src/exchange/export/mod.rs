//! Writes activity rows one at a time, so that an export of any length is streamed.

mod ocsf;
mod sheet;

use std::io::{self, Write};

use deedlog_events::words;
use deedlog_proto::ActivityRow;
use serde::Serialize;

words! {
    /// `json` and `ocsf` are JSON Lines.
    #[derive(Default)]
    pub enum Format { #[default] Json, Csv, Ocsf }
}

impl Format {
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Csv => "text/csv; charset=utf-8",
            Self::Json | Self::Ocsf => "application/x-ndjson",
        }
    }

    /// Writes what stands before the first row, which may be nothing.
    pub fn write_header(self, out: impl Write) -> io::Result<()> {
        match self {
            Self::Csv => sheet::write_header(out),
            Self::Json | Self::Ocsf => Ok(()),
        }
    }

    pub fn write_row(self, out: impl Write, row: &ActivityRow) -> io::Result<()> {
        match self {
            Self::Json => write_line(out, row),
            Self::Csv => sheet::write_row(out, row),
            Self::Ocsf => write_line(out, &ocsf::event(row)?),
        }
    }
}

fn write_line(mut out: impl Write, value: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(value)?;
    // Arguments and responses are copied as they were stored, perhaps on several lines. In JSON a
    // raw line end is only ever white space.
    line.retain(|byte| !matches!(byte, b'\n' | b'\r'));
    line.push(b'\n');
    out.write_all(&line)
}
