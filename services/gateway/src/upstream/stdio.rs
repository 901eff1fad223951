//! MCP over a child's pipes.

use std::collections::VecDeque;
use std::io;

use rmcp::RoleClient;
use rmcp::model::*;
use tokio::process::{ChildStdin, ChildStdout};

use super::paced::PacedTransport;
use super::replies::{self, Replies};
use crate::wire::{LineReader, LineWriter};

pub(super) struct Transport {
    output: LineReader<ChildStdout>,
    input: LineWriter,
    replies: Replies,
    /// The rest of the last line's messages.
    unread: VecDeque<ServerJsonRpcMessage>,
}

impl Transport {
    pub(super) fn new((output, input): (ChildStdout, ChildStdin)) -> PacedTransport<Self> {
        PacedTransport::new(Self {
            output: LineReader::new(output),
            input: LineWriter::new(input),
            replies: Replies::default(),
            unread: VecDeque::new(),
        })
    }
}

impl rmcp::transport::Transport<RoleClient> for Transport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.replies.note_sent(&message);
        self.input.clone().send(serde_json::to_vec(&message))
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        while self.unread.is_empty() {
            let line = self.output.next().await?;
            if line.is_too_long {
                self.unread.extend(replies::too_large(line.text()));
            } else {
                self.unread.extend(self.replies.read_shared(line.text()));
            }
        }
        self.unread.pop_front()
    }

    async fn close(&mut self) -> io::Result<()> {
        self.input.close().await;
        Ok(())
    }
}
