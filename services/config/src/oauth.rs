//! A server's `oauth` key, in any client's spelling.

use std::fmt;
use std::path::Path;

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::expand::expand;

/// How `deedlog login` signs in. Most servers need none of it.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OAuthClient {
    /// A client that you registered with the issuer. Default: deedlog registers itself.
    #[serde(alias = "clientId", alias = "CLIENT_ID")]
    pub client_id: Option<String>,
    #[serde(alias = "clientSecret", alias = "CLIENT_SECRET")]
    pub client_secret: Option<String>,
    /// Default: those that the server asks for.
    pub scopes: Option<Vec<String>>,
    /// The port of the redirect, `http://127.0.0.1:PORT/callback`. Default: any free one.
    #[serde(alias = "callbackPort")]
    pub callback_port: Option<u16>,
    /// Whether the issuer may be at a private address, though the server's URL is not one.
    pub private_issuer: bool,
}

/// Shows nothing of it, since it may hold a secret.
impl fmt::Debug for OAuthClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("OAuthClient")
    }
}

impl OAuthClient {
    pub(crate) fn expanded(self, dir: &Path) -> Result<Self, String> {
        let given = |text: Option<String>| {
            text.filter(|text| !text.is_empty()).map(|text| expand(&text, dir)).transpose()
        };
        Ok(Self {
            client_id: given(self.client_id)?,
            client_secret: given(self.client_secret)?,
            ..self
        })
    }
}

/// Some clients put a flag or a word under this key, or leave it empty, which sets nothing.
pub(crate) fn lenient<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<OAuthClient>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Object(keys) if !keys.is_empty() => {
            OAuthClient::deserialize(Value::Object(keys)).map(Some).map_err(Error::custom)
        }
        _ => Ok(None),
    }
}
