//! A gateway on a port, with no ledger of its own.

use std::time::Duration;

use deedlog_api::GatewayNode;
use deedlog_client::Client;
use deedlog_config::Config;
use tokio_util::sync::CancellationToken;

use crate::error::{Outcome, ServerError};
use crate::port::Port;
use crate::reload::{Reloader, name_unusable};
use crate::serve::LAST_CALL;
use crate::{Local, PortOptions, interrupted};

const ATTACH_EVERY: Duration = Duration::from_secs(1);
const SWEEP_EVERY: Duration = Duration::from_secs(60);

/// Serves until it is told to stop. `ledger` is a client of the nodes at `urls`.
pub async fn serve_gateway(
    local: &Local,
    options: &PortOptions,
    config: Config,
    reloader: Reloader,
    urls: &str,
    ledger: Client,
) -> Outcome {
    deedlog_api::raise_file_limit();
    let stop_signal = interrupted()?;
    name_unusable(&config);
    if !config.settings.webhooks.is_empty() {
        tracing::warn!(
            "a gateway node posts no webhooks; put them in the config of its ledger's nodes"
        );
    }
    let port = Port::open(options, &config.settings).await?;
    let node = GatewayNode::new(config, ledger, local.dir.path()).await;
    let node = node
        .map_err(|error| ServerError::refused(format!("{urls} refuses this gateway: {error}")))?;
    node.gateway().start();

    tracing::info!(ledger = urls, "listening on {}", port.url());
    let closing = CancellationToken::new();
    let serving = tokio::spawn(port.serve(node.port_router(closing.clone()), closing.clone()));
    let sweep = async {
        loop {
            node.gateway().current().sweep_results();
            tokio::time::sleep(SWEEP_EVERY).await;
        }
    };
    let stay_attached = async {
        loop {
            node.gateway().current().stay_attached().await;
            tokio::time::sleep(ATTACH_EVERY).await;
        }
    };
    tokio::select! {
        () = stay_attached => {}
        () = stop_signal => {}
        () = sweep => {}
        () = reloader.run(node.gateway(), |_| ()) => {}
    }
    node.gateway().current().shut_down().await;
    closing.cancel();
    let _ = tokio::time::timeout(LAST_CALL, serving).await;
    tracing::info!("stopped");
    Ok(())
}
