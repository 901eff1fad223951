//! `init`, and its work on an MCP client's file: it puts deedlog in front of the servers, or takes it away again.

use std::env;
use std::path::{Path, PathBuf, absolute};

use deedlog_config::init::{self, Launcher, Plan};
use deedlog_config::{Config, Search, Usage};
use deedlog_events::Id;
use deedlog_events::origin::Client;
use serde_json::json;

use super::init_agents::{self, client_among};
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The client's file, such as claude_desktop_config.json, .cursor/mcp.json or .vscode/mcp.json.
    /// With none, the coding agents on this machine get deedlog's hooks and memory tools
    file: Option<PathBuf>,
    /// Only this coding agent; may be repeated [default: each that is installed]
    #[arg(long = "client", value_name = "NAME", conflicts_with = "file", value_parser = client_among(Client::ALL))]
    clients: Vec<Client>,
    /// Make the change. Without this it is only shown
    #[arg(long)]
    write: bool,
    /// Undo what init did, to the file or else to every client, keeping any later edits
    #[arg(long, conflicts_with_all = ["agent", "model"])]
    revert: bool,
    /// The name that this client's calls are recorded under [default: the client's]
    #[arg(long, value_name = "NAME", requires = "file")]
    agent: Option<Id>,
    /// Search by meaning too, with a Hugging Face model or a folder [default: sentence-transformers/all-MiniLM-L6-v2]
    #[arg(long, value_name = "NAME", num_args = 0..=1, default_missing_value = Search::USUAL_MODEL)]
    model: Option<String>,
}

pub(crate) fn run(args: Args, context: &Context) -> Outcome {
    let config = absolute(context.config_path()?)?;
    let has_model =
        Config::load(&config).is_ok_and(|config| config.settings.search.model.is_some());
    let model = args.model.map(|model| match Path::new(&model).canonicalize() {
        Ok(folder) if folder.is_dir() => folder.display().to_string(),
        _ => model,
    });
    let launcher = Launcher {
        binary: lasting_path()?,
        config,
        config_is_default: context.named_config.is_none(),
        data: context.local.dir.path().to_owned(),
        data_is_default: context.has_default_data(),
        agent: args.agent,
        usage: Usage::here(),
    };
    let file = match args.file {
        Some(file) => file,
        None if args.revert => {
            return init_agents::revert(&args.clients, &launcher.config, context);
        }
        None => {
            return init_agents::set_up(
                args.clients,
                &launcher,
                model.as_deref(),
                args.write,
                context,
            );
        }
    };
    context.refuse_url("init")?;
    let plan = if args.revert {
        init::plan_revert(&file, &launcher.config)?
    } else {
        init::plan(&file, &launcher, model.as_deref())?
    };
    let writes = args.write || args.revert;
    if writes {
        plan.apply().map_err(Exit::unreachable)?;
    }
    let mut report = json!(plan);
    report["written"] = (writes && !plan.changes.is_empty()).into();
    context.format.print(&report, |_| show(&plan, args.revert))?;
    plan.notes.iter().for_each(output::note);
    if model.is_some() && writes {
        output::note(match context.named_config {
            None => "A running node takes up the model after `deedlog stop`.",
            Some(_) => {
                "For memories, the node takes the model from the config of its last `deedlog serve`."
            }
        });
    } else if model.is_none() && !has_model && !args.revert {
        output::note(format!(
            "Search goes by words alone. Add --model to search by meaning too: it downloads {} (90 MB), and runs it on this machine.",
            Search::USUAL_MODEL
        ));
    }
    output::note(match (plan.changes.is_empty(), args.revert, writes) {
        (true, true, _) => "Nothing to put back: this config has taken nothing from that file.",
        (true, false, _) if plan.stayed.is_empty() => {
            "Nothing to change: deedlog is already in front."
        }
        (true, false, _) => "Nothing to change. Calls to the servers that stay are not recorded.",
        (false, true, _) => "Put back. Restart the client.",
        (false, false, true) if plan.moved.is_empty() && !plan.stayed.is_empty() => {
            "Written, but no server could move, so their calls are not recorded. --revert undoes it."
        }
        (false, false, true) => {
            "Written. Check the servers with `deedlog doctor`, then restart the client. --revert undoes it."
        }
        (false, false, false) => "Nothing was written. Add --write to make this change.",
    });
    Ok(())
}

/// A path of this program that an upgrade keeps. Where its own has the version in it, that is its link on the `PATH`.
fn lasting_path() -> Outcome<PathBuf> {
    let own = deedlog_platform::own_program()?;
    let version = env!("CARGO_PKG_VERSION");
    let is_versioned = |path: &Path| path.to_string_lossy().contains(version);
    let folders = env::var_os("PATH").unwrap_or_default();
    let called = env::args_os().next().map(PathBuf::from);
    let on_path = env::split_paths(&folders).map(|folder| folder.join("deedlog"));
    let mut links = on_path.chain(called).filter(|link| link.is_absolute() && !is_versioned(link));
    let link = links.find(|link| link.canonicalize().is_ok_and(|file| file == own));
    Ok(link.filter(|_| is_versioned(&own)).unwrap_or(own))
}

pub(super) fn show(plan: &Plan, revert: bool) -> Outcome {
    plan.changes.iter().try_for_each(|change| output::line(&change.diff))?;
    let (from, to) = if revert { ("deedlog", "the client") } else { ("the client", "deedlog") };
    for server in &plan.moved {
        let renamed =
            if server.to == server.name { String::new() } else { format!(", as {}", server.to) };
        output::line(format!("{}: moves to {to}{renamed}", server.name))?;
    }
    plan.stayed.iter().try_for_each(|server| {
        output::line(format!("{}: stays with {from}, since {}", server.name, server.reason))
    })
}
