//! Counts lines and bounds rows, which the csv crate does not do for every kind of line end.

use std::io::{self, BufRead, Read};

use super::source::{BadLine, MAX_ROW_BYTES};

/// As a [`Read`], it gives at most one line a call, so its count is never ahead of its reader.
/// Every line ends in `\n`, whether it had CRLF, CR, LF or nothing.
pub(super) struct Lines<R> {
    input: R,
    line: Vec<u8>,
    consumed: usize,
    number: u64,
    row_bytes: usize,
    after_cr: bool,
    ended: bool,
}

impl<R: BufRead> Lines<R> {
    pub(super) fn new(input: R) -> Self {
        let line = Vec::new();
        Self { input, line, consumed: 0, number: 0, row_bytes: 0, after_cr: false, ended: false }
    }

    /// The number of the line last seen.
    pub(super) fn number(&self) -> u64 {
        self.number
    }

    /// Whether a read has gone past the last line.
    pub(super) fn ended(&self) -> bool {
        self.ended
    }

    /// The next line that is not blank. A row starts there.
    pub(super) fn peek(&mut self) -> Result<Option<&[u8]>, BadLine> {
        while self.line[self.consumed..].trim_ascii().is_empty() {
            self.row_bytes = 0;
            self.advance().map_err(|error| BadLine::new(self.number + 1, error))?;
            if self.ended {
                return Ok(None);
            }
        }
        Ok(Some(&self.line[self.consumed..]))
    }

    pub(super) fn skip(&mut self) {
        self.consumed = self.line.len();
    }

    fn advance(&mut self) -> io::Result<()> {
        self.line.clear();
        self.consumed = 0;
        if std::mem::take(&mut self.after_cr) && self.input.fill_buf()?.starts_with(b"\n") {
            self.input.consume(1);
        }
        loop {
            let buffer = self.input.fill_buf()?;
            let end = buffer.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            let text = &buffer[..end.unwrap_or(buffer.len())];
            self.ended = buffer.is_empty() && self.line.is_empty();
            if self.ended {
                return Ok(());
            }
            if self.row_bytes + self.line.len() + text.len() > MAX_ROW_BYTES {
                let problem = format!("the row is over the limit of {MAX_ROW_BYTES} bytes");
                return Err(io::Error::other(problem));
            }
            self.line.extend(text);
            self.after_cr = end.is_some_and(|end| buffer[end] == b'\r');
            let used = end.map_or(text.len(), |end| end + 1);
            let complete = end.is_some() || buffer.is_empty();
            self.input.consume(used);
            if complete {
                self.line.push(b'\n');
                self.number += 1;
                self.row_bytes += self.line.len();
                return Ok(());
            }
        }
    }
}

impl<R: BufRead> Read for Lines<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.consumed == self.line.len() {
            self.advance()?;
        }
        let read = (&self.line[self.consumed..]).read(out)?;
        self.consumed += read;
        Ok(read)
    }
}
