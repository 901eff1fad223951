//! Which hooks Codex's user trusts.

use std::path::Path;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::source::Source;

/// What Codex takes where a hook sets none.
const USUAL_TIMEOUT_SECONDS: u64 = 600;

/// Whether Codex runs the hook before a tool that is at this place, of a group and a handler, in `hooks_file`.
pub(super) fn trusts(
    config: &Source,
    hooks_file: &Path,
    (group, index): (usize, usize),
    handler: &Value,
) -> bool {
    let mut known_as = json!({ "async": false, "timeout": USUAL_TIMEOUT_SECONDS });
    for (key, value) in handler.as_object().into_iter().flatten() {
        known_as[key] = value.clone();
    }
    let mut identity = json!({ "event_name": "pre_tool_use", "hooks": [known_as] });
    identity.sort_all_objects();
    let hash = format!("sha256:{}", hex::encode(Sha256::digest(identity.to_string())));
    let state = &config.root["hooks"]["state"]
        [format!("{}:pre_tool_use:{group}:{index}", hooks_file.display())];
    state["trusted_hash"] == hash && state["enabled"] != false
}
