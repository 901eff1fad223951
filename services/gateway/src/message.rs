//! What holds for every MCP message.

/// The most bytes in one MCP message: 16 MiB of arguments or result, and room for the envelope.
pub const MAX_MESSAGE_BYTES: usize = 16 * 1024 * 1024 + 64 * 1024;

pub(crate) type JsonObject = serde_json::Map<String, serde_json::Value>;
