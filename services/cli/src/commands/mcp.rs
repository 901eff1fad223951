//! `mcp`: a gateway on stdio, for an editor to launch.

use std::path::{PathBuf, absolute};
use std::sync::Arc;

use deedlog_config::{Config, Usage};
use deedlog_events::Id;
use deedlog_events::identity::{Grant, Principal, Profile, Role};
use deedlog_events::origin::Client;
use deedlog_gateway::{Caller, Gateway, LiveGateway};
use deedlog_hook::workspace;
use deedlog_server::{interrupted, name_unusable};
use tokio_util::sync::CancellationToken;

use crate::context::{Context, reloader};
use crate::exit::Outcome;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The name that this agent's calls are recorded under
    #[arg(long, value_name = "NAME", default_value = "local")]
    agent: Id,
    /// The most that it may do with memory: read_only_agent, memory_proposal_agent,
    /// project_scoped_agent, trusted_local_agent or admin_agent
    #[arg(long, default_value = "trusted_local_agent", conflicts_with = "url")]
    profile: Profile,
    /// Whose memories it works with [default: the local user's]
    #[arg(long, value_name = "NAME", conflicts_with = "url")]
    user: Option<Id>,
    /// A project that it is confined to; may be repeated [default: all]
    #[arg(long = "project", value_name = "NAME", conflicts_with = "url")]
    projects: Vec<Id>,
    /// The run that its calls belong to [default: a new one after 30 idle minutes]
    #[arg(long, value_name = "ID")]
    run: Option<Id>,
    /// Serve only the servers that `init` moved out of this file of a project
    #[arg(long, value_name = "FILE", requires = "digest")]
    moved_from: Option<PathBuf>,
    /// The digest that those servers must have, as `init` wrote it
    #[arg(long, value_name = "HEX", requires = "moved_from")]
    digest: Option<String>,
}

pub(crate) async fn run(args: Args, context: &Context) -> Outcome {
    let reloader = reloader(context.named_config.as_deref())?;
    let usage = usage(&args, context)?;
    let mut config = context.config_for(&usage)?;
    let node = context.client()?;
    let stop_signal = interrupted()?;
    // A remote node sees only the key, and takes no key's word for its own user.
    let adapt = |config: &mut Config| {
        if context.url.is_some() {
            config.settings.approval.ask_user = Some(false);
        }
    };
    adapt(&mut config);
    name_unusable(&config);
    let grant = Grant {
        profile: args.profile,
        user: args.user,
        projects: args.projects,
        ..Grant::of(Role::Agent)
    };
    // A coding agent starts its servers in the folder that it works in. Other clients start them anywhere.
    let folder = Client::named_by(args.agent.as_str()).and(std::env::current_dir().ok());
    let project = folder.and_then(|folder| workspace::project(&folder));
    let principal = Principal::local_agent(&args.agent, grant);
    let caller =
        Caller::new(principal.clone(), node.acting_for(&principal), args.run).in_project(project);
    let gateway = LiveGateway::new(Gateway::new(config, node, context.local.dir.path()));

    // The reloader reads the file as for a port, which has other servers than this client.
    let reread = |config: &mut Config| {
        match context.config_for(&usage) {
            Ok(own) => *config = own,
            Err(_) => config.servers.clear(),
        }
        adapt(config);
    };
    let stop = CancellationToken::new();
    tokio::select! {
        () = deedlog_gateway::mcp::serve_stdio(Arc::clone(&gateway), caller, stop.clone()) => {
            // The client has gone, but a one-way call was promised to run to its end.
            let gateway = gateway.current();
            tokio::select! {
                () = gateway.finish_calls() => {}
                () = interrupted()? => {}
            }
        }
        () = stop_signal => stop.cancel(),
        () = reloader.run(&gateway, reread) => {}
    }
    gateway.current().shut_down().await;
    Ok(())
}

fn usage(args: &Args, context: &Context) -> Outcome<Usage> {
    let Some((client, digest)) = args.moved_from.as_ref().zip(args.digest.as_ref()) else {
        return Ok(Usage::here().by_agent(args.agent.as_str()));
    };
    Ok(Usage::here().by_project(client, digest, &absolute(context.config_path()?)?)?)
}
