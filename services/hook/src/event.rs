//! What a hook is told, whichever client tells it.

use std::path::PathBuf;

use deedlog_events::origin::Client;

use crate::call::Call;

pub(crate) struct Told {
    /// Cursor runs the hooks of Claude Code too, so this need not be the client that the hook was set up for.
    pub(crate) client: Client,
    pub(crate) session: String,
    pub(crate) folder: String,
    pub(crate) transcript: Option<PathBuf>,
    pub(crate) event: Event,
}

pub(crate) enum Event {
    Start,
    Prompt {
        id: String,
        text: String,
    },
    Before(Box<Call>),
    After(Vec<Call>),
    /// With the id of the subagent whose turn it was, or an empty one.
    TurnEnd(String),
    End,
    /// Nothing that is recorded.
    Other,
}

impl Event {
    pub(crate) fn before(call: Call) -> Self {
        Self::Before(Box::new(call))
    }
}
