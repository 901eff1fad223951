//! Results on standard output, and all else on standard error. Users' text never steers the terminal.

use std::fmt::Display;
use std::io;

use comfy_table::{Table, presets};
use deedlog_events::spell_out;
use deedlog_verify::terminal;
pub(crate) use deedlog_verify::terminal::{note, progress};
use serde::Serialize;

use crate::exit::Outcome;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Format {
    Table,
    Json,
}

impl Format {
    /// Prints `value` as JSON, or has `for_people` print it.
    pub(crate) fn print<T: Serialize>(
        self,
        value: &T,
        for_people: impl FnOnce(&T) -> Outcome,
    ) -> Outcome {
        if self == Self::Json { json(value) } else { for_people(value) }
    }
}

pub(crate) fn json(value: &impl Serialize) -> Outcome {
    line(serde_json::to_string_pretty(value).map_err(io::Error::from)?)
}

pub(crate) fn json_line(value: &impl Serialize) -> Outcome {
    line(serde_json::to_string(value).map_err(io::Error::from)?)
}

/// Prints text that may run over several lines. In JSON the escapes that this adds mean the same.
pub(crate) fn line(text: impl Display) -> Outcome {
    Ok(terminal::line(text)?)
}

/// Text on one line, cut to `max_chars`.
pub(crate) fn cell(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((cut, _)) => spell_out(&text[..cut], &[]) + "…",
        None => spell_out(text, &[]),
    }
}

/// Columns with no rules. An empty cell shows a dash.
pub(crate) fn table<R: IntoIterator<Item = String>>(
    header: &[&str],
    rows: impl IntoIterator<Item = R>,
) -> Outcome {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    if !header.is_empty() {
        table.set_header(header);
    }
    for row in rows {
        table.add_row(
            row.into_iter()
                .map(|text| if text.is_empty() { "-".to_owned() } else { cell(&text, 2000) }),
        );
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    line(table.trim_fmt())
}

/// Names and values, leaving out the empty ones.
pub(crate) fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, String)>) -> Outcome {
    table(
        &[],
        fields
            .into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| [name.to_owned(), value]),
    )
}

/// An RFC 3339 time, to the second.
pub(crate) fn short_time(time: &str) -> String {
    time.split_once('.').map_or_else(|| time.to_owned(), |(seconds, _)| format!("{seconds}Z"))
}

/// The progress of work that has stages: a bar on a terminal, and elsewhere a line for each stage that lasts.
#[derive(Default)]
pub(crate) struct Stages(Option<indicatif::ProgressBar>);

impl Stages {
    pub(crate) fn show(&mut self, stage: &str, done: u64, total: u64) {
        let bar = self.0.get_or_insert_with(|| {
            let style = indicatif::ProgressStyle::with_template("{msg} {wide_bar} {percent}%");
            progress(total).with_style(style.expect("a valid template"))
        });
        let stage = spell_out(stage, &[]);
        if bar.is_hidden() && bar.message() != stage {
            note(format!("{stage}…"));
        }
        bar.set_message(stage);
        bar.set_length(total.max(1));
        bar.set_position(done);
    }
}
