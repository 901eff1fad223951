//! Paths that are treated apart from the rest.

pub(crate) const MCP: &str = "/mcp";
pub(crate) const METRICS: &str = "/metrics";
pub(crate) const APPEND: &str = "/deedlog.v1.Ledger/Append";
/// Its requests come one by one for as long as the caller likes, and it times out a pause itself.
pub(crate) const APPEND_STREAM: &str = "/deedlog.v1.Appends/Each";
pub(crate) const CALLS: [&str; 2] = ["/deedlog.v1.Gateway/CallTool", "/api/v1/call"];
pub(crate) const PROMOTIONS: [&str; 2] = ["/deedlog.v1.Cluster/Promote", "/api/v1/promote"];
