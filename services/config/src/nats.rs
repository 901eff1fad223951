//! The `nats` section: where the broker is, and how to sign in to it.

use std::num::{NonZeroU8, NonZeroU16};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Nats {
    /// The broker that entries are relayed to, such as `nats://127.0.0.1:4222`. Separate the
    /// servers of a cluster with commas.
    pub url: Option<String>,
    /// This ledger's name in subjects, and in its stream's name.
    #[serde(deserialize_with = "subject_token")]
    pub ledger: String,
    /// Default: `replicated` on a clustered broker, from when a follower that can lead has joined.
    /// Until then, `local`.
    pub ack: Option<Ack>,
    /// How many servers keep each stream that deedlog creates. Default: three where the broker is
    /// a cluster, and otherwise one.
    pub replicas: Option<NonZeroU8>,
    /// Whether other gateways may publish events to the ingest subject.
    pub ingest: bool,
    /// The most KiB in a publisher's message. The smaller it is, the more of them may wait.
    /// Default: the broker's `max_payload`.
    pub ingest_max_kib: Option<NonZeroU16>,
    /// The user to sign in as, with `password_file`.
    pub user: Option<String>,
    /// A file that holds the user's password or, where there is no `user`, a token.
    pub password_file: Option<PathBuf>,
    /// A `.creds` file, which holds a user's JWT and seed.
    pub credentials_file: Option<PathBuf>,
    /// A file that holds a user's NKey seed.
    pub nkey_file: Option<PathBuf>,
    /// Given, even empty, it makes TLS a must.
    #[schemars(skip_serializing_if = "Option::is_none")]
    pub tls: Option<NatsTls>,
}

/// PEM files.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NatsTls {
    /// The authority that signed the broker's certificate. Default: the system's.
    pub ca_file: Option<PathBuf>,
    /// This node's certificate, for a broker that asks for one.
    pub cert_file: Option<PathBuf>,
    /// The key of `cert_file`.
    pub key_file: Option<PathBuf>,
}

/// When an append is acknowledged.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ack {
    /// Once this node has synced it. A follower leads only when it is promoted.
    Local,
    /// Once JetStream has it too, content included. A follower takes over by itself.
    Replicated,
}

impl Default for Nats {
    fn default() -> Self {
        Self {
            url: None,
            ledger: "main".into(),
            ack: None,
            replicas: None,
            ingest: false,
            ingest_max_kib: None,
            user: None,
            password_file: None,
            credentials_file: None,
            nkey_file: None,
            tls: None,
        }
    }
}

impl Nats {
    /// Makes its paths relative to `dir`, which holds the config file.
    pub(crate) fn resolve(&mut self, dir: &Path) {
        let secrets = [&mut self.password_file, &mut self.credentials_file, &mut self.nkey_file];
        let pems = self
            .tls
            .iter_mut()
            .flat_map(|tls| [&mut tls.ca_file, &mut tls.cert_file, &mut tls.key_file]);
        for path in secrets.into_iter().chain(pems).flatten() {
            *path = dir.join(&path);
        }
    }
}

fn subject_token<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let name = String::deserialize(deserializer)?;
    let plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-'));
    if plain && (1..=64).contains(&name.len()) {
        return Ok(name);
    }
    Err(serde::de::Error::custom("must be 1 to 64 of a-z 0-9 _ -"))
}
