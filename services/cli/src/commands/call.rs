//! `call`: one tool call, through the same pipeline as an agent's.

use std::io;
use std::process::Stdio;

use deedlog_client::proto::CallToolRequest;
use deedlog_config::Config;
use deedlog_events::call::{Class, Mode};
use deedlog_events::identity::Principal;
use deedlog_gateway::{Caller, Gateway, UNDECLARED_CALL};
use deedlog_server::interrupted;
use serde_json::{Map, Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

/// Set for the copy of the command that stays behind to finish a one-way call.
const DETACHED: &str = "DEEDLOG_DETACHED_CALL";

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Call a tool that only reads
    ToolRead(Args),
    /// Call a tool that creates or changes things
    ToolWrite(Args),
    /// Call a tool that deletes or overwrites things
    ToolDestructive(Args),
    /// Call a built-in tool. Deprecated for a server's tools, since it declares no intent
    Tool(Args),
}

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(
        value_name = "SERVER:TOOL",
        required_unless_present = "tool_name",
        conflicts_with = "tool_name"
    )]
    tool: Option<String>,
    /// Another way to name the tool
    #[arg(short, long, value_name = "NAME")]
    tool_name: Option<String>,
    /// The tool's arguments, as a JSON object
    #[arg(
        short,
        long = "json_args",
        alias = "json-args",
        value_name = "JSON",
        default_value = "{}"
    )]
    json_args: String,
    /// Why the call is made
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
    /// public, internal, private or unknown
    #[arg(long)]
    sensitivity: Option<String>,
    /// The run that the call belongs to
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    /// one-way or two-way, for a tool with a contract
    #[arg(long)]
    mode: Option<String>,
    #[arg(long, value_name = "ID")]
    project_id: Option<String>,
    #[arg(long, value_name = "ID")]
    organization_id: Option<String>,
    /// Repeating it gives the first outcome, and does not call again
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
    /// The approval to use, for a call that was held
    #[arg(long, value_name = "ID")]
    approval_id: Option<String>,
}

pub(crate) async fn run(command: Command, context: &Context) -> Outcome {
    let (class, args) = match command {
        Command::ToolRead(args) => (Some(Class::Read), args),
        Command::ToolWrite(args) => (Some(Class::Write), args),
        Command::ToolDestructive(args) => (Some(Class::Destructive), args),
        Command::Tool(args) => (None, args),
    };
    let name = args.tool.clone().or(args.tool_name.clone()).unwrap_or_default();
    let config = context.config()?;
    let (tool, arguments) = request(class, &name, args)?;
    if std::env::var_os(DETACHED).is_some() {
        rustix::process::setsid().map_err(io::Error::from)?;
        return call_here(context, config, &tool, arguments, output::json_line).await;
    }
    if tool == UNDECLARED_CALL {
        output::note(
            "warning: `call tool` is deprecated for a server's tools; use tool-read, tool-write or tool-destructive",
        );
    }
    // With no servers of its own to start, nor docs to search, it uses those of the node's gateway.
    let searches_docs = tool == "search_docs" && !config.settings.search.docs.is_empty();
    if context.url.is_some()
        || config.servers.is_empty() && config.unusable.is_empty() && !searches_docs
    {
        let answer = context
            .client()?
            .call_tool(CallToolRequest {
                name: tool,
                arguments_json: Value::from(arguments).to_string(),
            })
            .await?;
        return show(context, &serde_json::from_str(&answer.result_json).map_err(io::Error::from)?);
    }
    if may_be_one_way(&config, &name) {
        return show(context, &call_detached().await?);
    }
    call_here(context, config, &tool, arguments, |result| show(context, result)).await
}

/// The gateway's tool to call, and its arguments.
fn request(class: Option<Class>, name: &str, args: Args) -> Outcome<(String, Map<String, Value>)> {
    if class.is_none() && !name.contains(':') {
        let mut arguments: Map<String, Value> = serde_json::from_str(&args.json_args)
            .map_err(|error| Exit::usage(format!("--json_args must be a JSON object: {error}")))?;
        let flags = [
            ("agent_run_id", args.run),
            ("project_scope", args.project_id),
            ("idempotency_key", args.idempotency_key),
        ];
        arguments.extend(
            flags.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?.into()))),
        );
        return Ok((name.to_owned(), arguments));
    }
    let fields = json!({
        "name": name,
        "args_json": args.json_args,
        "intent_operation_type": class,
        "intent_data_sensitivity": args.sensitivity,
        "intent_reason": args.reason,
        "agent_run_id": args.run,
        "mode": args.mode,
        "project_id": args.project_id,
        "organization_id": args.organization_id,
        "idempotency_key": args.idempotency_key,
        "approval_id": args.approval_id,
    });
    let tool = class.map_or(UNDECLARED_CALL, |class| class.variant().as_str());
    Ok((tool.to_owned(), fields.as_object().cloned().unwrap_or_default()))
}

fn may_be_one_way(config: &Config, name: &str) -> bool {
    let rules = config.rules();
    let contract = name.split_once(':').and_then(|(server, tool)| rules.contract(server, tool));
    contract.is_some_and(|contract| contract.modes.contains(&Mode::OneWay))
}

async fn call_here(
    context: &Context,
    config: Config,
    tool: &str,
    arguments: Map<String, Value>,
    print: impl Fn(&Value) -> Outcome,
) -> Outcome {
    let node = context.client()?;
    let caller = Caller::new(Principal::owner(), node.acting_for(&Principal::owner()), None)
        .asking(super::oversight::terminal_asker());
    let gateway = Gateway::new(config, node, context.local.dir.path());
    let call = async {
        let printed = print(&gateway.call_tool(&caller, tool, arguments).await);
        gateway.finish_calls().await;
        printed
    };
    let outcome = tokio::select! {
        printed = call => printed,
        () = interrupted()? => Err(Exit::refused("interrupted")),
    };
    gateway.cancel_calls();
    gateway.shut_down().await;
    outcome
}

/// Runs this command again in a process that can outlive it, and takes that one's answer.
async fn call_detached() -> Outcome<Value> {
    let mut copy = tokio::process::Command::new(deedlog_platform::own_program()?);
    copy.args(std::env::args_os().skip(1)).env(DETACHED, "1");
    let copy = copy.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let answer = BufReader::new(copy.stdout.expect("it is piped")).lines().next_line().await?;
    answer
        .and_then(|line| serde_json::from_str(&line).ok())
        .ok_or_else(|| Exit::unreachable("the process making the call ended with no answer"))
}

fn show(context: &Context, result: &Value) -> Outcome {
    let failed = result["isError"] == true;
    context.format.print(result, |result| {
        if let Some(warning) = result["_meta"]["deedlog"]["warning"].as_str() {
            output::note(format!("warning: {warning}"));
        }
        for block in result["content"].as_array().into_iter().flatten() {
            let described = || {
                format!(
                    "[{} {}]",
                    block["type"].as_str().unwrap_or("block"),
                    block["uri"].as_str().or(block["mimeType"].as_str()).unwrap_or_default()
                )
            };
            let text = block["text"].as_str().or(block["resource"]["text"].as_str());
            let text = text.map_or_else(described, |text| text.replace("\r\n", "\n"));
            if failed {
                output::note(format!("error: {text}"))
            } else {
                output::line(text.strip_suffix('\n').unwrap_or(&text))?
            }
        }
        Ok(())
    })?;
    match (failed, result["structuredContent"]["code"] == "ledger_unavailable") {
        (false, _) => Ok(()),
        (true, true) => Err(Exit { status: 3, message: None }),
        (true, false) => Err(Exit::FOUND_WRONG),
    }
}
