//! A CSV export, also as a spreadsheet saves it again. Columns are found by name.

use std::io::BufRead;

use csv::{ErrorKind, StringRecord};

use super::activity::{OUR_FIELD, REQUIRED};
use super::lines::Lines;
use super::source::{BadLine, Fields};

use crate::exchange::cell;

const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];

pub(super) struct Table<R> {
    reader: csv::Reader<Lines<R>>,
    columns: Vec<String>,
    cells: StringRecord,
}

impl<R: BufRead> Table<R> {
    pub(super) fn open(mut lines: Lines<R>) -> Result<Self, BadLine> {
        let separator = skip_to_header(&mut lines)?;
        let mut builder = csv::ReaderBuilder::new();
        let reader =
            builder.delimiter(separator).has_headers(false).flexible(true).from_reader(lines);
        let mut table = Self { reader, columns: Vec::new(), cells: StringRecord::new() };
        let line = table.read_cells()?.unwrap_or(1);
        for name in &table.cells {
            let name = column_name(name);
            if !name.is_empty() && table.columns.contains(&name) {
                return Err(BadLine::new(line, format!("the column {name:?} is there twice")));
            }
            table.columns.push(name);
        }
        Ok(table)
    }

    pub(super) fn next_row(&mut self) -> Result<Option<(u64, Fields)>, BadLine> {
        let Some(line) = self.read_cells()? else { return Ok(None) };
        if self.cells.len() != self.columns.len() {
            let cells = self.cells.len();
            let columns = self.columns.len();
            return Err(BadLine::new(
                line,
                format!("it has {cells} cells, and the header {columns}"),
            ));
        }
        let is_ours = self.columns.iter().any(|name| name == OUR_FIELD);
        let filled =
            self.columns.iter().zip(&self.cells).filter(|(_, cell)| !cell.trim().is_empty());
        let fields = filled.map(|(name, cell)| {
            let value = match name.as_str() {
                "arguments" | "metadata" | "intent" => serde_json::from_str(cell)
                    .map_err(|_| BadLine::new(line, format!("its {name} is not JSON")))?,
                _ if is_ours => cell::original(cell.trim_matches([' ', '\u{a0}'])).into(),
                _ => cell.trim().into(),
            };
            Ok((name.clone(), value))
        });
        Ok(Some((line, fields.collect::<Result<_, _>>()?)))
    }

    /// Reads the next row that has any text, and gives the line that it starts on.
    fn read_cells(&mut self) -> Result<Option<u64>, BadLine> {
        while self.reader.get_mut().peek()?.is_some() {
            let line = self.reader.get_ref().number();
            self.reader.read_record(&mut self.cells).map_err(|error| match error.kind() {
                ErrorKind::Utf8 { .. } => {
                    BadLine::new(line, "it is not UTF-8; save it as CSV UTF-8")
                }
                _ => BadLine::new(line, error),
            })?;
            if self.reader.get_ref().ended() {
                return Err(BadLine::new(line, "a quote that opens here is never closed"));
            }
            // Where exports were joined, the header comes again.
            let is_header =
                self.cells.iter().map(column_name).eq(self.columns.iter().map(String::as_str));
            if !is_header && self.cells.iter().any(|cell| !cell.trim().is_empty()) {
                return Ok(Some(line));
            }
        }
        Ok(None)
    }
}

/// Passes over a title, notes, and Excel's `sep=` line. Gives the header's separator.
fn skip_to_header(lines: &mut Lines<impl BufRead>) -> Result<u8, BadLine> {
    let mut nearest = None;
    while let Some(line) = lines.peek()? {
        let (separator, missing) = as_header(line);
        match missing[..] {
            [] => return Ok(separator as u8),
            [name] => _ = nearest.get_or_insert((lines.number(), name)),
            _ => {}
        }
        lines.skip();
    }
    Err(match nearest {
        Some((line, name)) => BadLine::new(line, format!("the header has no column named {name}")),
        None => BadLine::new(
            1,
            format!(
                "it is not JSON, and no line is a CSV header with the columns {}",
                REQUIRED.join(", ")
            ),
        ),
    })
}

/// The separator by which a line comes nearest to being the header, and the columns that it then lacks.
pub(super) fn as_header(line: &[u8]) -> (char, Vec<&'static str>) {
    let line = String::from_utf8_lossy(line);
    let by = |separator: char| {
        let names: Vec<String> = line.split(separator).map(column_name).collect();
        (
            separator,
            REQUIRED
                .into_iter()
                .filter(|name| !names.iter().any(|it| it == name))
                .collect::<Vec<_>>(),
        )
    };
    SEPARATORS.map(by).into_iter().min_by_key(|(_, missing)| missing.len()).expect("there are some")
}

fn column_name(cell: &str) -> String {
    cell.trim().trim_matches(['"', '\u{feff}']).trim().to_lowercase().replace([' ', '-'], "_")
}
