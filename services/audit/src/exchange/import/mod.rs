//! Reads MCPProxy's activity exports, JSON Lines or CSV, a row at a time.

mod activity;
mod batches;
mod lines;
mod source;
mod table;

pub use self::source::{BadLine, MAX_ROW_BYTES};

use std::io::{BufRead, BufReader, Read};

use self::source::Fields;
use lines::Lines;
use table::Table;

pub use activity::Activity;
pub use batches::import_batches;

impl BadLine {
    fn new(line: u64, problem: impl ToString) -> Self {
        Self { line, problem: problem.to_string() }
    }
}

/// The rows of an export, whose format is told by its first line. Nothing follows an error.
pub fn read_mcpproxy(input: impl Read) -> impl Iterator<Item = Result<Activity, BadLine>> {
    let text = BufReader::with_capacity(64 * 1024, deedlog_events::open_text(input));
    let mut source = Some(Source::open(Lines::new(text)));
    std::iter::from_fn(move || {
        let row = source.take()?.and_then(|mut open| {
            let Some((line, fields)) = open.next_row()? else { return Ok(None) };
            let activity = Activity::read(line, fields).map_err(|e| BadLine::new(line, e))?;
            source = Some(Ok(open));
            Ok(Some(activity))
        });
        row.transpose()
    })
}

enum Source<R> {
    JsonLines(Lines<R>),
    Csv(Box<Table<R>>),
}

impl<R: BufRead> Source<R> {
    fn open(mut lines: Lines<R>) -> Result<Self, BadLine> {
        match lines.peek()?.and_then(|line| line.trim_ascii_start().first()) {
            None | Some(b'{') => Ok(Self::JsonLines(lines)),
            Some(b'[') => Err(BadLine::new(
                lines.number(),
                "this is one JSON array, and an export has an object a line; jq -c '.[]' converts it",
            )),
            Some(_) => Ok(Self::Csv(Box::new(Table::open(lines)?))),
        }
    }

    fn next_row(&mut self) -> Result<Option<(u64, Fields)>, BadLine> {
        let lines = match self {
            Self::Csv(table) => return table.next_row(),
            Self::JsonLines(lines) => lines,
        };
        let Some(line) = lines.peek()? else { return Ok(None) };
        let fields = serde_json::from_slice(line.trim_ascii_end()).map_err(|error| {
            let error = error.to_string().replace(" at line 1 column ", " at column ");
            BadLine::new(lines.number(), format!("it is not a JSON object: {error}"))
        })?;
        lines.skip();
        Ok(Some((lines.number(), fields)))
    }
}
