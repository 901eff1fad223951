//! A JSON export: its objects one after another or in an array, on any number of lines.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};

use serde::Deserialize;
use serde_json::Value;

use super::source::{BadLine, Fields, MAX_ROW_BYTES};

/// Where an answer of the command line or of a REST API has its rows.
const LISTS: [&str; 2] = ["/activities", "/data/activities"];

pub(super) struct Objects<R> {
    input: Counted<R>,
    /// The line of a bracket that is not closed yet.
    open_array: Option<u64>,
    /// The rows of an answer, with the line that it began on.
    listed: VecDeque<(u64, Value)>,
}

/// Counts lines, whichever their ends, and bounds a row.
struct Counted<R> {
    input: R,
    line: u64,
    last: u8,
    row_bytes: usize,
}

impl<R: BufRead> Read for Counted<R> {
    /// One byte, so that no reader takes more than its row.
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let (Some(&byte), Some(place)) = (self.input.fill_buf()?.first(), out.first_mut()) else {
            return Ok(0);
        };
        if self.row_bytes == MAX_ROW_BYTES {
            return Err(io::Error::other(format!(
                "the row is over the limit of {MAX_ROW_BYTES} bytes"
            )));
        }
        self.input.consume(1);
        self.row_bytes += 1;
        self.line += u64::from(byte == b'\r' || byte == b'\n' && self.last != b'\r');
        self.last = byte;
        *place = byte;
        Ok(1)
    }
}

impl<R: BufRead> Objects<R> {
    pub(super) fn new(input: R) -> Self {
        let input = Counted { input, line: 1, last: 0, row_bytes: 0 };
        Self { input, open_array: None, listed: VecDeque::new() }
    }

    pub(super) fn next_row(&mut self) -> Result<Option<(u64, Fields)>, BadLine> {
        while self.listed.is_empty() {
            let has_more =
                self.skip_to_value().map_err(|error| BadLine::new(self.input.line, error))?;
            if !has_more {
                let unclosed =
                    |line| Err(BadLine::new(line, "an array that opens here is never closed"));
                return self.open_array.map_or(Ok(None), unclosed);
            }
            let line = self.input.line;
            let mut value = self.value(line)?;
            match LISTS.iter().find_map(|list| Some(value.pointer_mut(list)?.take())) {
                Some(Value::Array(rows)) => {
                    self.listed.extend(rows.into_iter().map(|row| (line, row)))
                }
                _ => self.listed.push_back((line, value)),
            }
        }
        match self.listed.pop_front() {
            Some((line, Value::Object(fields))) => Ok(Some((line, fields))),
            other => {
                Err(BadLine::new(other.map_or(0, |(line, _)| line), "it is not a JSON object"))
            }
        }
    }

    /// False at the end of the file.
    fn skip_to_value(&mut self) -> io::Result<bool> {
        loop {
            self.input.row_bytes = 0;
            match (self.input.input.fill_buf()?.first(), self.open_array) {
                (None, _) => return Ok(false),
                (Some(b'['), None) => self.open_array = Some(self.input.line),
                (Some(b']'), Some(_)) => self.open_array = None,
                (Some(byte), _) if *byte == b',' || byte.is_ascii_whitespace() => {}
                _ => return Ok(true),
            }
            self.input.read_exact(&mut [0])?;
        }
    }

    fn value(&mut self, line: u64) -> Result<Value, BadLine> {
        Value::deserialize(&mut serde_json::Deserializer::from_reader(&mut self.input)).map_err(
            |error| {
                let words = error.to_string();
                let cause = words.rsplit_once(" at line ").map_or(&*words, |(cause, _)| cause);
                let place = match self.input.line {
                    same if same == line => format!("at column {}", error.column()),
                    later => format!("on line {later}"),
                };
                BadLine::new(line, format!("it is not a JSON object: {cause} {place}"))
            },
        )
    }
}
