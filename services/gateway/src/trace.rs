//! A caller's W3C trace context. The gateway makes no spans, so it passes that on as it came.

use deedlog_events::trace;
use http::HeaderMap;

use crate::message::JsonObject;

/// The names of the headers, and of the keys in MCP's `_meta`.
pub(crate) const NAMES: [&str; 2] = [PARENT, STATE];
const PARENT: &str = "traceparent";
const STATE: &str = "tracestate";
const MAX_STATE_BYTES: usize = 512;

#[derive(Clone)]
pub struct Trace {
    pub(crate) parent: String,
    /// Free text, so it is never recorded.
    state: Option<String>,
}

impl Trace {
    pub fn of_headers(headers: &HeaderMap) -> Option<Self> {
        let values = |name| headers.get_all(name).iter().filter_map(|value| value.to_str().ok());
        let [parent] = values(PARENT).collect::<Vec<_>>()[..] else { return None };
        Self::new(parent, &values(STATE).collect::<Vec<_>>().join(","))
    }

    pub(crate) fn of_meta(meta: &JsonObject) -> Option<Self> {
        let text = |name: &str| meta.get(name)?.as_str();
        Self::new(text(PARENT)?, text(STATE).unwrap_or_default())
    }

    fn new(parent: &str, state: &str) -> Option<Self> {
        let fits_a_header = (1..=MAX_STATE_BYTES).contains(&state.len())
            && state.bytes().all(|byte| matches!(byte, b' '..=b'~'));
        Some(Self {
            parent: trace::parent(parent)?,
            state: fits_a_header.then(|| state.to_owned()),
        })
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = (String, String)> {
        let state = self.state.clone().map(|state| (STATE.to_owned(), state));
        [(PARENT.to_owned(), self.parent.clone())].into_iter().chain(state)
    }
}
