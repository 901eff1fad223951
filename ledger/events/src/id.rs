//! Ids that callers supply. They are safe to keep for ever, and to put in a key or a subject.

use std::fmt;
use std::str::FromStr;

use deedlog_chain::{MAX_ID_BYTES, is_name};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("must be 1 to {MAX_ID_BYTES} bytes of A-Z a-z 0-9 . _ : / -")]
pub struct InvalidId;

#[derive(
    Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(try_from = "String")]
#[schemars(inline)]
pub struct Id(String);

impl Id {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A name that may hold anything, with a dash for each character that an id cannot have.
    pub fn lossy(name: &str) -> Option<Self> {
        let legal = |char: char| if is_name(char.encode_utf8(&mut [0; 4]), 1) { char } else { '-' };
        name.chars().take(MAX_ID_BYTES).map(legal).collect::<String>().try_into().ok()
    }
}

impl TryFrom<String> for Id {
    type Error = InvalidId;

    fn try_from(text: String) -> Result<Self, InvalidId> {
        if is_name(&text, MAX_ID_BYTES) { Ok(Self(text)) } else { Err(InvalidId) }
    }
}

impl FromStr for Id {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        text.to_owned().try_into()
    }
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        id.0
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
