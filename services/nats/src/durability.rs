//! Whether a broker's servers sync each message before they acknowledge it.

use std::collections::BTreeMap;
use std::time::Duration;

use async_nats::Client;
use futures::StreamExt;
use futures::future::join_all;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::broker::{Broker, Fault};

/// Every server answers this with its settings. It is the system account's, unless that exports it.
const SETTINGS: &str = "$SYS.REQ.SERVER.PING.VARZ";
const CONNECT_WAIT: Duration = Duration::from_secs(2);
const ANSWER_WAIT: Duration = Duration::from_millis(500);
const RISK: &str = "so a machine's crash can lose messages that it acknowledged";

impl Broker {
    /// A line for each server in reach that lacks `sync_interval: always`, or does not say.
    pub async fn sync_warnings(&self) -> Result<Vec<String>, Fault> {
        let connect = |server| timeout(CONNECT_WAIT, self.connect_to(server));
        let connected = join_all((0..self.server_count()).map(connect)).await;
        let clients = connected.into_iter().flatten().flatten().map(|context| context.client());
        let (newer, older): (Vec<Client>, Vec<Client>) =
            clients.partition(|client| client.is_server_compatible(2, 10, 0));
        if newer.is_empty() && older.is_empty() {
            return Err("no broker is in reach".into());
        }
        let said = match newer.first() {
            Some(client) => ask_servers(client).await?,
            None => BTreeMap::new(),
        };
        let mut warnings = BTreeMap::new();
        for (name, _) in said.iter().filter(|(_, syncs)| !**syncs) {
            warnings.insert(name.clone(), format!("lacks `sync_interval: always`, {RISK}"));
        }
        for server in older.iter().map(Client::server_info) {
            let version = server.version;
            let warning = format!(
                "lacks `sync_interval: always`, {RISK}; that needs nats-server 2.10, and it is {version}"
            );
            warnings.insert(server.server_name, warning);
        }
        for server in newer.iter().map(Client::server_info) {
            if !said.contains_key(&server.server_name) {
                let warning = format!(
                    "may lack `sync_interval: always`; to let deedlog check, import {SETTINGS} as deploy/nats/users.conf does"
                );
                warnings.insert(server.server_name, warning);
            }
        }
        Ok(warnings.into_iter().map(|(name, warning)| format!("broker {name} {warning}")).collect())
    }
}

/// By each server's name, whether it syncs every message.
async fn ask_servers(client: &Client) -> Result<BTreeMap<String, bool>, Fault> {
    let inbox = client.new_inbox();
    let answers = client.subscribe(inbox.clone()).await?;
    client.publish_with_reply(SETTINGS, inbox, Default::default()).await?;
    let answers: Vec<_> = answers.take_until(sleep(ANSWER_WAIT)).collect().await;
    let read = |answer: async_nats::Message| {
        let answer: Value = serde_json::from_slice(&answer.payload).ok()?;
        let config = answer["data"]["jetstream"].get("config")?;
        Some((answer["server"]["name"].as_str()?.to_owned(), config["sync_always"] == true))
    };
    Ok(answers.into_iter().filter_map(read).collect())
}
