//! One message on each line of a pipe.

use std::io;
use std::sync::Arc;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::Mutex;

use super::damaged::END_BYTES;
use crate::MAX_MESSAGE_BYTES;

const BUFFER_BYTES: usize = 64 << 10;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

#[derive(Default)]
pub(crate) struct Line {
    /// Of a line that is too long, only its two ends.
    bytes: Vec<u8>,
    pub(crate) is_too_long: bool,
}

impl Line {
    pub(crate) fn text(&self) -> &[u8] {
        self.bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.bytes).trim_ascii()
    }
}

pub(crate) struct LineReader<R> {
    input: BufReader<R>,
    begun: Line,
}

impl<R: AsyncRead + Unpin> LineReader<R> {
    pub(crate) fn new(input: R) -> Self {
        Self { input: BufReader::with_capacity(BUFFER_BYTES, input), begun: Line::default() }
    }

    /// None once the input has ended. Nothing is lost where this is dropped unfinished.
    pub(crate) async fn next(&mut self) -> Option<Line> {
        loop {
            let mut unread = self.input.fill_buf().await.ok()?;
            let line = &mut self.begun;
            if unread.is_empty() {
                return (!line.bytes.is_empty()).then(|| std::mem::take(line));
            }
            let taken = io::BufRead::read_until(&mut unread, b'\n', &mut line.bytes).ok()?;
            self.input.consume(taken);
            line.is_too_long |= line.bytes.len() > MAX_MESSAGE_BYTES;
            if line.is_too_long {
                line.bytes.drain(END_BYTES..line.bytes.len() - END_BYTES);
            }
            if line.bytes.ends_with(b"\n") {
                return Some(std::mem::take(line));
            }
        }
    }
}

/// Lines go out whole, in the order in which their sending began.
#[derive(Clone)]
pub(crate) struct LineWriter(Arc<Mutex<Option<Box<dyn AsyncWrite + Send + Unpin>>>>);

impl LineWriter {
    pub(crate) fn new(output: impl AsyncWrite + Send + Unpin + 'static) -> Self {
        Self(Arc::new(Mutex::new(Some(Box::new(output)))))
    }

    pub(crate) async fn send(self, json: serde_json::Result<Vec<u8>>) -> io::Result<()> {
        let mut line = json?;
        line.push(b'\n');
        let mut output = self.0.lock().await;
        let output = output.as_mut().ok_or(io::ErrorKind::NotConnected)?;
        output.write_all(&line).await?;
        output.flush().await
    }

    pub(crate) async fn close(&self) {
        self.0.lock().await.take();
    }
}
