//! `gateway`: a gateway node, with no ledger of its own.

use deedlog_server::{PortOptions, serve_gateway};

use crate::context::{Context, reloader};
use crate::exit::{Exit, Outcome};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Serve MCP on a port, and record on the ledger at --url, with a gateway key in DEEDLOG_KEY
    Gateway(PortOptions),
}

pub(crate) async fn run(Command::Gateway(args): Command, context: &Context) -> Outcome {
    let Some(urls) = context.url.as_ref().filter(|_| std::env::var_os("DEEDLOG_KEY").is_some())
    else {
        return Err(Exit::usage(
            "a gateway node needs its ledger's --url, and in DEEDLOG_KEY a key from `deedlog keys create NAME --role gateway`",
        ));
    };
    let reloader = reloader(context.named_config.as_deref())?;
    let config = crate::context::load_config(context.named_config.as_deref())?;
    let ledger = context.connector.connect(urls)?;
    Ok(serve_gateway(&context.local, &args, config, reloader, urls, ledger).await?)
}
