//! The part of `serve` that makes its node one of several.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use deedlog_chain::VerifierKey;
use deedlog_client::Code;
use deedlog_client::proto::ListSignersRequest;
use deedlog_cluster::{Joining, Member};
use deedlog_config::{Ack, Nats};
use deedlog_nats::Broker;
use deedlog_nats::broker::Fault;
use deedlog_node::{Node, Options};

use crate::error::{Outcome, ServerError};
use crate::local::Local;
use crate::port::Port;
use crate::{Connector, Invocation};

/// In the data directory of a cluster's member.
const MEMBER_FILE: &str = "cluster.json";
const ASK_WAIT: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
#[group(id = "member")]
pub struct MemberOptions {
    /// Follow the leader at this URL, with an auditor's key in DEEDLOG_KEY. Separate several with commas
    #[arg(long, value_name = "URL", value_delimiter = ',', requires = "verifier_key")]
    follow: Vec<String>,
    /// The key that the leader's checkpoints must be signed by, as `deedlog verifier-key` prints it
    #[arg(long, value_name = "KEY")]
    verifier_key: Option<VerifierKey>,
    /// The URL at which the other members reach this one [default: that of --listen]
    #[arg(long, value_name = "URL")]
    advertise: Option<String>,
}

impl MemberOptions {
    /// Opens the directory alone, or as a member, which follows until it knows that it may lead.
    pub(crate) async fn open_node(
        &self,
        local: &Local,
        connector: &Connector,
        mut options: Options,
        nats: &Nats,
        has_broker: bool,
    ) -> Outcome<Arc<Node>> {
        let replicated = nats.ack == Some(Ack::Replicated);
        options.recovery_dir = Some(local.recovery_dir());
        let needs_broker = if !self.follow.is_empty() {
            "--follow needs --nats, or nats.url in the config".to_owned()
        } else if replicated {
            r#""ack": "replicated" needs --nats, or nats.url in the config"#.to_owned()
        } else if local.is_member() {
            let dir = local.dir.path().display();
            let file = local.member_file();
            format!(
                "{dir} is a cluster member's, so it needs --nats. To run it alone, stop every other member for good and delete {}",
                file.display()
            )
        } else {
            return Node::open(&local.dir, options).await.map_err(ServerError::unreachable);
        };
        if !has_broker {
            return Err(ServerError::usage(needs_broker));
        }
        if let Some(path) = options.store.signing_key.as_ref().filter(|_| !self.follow.is_empty()) {
            std::fs::File::open(path).map_err(|error| {
                ServerError::usage(format!("signing key {}: {error}", path.display()))
            })?;
        }
        let first_key = match self.verifier_key.as_ref().filter(|_| !self.follow.is_empty()) {
            Some(trusted) => Some(self.first_key(local, connector, trusted, replicated).await?),
            None => None,
        };
        Node::open_member(&local.dir, options, first_key.as_ref())
            .await
            .map_err(ServerError::unreachable)
    }

    /// The key that the ledger began with, which is an earlier one than `trusted` after a change of
    /// signer. Only a node that joins is held to the leader's answer: a member restarts without it.
    async fn first_key(
        &self,
        local: &Local,
        connector: &Connector,
        trusted: &VerifierKey,
        replicated: bool,
    ) -> Outcome<VerifierKey> {
        let urls = self.follow.join(",");
        let joins = !local.is_member();
        let leader = connector.connect(&urls)?;
        match tokio::time::timeout(ASK_WAIT, leader.list_signers(ListSignersRequest {})).await {
            Ok(Ok(signers)) if signers.verifier_keys.contains(&trusted.to_string()) => {
                return signers.verifier_keys[0].parse().map_err(ServerError::refused);
            }
            Ok(Ok(_)) if joins => {
                return Err(ServerError::refused(format!(
                    "the ledger at {urls} has never signed with {trusted}"
                )));
            }
            Ok(Err(error)) if error.code == Code::Unauthenticated => {
                let problem = format!(
                    "{urls} does not let this follower in ({error}); put an auditor's key in DEEDLOG_KEY"
                );
                if joins && !replicated {
                    return Err(ServerError::refused(problem));
                }
                tracing::warn!("{problem}");
            }
            _ => {}
        }
        Ok(trusted.clone())
    }

    pub(crate) fn join(
        self,
        local: &Local,
        connector: &Connector,
        node: &Node,
        broker: Broker,
        port: Option<&Port>,
    ) -> Outcome<Arc<Member>> {
        let file = local.member_file();
        let connector = connector.clone();
        if let Some(url) = &self.advertise {
            connector.connect(url)?;
        }
        let listening = port.filter(|port| !port.address().ip().is_unspecified()).map(Port::url);
        let joining = Joining {
            file: file.clone(),
            url: self.advertise.or(listening),
            follow: self.follow,
            trusted_key: self.verifier_key,
            connect: Box::new(move |url| connector.connect(url).map_err(|error| error.to_string())),
        };
        Member::new(node.ledger.clone(), Arc::clone(&node.erasure), broker, joining)
            .map_err(ServerError::file(&file))
    }
}

/// A member's role is for its operator and the other members to settle, and not for a passing command.
pub(crate) fn refuse_background(local: &Local, nats: &Nats) -> Outcome {
    if local.is_member() || nats.ack == Some(Ack::Replicated) {
        let dir = local.dir.path().display();
        return Err(ServerError::unreachable(format!(
            "{dir} is a cluster member's, and its node is not running; start it with `deedlog serve`, or give --url"
        )));
    }
    Ok(())
}

/// See [`Broker::sync_warnings`]. The brokers are those of the last `serve`, or else of the config.
pub async fn check_brokers(local: &Local, nats: &Nats) -> Result<Vec<String>, Fault> {
    let served = Invocation::last(local).nats;
    match served.as_ref().or(nats.url.as_ref()) {
        Some(url) => Broker::new(url, nats)?.sync_warnings().await,
        None => Ok(Vec::new()),
    }
}

impl Local {
    fn member_file(&self) -> PathBuf {
        self.file(MEMBER_FILE)
    }

    fn is_member(&self) -> bool {
        self.member_file().exists()
    }
}
