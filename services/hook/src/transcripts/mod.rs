//! The transcripts that Claude Code, Codex and Gemini CLI keep.

mod batches;
mod claude;
mod codex;
mod conversation;
mod files;
mod gemini;
mod tail;

use std::path::Path;

use deedlog_events::origin::Client;

pub(crate) use self::batches::bytes_of;
pub use self::batches::{MAX_LINE_BYTES, Progress, Tally, read};
use self::conversation::Conversation;
pub use self::files::{find, usual_folders};
pub(crate) use self::tail::{end_of, latest_calls};
use crate::json::Fields;

/// The clients whose transcripts are read.
pub const CLIENTS: [Client; 3] = [Client::Claude, Client::Codex, Client::Gemini];

/// Adds one record to its conversation. Says whether records of its type are known.
type Format = fn(&mut Conversation, Fields) -> bool;

fn open(client: Client, path: &Path) -> (Conversation, Format) {
    let mut conversation = Conversation::default();
    let format: Format = match client {
        Client::Claude => {
            conversation.subagent_name = claude::subagent_name(path);
            claude::add
        }
        Client::Codex => codex::add,
        Client::Gemini => {
            gemini::place(&mut conversation, path);
            gemini::add
        }
        Client::Cursor | Client::Copilot => |_, _| false,
    };
    (conversation, format)
}
