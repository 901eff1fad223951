//! JSON-RPC as peers really write it. rmcp drops a message that it cannot parse, and its sender's peer then waits for ever.

mod damaged;
mod lines;

pub(crate) use self::damaged::{id_in, is_reply, repair};
pub(crate) use self::lines::{LineReader, LineWriter};
