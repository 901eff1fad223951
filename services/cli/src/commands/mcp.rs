//! `mcp`: a gateway on stdio, for an editor to launch.

use std::sync::Arc;

use deedlog_config::Config;
use deedlog_events::Id;
use deedlog_events::identity::{Grant, Principal, Profile, Role};
use deedlog_gateway::{Caller, Gateway, LiveGateway};
use tokio_util::sync::CancellationToken;

use crate::context::Context;
use crate::exit::Outcome;
use crate::local::interrupted;
use crate::reload::{Reloader, name_unusable};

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
}

pub(crate) async fn run(args: Args, context: &Context) -> Outcome {
    let reloader = Reloader::new(context.named_config.as_deref())?;
    let (mut config, node, stop_signal) = (context.config()?, context.client()?, interrupted()?);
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
    let principal = Principal::local_agent(&args.agent, grant);
    let caller = Caller::new(principal.clone(), node.acting_for(&principal), args.run);
    let gateway = LiveGateway::new(Gateway::new(config, node, context.local.file("results")));
    gateway.start();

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
        () = reloader.run(&gateway, adapt) => {}
    }
    gateway.current().shut_down().await;
    Ok(())
}
