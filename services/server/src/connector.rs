//! How this process reaches other nodes.

use std::path::{Path, PathBuf};

use deedlog_client::Client;

use crate::ServerError;
use crate::error::Outcome;

#[derive(Clone)]
pub struct Connector {
    /// The authority that vouches for https nodes, in PEM. Without one, the system's do.
    pub authority: Option<PathBuf>,
}

impl Connector {
    /// A client of the nodes at `urls`, with the key in `DEEDLOG_KEY`.
    pub fn connect(&self, urls: &str) -> Outcome<Client> {
        let key = std::env::var("DEEDLOG_KEY").ok();
        let authority = self.authority.as_deref().map(read_pem).transpose()?;
        Ok(Client::tcp_trusting(urls, key.as_deref(), authority.as_deref())?)
    }
}

pub(crate) fn read_pem(path: &Path) -> Outcome<Vec<u8>> {
    deedlog_config::read_pem(path)
        .map_err(|error| ServerError::usage(format!("{}: {error}", path.display())))
}
