//! Why a server is not running. What the server itself said may hold anything, so it is never logged.

pub(super) struct Fault {
    /// For callers and for `doctor`, once it is masked.
    pub(super) told: String,
    /// In deedlog's own words alone.
    pub(super) logged: String,
}

impl Fault {
    /// The same, with the server's words after `joint`.
    pub(super) fn quoting(self, joint: &str, words: impl std::fmt::Display) -> Self {
        Self { told: format!("{}{joint}{words}", self.told), ..self }
    }
}

impl From<String> for Fault {
    fn from(own_words: String) -> Self {
        Self { told: own_words.clone(), logged: own_words }
    }
}
