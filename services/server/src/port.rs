//! The TCP port of `serve` and `gateway`: where it listens, and its TLS.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use axum::Router;
use axum_server::tls_rustls::RustlsConfig;
use deedlog_config::{Listen, Settings, Tls};
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::connector::read_pem;
use crate::error::{Outcome, ServerError};

const DEFAULT_PORT: u16 = 8080;
const RENEWAL_CHECK: Duration = Duration::from_secs(2);

#[derive(clap::Args, Default, Serialize, Deserialize)]
#[group(id = "port")]
#[serde(default)]
pub struct PortOptions {
    /// The port for MCP, REST and gRPC [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR")]
    listen: Option<Listen>,
    /// Serve TLS, with this certificate chain in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key", value_parser = absolute)]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert", value_parser = absolute)]
    tls_key: Option<PathBuf>,
    /// Listen beyond loopback without TLS, as behind a proxy that has it
    #[arg(long)]
    allow_plaintext: bool,
}

/// A background node that goes by these options starts in another directory.
fn absolute(path: &str) -> io::Result<PathBuf> {
    std::path::absolute(path)
}

pub(crate) struct Port {
    listener: TcpListener,
    address: SocketAddr,
    tls: Option<(Tls, RustlsConfig)>,
}

impl Port {
    /// Opens the port that the options or the config name, or else the default one.
    pub(crate) async fn open(options: &PortOptions, settings: &Settings) -> Outcome<Self> {
        let default = SocketAddr::from((Ipv4Addr::LOCALHOST, DEFAULT_PORT));
        let address = options.listen.or(settings.listen).map_or(default, |listen| listen.0);
        let named = options.tls_cert.clone().zip(options.tls_key.clone());
        let tls = match named.map(|(cert, key)| Tls { cert, key }).or_else(|| settings.tls.clone())
        {
            Some(files) => {
                let (cert, key) = read(&files)?;
                let config = RustlsConfig::from_pem(cert, key).await;
                Some((files.clone(), config.map_err(|error| unusable(&files, &error))?))
            }
            None if address.ip().to_canonical().is_loopback() => None,
            None if options.allow_plaintext => {
                tracing::warn!(
                    "{address} is beyond loopback, and keys and content cross it unencrypted"
                );
                None
            }
            None => {
                return Err(ServerError::usage(format!(
                    "{address} is beyond loopback, where keys and content would travel unencrypted; give --tls-cert and --tls-key, or --allow-plaintext"
                )));
            }
        };
        let listener = TcpListener::bind(address).await.map_err(|error| {
            ServerError::unreachable(format!("cannot listen on {address}: {error}"))
        })?;
        Ok(Self { address: listener.local_addr()?, listener, tls })
    }

    /// For a node, which is of use without a port: only one that this very command asked for is
    /// worth failing over. A background node opens none unasked.
    pub(crate) async fn open_for_node(
        options: &PortOptions,
        settings: &Settings,
        background: bool,
    ) -> Outcome<Option<Self>> {
        let asked = options.listen.or(settings.listen).is_some();
        if background && !asked {
            return Ok(None);
        }
        match Self::open(options, settings).await {
            Err(why) if background || !asked && !matches!(why, ServerError::Usage(_)) => {
                tracing::warn!("{why}; so no port is open: choose one with --listen");
                Ok(None)
            }
            opened => opened.map(Some),
        }
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    pub(crate) fn has_tls(&self) -> bool {
        self.tls.is_some()
    }

    pub(crate) fn url(&self) -> String {
        format!("{}://{}", if self.has_tls() { "https" } else { "http" }, self.address)
    }

    /// Serves until `closing` fires and the open requests have been answered.
    pub(crate) async fn serve(self, routes: Router, closing: CancellationToken) {
        let Some((files, config)) = self.tls else {
            return deedlog_api::serve_port(self.listener, None, routes, closing).await;
        };
        tokio::select! {
            () = deedlog_api::serve_port(self.listener, Some(config.clone()), routes, closing) => {}
            never = follow_renewals(&files, &config) => never,
        }
    }
}

/// Takes up a certificate that was renewed in place. Until both files fit, the old one serves.
async fn follow_renewals(files: &Tls, config: &RustlsConfig) -> ! {
    let mut last = read(files).ok();
    loop {
        tokio::time::sleep(RENEWAL_CHECK).await;
        let Some((cert, key)) = read(files).ok().filter(|now| Some(now) != last.as_ref()) else {
            continue;
        };
        last = Some((cert.clone(), key.clone()));
        match config.reload_from_pem(cert, key).await {
            Ok(()) => tracing::info!("the port has its renewed certificate"),
            Err(error) => tracing::warn!(%error, "the port keeps its old certificate"),
        }
    }
}

fn read(files: &Tls) -> Outcome<(Vec<u8>, Vec<u8>)> {
    Ok((read_pem(&files.cert)?, read_pem(&files.key)?))
}

fn unusable(files: &Tls, error: &io::Error) -> ServerError {
    let cert = files.cert.display();
    let key = files.key.display();
    ServerError::usage(format!(
        "{cert} and {key} must be a certificate and its unencrypted private key, in PEM: {error}"
    ))
}
