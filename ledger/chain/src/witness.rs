//! A witness's public key, and its C2SP `cosignature/v1` signatures.

use std::fmt;
use std::str::FromStr;

use base64::prelude::*;
use ed25519_dalek::VerifyingKey;
use serde::{Deserialize, Serialize};
use signed_note::Signature;

use crate::KeyError;

const COSIGNATURE_V1: u8 = 4;

/// `name+hexid+base64`, where the key's type byte is 4: timestamped Ed25519 cosignatures.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct WitnessKey {
    name: String,
    id: u32,
    key: Box<VerifyingKey>,
}

impl WitnessKey {
    /// The name that stands in its signature lines.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn is_named_in(&self, line: &Signature) -> bool {
        (line.name(), line.id()) == (&self.name, self.id)
    }

    /// When this witness made `line` over a checkpoint's `text`, if it did.
    pub(crate) fn time_of(&self, line: &Signature, text: &str) -> Option<u64> {
        let (time, signature) =
            self.is_named_in(line).then(|| line.signature())?.split_first_chunk()?;
        let time = u64::try_from(i64::from_be_bytes(*time)).ok()?;
        let message = format!("cosignature/v1\ntime {time}\n{text}");
        self.key.verify_strict(message.as_bytes(), &signature.try_into().ok()?).ok().map(|()| time)
    }
}

impl FromStr for WitnessKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        let bad = KeyError::Witness;
        let [name, given_id, encoded] = text.trim().splitn(3, '+').collect::<Vec<_>>()[..] else {
            return Err(bad("it does not have three parts"));
        };
        if !signed_note::is_key_name_valid(name) || name.contains(char::is_control) {
            return Err(bad("its name is empty, or holds a space or a control character"));
        }
        let bytes = BASE64_STANDARD.decode(encoded).map_err(|_| bad("its key is not base64"))?;
        let [COSIGNATURE_V1, key @ ..] = &bytes[..] else {
            return Err(bad("its type is not 4; a ledger's own key has type 1"));
        };
        let key = VerifyingKey::try_from(key).map_err(|_| bad("its key is not Ed25519"))?;
        let id = signed_note::key_id(name, &bytes);
        if !given_id.eq_ignore_ascii_case(&format!("{id:08x}")) {
            return Err(bad("its id does not match its name and key"));
        }
        Ok(Self { name: name.to_owned(), id, key: Box::new(key) })
    }
}

impl TryFrom<String> for WitnessKey {
    type Error = KeyError;

    fn try_from(text: String) -> Result<Self, KeyError> {
        text.parse()
    }
}

impl From<WitnessKey> for String {
    fn from(key: WitnessKey) -> Self {
        key.to_string()
    }
}

impl fmt::Display for WitnessKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let encoded = BASE64_STANDARD.encode([&[COSIGNATURE_V1][..], self.key.as_bytes()].concat());
        write!(f, "{}+{:08x}+{encoded}", self.name, self.id)
    }
}

impl fmt::Debug for WitnessKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
