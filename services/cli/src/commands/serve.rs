//! `serve`: a node and a gateway in one process. Other commands start it with `--background`.

use std::io;
use std::path::PathBuf;

use deedlog_server::{Invocation, MemberOptions, PortOptions, Server};

use crate::context::{Context, load_config, reloader};
use crate::exit::Outcome;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    port: PortOptions,
    /// Relay every entry to JetStream on this broker, or follow from it
    #[arg(long, value_name = "URL")]
    nats: Option<String>,
    #[command(flatten)]
    member: MemberOptions,
    /// Where the signing key is kept. A follower needs the leader's in order to take over
    #[arg(long, value_name = "FILE")]
    signing_key: Option<PathBuf>,
    #[arg(long, hide = true)]
    background: bool,
}

pub(crate) async fn run(args: Args, context: &Context) -> Outcome {
    context.refuse_url("serve")?;
    let mut invocation = if args.background {
        rustix::process::setsid().map_err(io::Error::from)?;
        Invocation::last(&context.local)
    } else {
        let signing_key = args.signing_key.map(std::path::absolute).transpose()?;
        Invocation {
            config: context.named_config.clone(),
            port: args.port,
            nats: args.nats,
            signing_key,
        }
    };
    let reloader = reloader(invocation.config.as_deref())?;
    let config = load_config(invocation.config.as_deref())?;
    invocation.config = invocation.config.and(config.path.clone());
    let server = Server {
        local: context.local.clone(),
        connector: context.connector.clone(),
        member: args.member,
        background: args.background,
        config,
        reloader,
        invocation,
    };
    Ok(server.run().await?)
}
