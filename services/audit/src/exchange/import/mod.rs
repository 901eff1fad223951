//! Reads an activity export, ours or MCPProxy's, a row at a time.

mod activity;
mod batches;
mod fields;
mod lines;
mod objects;
mod ocsf;
mod source;
mod table;

pub use self::source::{BadLine, MAX_ROW_BYTES};

use std::io::{BufReader, Chain, Cursor, Read};

use self::source::Fields;
use lines::Lines;
use objects::Objects;
use table::Table;

pub use activity::Activity;
pub use batches::import_batches;

const BUFFER_BYTES: usize = 64 * 1024;

impl BadLine {
    fn new(line: u64, problem: impl ToString) -> Self {
        Self { line, problem: problem.to_string() }
    }
}

/// The rows of an export, whose format is told by how it begins. Nothing follows an error.
pub fn read_export(input: impl Read) -> impl Iterator<Item = Result<Activity, BadLine>> {
    let mut source = Some(Source::open(deedlog_events::open_text(input)));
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
    Json(Objects<R>),
    Csv(Box<Table<R>>),
}

impl<R: Read> Source<BufReader<Chain<Cursor<Vec<u8>>, R>>> {
    fn open(mut text: R) -> Result<Self, BadLine> {
        let mut head = Vec::new();
        let read = text.by_ref().take(BUFFER_BYTES as u64).read_to_end(&mut head);
        read.map_err(|error| BadLine::new(1, error))?;
        let json_start = json_start(&head);
        let is_json = json_start.is_some();
        // Its line ends stay, so that lines keep their numbers.
        head[..json_start.unwrap_or(0)]
            .iter_mut()
            .filter(|byte| !byte.is_ascii_whitespace())
            .for_each(|byte| *byte = b' ');
        let text = BufReader::with_capacity(BUFFER_BYTES, Cursor::new(head).chain(text));
        Ok(if is_json {
            Self::Json(Objects::new(text))
        } else {
            Self::Csv(Box::new(Table::open(Lines::new(text))?))
        })
    }

    fn next_row(&mut self) -> Result<Option<(u64, Fields)>, BadLine> {
        match self {
            Self::Json(objects) => {
                Ok(objects.next_row()?.map(|(line, row)| (line, ocsf::as_row(row))))
            }
            Self::Csv(table) => table.next_row(),
        }
    }
}

/// Where JSON begins, after any title. None for CSV.
fn json_start(head: &[u8]) -> Option<usize> {
    if head.trim_ascii().is_empty() {
        return Some(0);
    }
    let mut start = 0;
    for line in head.split_inclusive(|byte| b"\r\n".contains(byte)) {
        let mut signs = head[start..].iter().filter(|byte| !byte.is_ascii_whitespace());
        match (signs.next(), signs.next()) {
            (Some(b'{'), _) | (Some(b'['), Some(b'{' | b']')) => return Some(start),
            // It may be a row whose beginning is lost, which must not be passed over.
            _ if line.contains(&b'}') || table::as_header(line).1.len() <= 1 => return None,
            _ => start += line.len(),
        }
    }
    None
}
