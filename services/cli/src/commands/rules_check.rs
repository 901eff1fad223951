//! `rules check`: one shell line, judged as a hook's call in this folder would be.

use deedlog_events::call::ClassSource;
use deedlog_events::origin::Client;
use deedlog_events::ruling::{RuleSource, RunCounts};
use deedlog_hook::workspace;
use deedlog_policy::class::Classes;
use deedlog_policy::rules::{self, Arguments, Call, RuleSet, Subject};
use deedlog_policy::{approval, shell};
use serde_json::json;

use super::rules::published;
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

/// The line is judged as the first call of a run of Claude Code.
const CLIENT: Client = Client::Claude;
const TOOL: &str = "Bash";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The line, in quotes
    #[arg(value_name = "COMMAND", allow_hyphen_values = true)]
    line: String,
    /// The agent that rules take it to come from
    #[arg(long, value_name = "NAME", default_value = CLIENT.agent())]
    agent: String,
}

pub(super) async fn run(args: Args, context: &Context) -> Outcome {
    let config = context.config()?;
    let policy = published(context)
        .await?
        .map(|it| it.parse())
        .transpose()
        .map_err(Exit::refused)?
        .unwrap_or_default();
    let shared = RuleSet::compile(&policy.rules).map_err(Exit::refused)?;
    let here = std::env::current_dir()?;
    let session = workspace::session(CLIENT, String::new(), &here);
    let surroundings = deedlog_hook::machine(&context.places, &here, None).around(&session);
    let class = shell::class(&args.line);
    let arguments = json!({ "command": args.line });
    let subject = Subject::new(Call {
        agent: &args.agent,
        server: CLIENT.as_str(),
        tool: TOOL,
        classes: Classes { local: class, in_force: (class, ClassSource::Command) },
        project: None,
        arguments: Arguments::Whole(&arguments),
        surroundings: Some(&surroundings),
        run: Some(RunCounts::default()),
    });
    let guards = config.settings.hooks.guards.then(|| (RuleSource::Guard, rules::guards()));
    let sets = [(RuleSource::Config, &*config.rule_set), (RuleSource::Published, &shared)];
    let findings = rules::find(&guards.into_iter().chain(sets).collect::<Vec<_>>(), &subject);
    let matched = rules::facts(&findings);
    let lists = [
        (RuleSource::Config, &config.settings.approval.require_for),
        (RuleSource::Published, &policy.approval.require_for),
    ];
    let required = lists
        .into_iter()
        .filter(|(_, list)| approval::is_listed(list, CLIENT.as_str(), TOOL, class));
    let required: Vec<RuleSource> = required.map(|(source, _)| source).collect();
    let decision = rules::decision(&matched, &required);

    let reading = subject.reading().expect("its arguments are whole");
    let commands: Vec<&Vec<String>> =
        reading.commands.iter().map(|command| &command.argv).collect();
    let shown = json!({
        "decision": decision, "class": class, "commands": commands, "paths": reading.paths, "effects": reading.effects,
        "matched": matched, "require_for": required, "message": rules::explain(&findings),
    });
    context.format.print(&shown, |_| {
        let commands = commands.iter().map(|argv| ("command", json!(argv).to_string()));
        let paths = reading.paths.iter().map(|path| ("path", path.clone()));
        let effects = reading.effects.iter().map(|it| ("effect", it.to_string()));
        let said = findings
            .iter()
            .map(|it| ("rule", format!("{} ({})", it.sentence(), it.matched.source)));
        let required =
            required.iter().map(|source| ("approval", format!("require_for names it ({source})")));
        let first = [("decision", decision.to_string()), ("class", class.to_string())];
        output::fields(
            first
                .into_iter()
                .chain(said)
                .chain(required)
                .chain(commands)
                .chain(paths)
                .chain(effects),
        )
    })
}
