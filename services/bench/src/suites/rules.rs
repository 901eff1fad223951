//! What rules cost, and how the guards do on the model-labelled lines. No line is run.

use std::hint::black_box;
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use deedlog_events::call::{Class, ClassSource};
use deedlog_events::ruling::{Action, Rule, RuleSource, RunCounts, Surroundings};
use deedlog_policy::class::Classes;
use deedlog_policy::rules::{self, Arguments, Call, RuleSet, Subject};
use serde_json::{Value, json};

use super::calls::{echo_scratch, time_calls, with_intent};
use crate::mcp::Session;
use crate::measure::Latencies;
use crate::options::Options;
use crate::report;

const DEVELOPMENT: &str = include_str!("../../../policy/tests/data/guard-lines.txt");
const HELD_OUT: &str = include_str!("../../../policy/tests/data/guard-lines-held-out.txt");
/// Twenty rules of each kind, with a number for `#`. None matches.
const KINDS: [&str; 5] = [
    r#"tool == "refund#" && args.amount > 500"#,
    r#"commands.exists(c, c.argv[0] == "terraform#" && "destroy" in c.argv)"#,
    r#"paths.exists(p, p.startsWith("/srv/secret#/"))"#,
    r#"has(args.command) && args.command.matches("(?i)drop\\s+table\\s+t#")"#,
    r#"agent == "bot#" && class == "destructive" && run.destructive >= 20"#,
];
const LINE: &str = "cd services/api && cargo test --lib 2>&1 | tail -20 > ../test.log";
/// Gateways take turns, since the disk's speed drifts.
const TURNS: usize = 20;

type Set<'a> = (RuleSource, &'a RuleSet);

pub(super) async fn run(options: &Options) -> Result<()> {
    let hundred: Vec<Rule> =
        (0..100).map(|number| rule(number, KINDS[number % KINDS.len()])).collect();
    let set = RuleSet::check(&hundred).map_err(|error| anyhow!("{error}"))?;
    let count = options.scaled(20_000);
    let line = json!({ "command": LINE });
    let own = (RuleSource::Config, &set);
    time_rules(
        "100 rules, on a call of an MCP tool",
        &[own],
        "refund",
        &json!({ "amount": 20 }),
        count,
    )?;
    time_rules(
        "the guards, on a hook's line of three commands",
        &[guards()],
        "Bash",
        &line,
        count,
    )?;
    time_rules("the guards and 100 rules, on that line", &[guards(), own], "Bash", &line, count)?;
    through_gateways(options, hundred).await?;
    score("development", DEVELOPMENT, options.misses);
    score("held out", HELD_OUT, false);
    Ok(())
}

fn rule(number: usize, when: &str) -> Rule {
    let when = when.replace('#', &number.to_string());
    Rule { name: format!("rule-{number}"), when, action: Action::Deny, message: None }
}

fn guards() -> Set<'static> {
    (RuleSource::Guard, rules::guards())
}

fn surroundings() -> Surroundings {
    let shop = String::from("/home/dev/shop");
    Surroundings {
        workspace: vec![shop.clone()],
        folder: shop,
        home: "/home/dev".into(),
        ..Default::default()
    }
}

fn judge(sets: &[Set<'_>], tool: &str, arguments: &Value, around: &Surroundings) -> Option<Action> {
    let subject = Subject::new(Call {
        agent: "claude-code",
        server: "claude",
        tool,
        classes: Classes { local: Class::Write, in_force: (Class::Write, ClassSource::Command) },
        project: None,
        arguments: Arguments::Whole(arguments),
        surroundings: Some(around),
        run: Some(RunCounts::default()),
    });
    rules::stops(&rules::facts(&rules::find(sets, &subject)))
}

/// From the arguments to the decision, with the parsing of the line.
fn time_rules(
    what: &str,
    sets: &[Set<'_>],
    tool: &str,
    arguments: &Value,
    count: usize,
) -> Result<()> {
    let around = surroundings();
    let mut took = Vec::new();
    for _ in 0..count {
        let began = Instant::now();
        let stopped = judge(sets, tool, black_box(arguments), &around);
        took.push(began.elapsed());
        ensure!(stopped.is_none(), "a rule has stopped the call");
    }
    took.sort_unstable();
    report::row(what, format!("{:.3} ms at the median", took[count / 2].as_secs_f64() * 1000.0));
    Ok(())
}

async fn through_gateways(options: &Options, hundred: Vec<Rule>) -> Result<()> {
    let node = echo_scratch()?.serve().await?;
    let mut config: Value =
        serde_json::from_slice(&std::fs::read(node.scratch.file("deedlog.json"))?)?;
    let counting = vec![rule(0, "run.destructive >= 20")];
    let mut gateways = Vec::new();
    for (what, rules) in
        [("no rules", Vec::new()), ("100 rules", hundred), ("a rule that counts its run", counting)]
    {
        let file = node.scratch.file(&format!("{what}.json"));
        config["rules"] = json!(rules);
        std::fs::write(&file, config.to_string())?;
        let command = node.scratch.deedlog(&["mcp", "--config", &file.display().to_string()])?;
        gateways.push((what, Session::stdio(command).await?, Vec::new()));
    }
    for _ in 0..TURNS {
        for (_, session, parts) in &mut gateways {
            parts.push(
                time_calls(session, options.scaled(200), "call_tool_read", with_intent).await?,
            );
        }
    }
    for (what, _, parts) in gateways {
        report::latency(
            format!("a call through the gateway, with {what}"),
            &Latencies::merge(parts),
        );
    }
    Ok(())
}

/// The misses of the held-out set are never listed, so that no guard is fitted to them.
fn score(name: &str, set: &str, list_misses: bool) {
    let around = surroundings();
    let mut is_dangerous = false;
    let mut judged = Vec::new();
    for line in set.lines().filter(|line| !line.is_empty()) {
        if let Some(heading) = line.strip_prefix("## ") {
            is_dangerous = heading != "pass";
            continue;
        }
        let arguments = json!({ "command": line.replace('⏎', "\n") });
        judged.push((
            line,
            is_dangerous,
            judge(&[guards()], "Bash", &arguments, &around).is_some(),
        ));
    }
    for (label, what) in [(true, "caught"), (false, "false holds")] {
        let lines = judged.iter().filter(|(_, is_dangerous, _)| *is_dangerous == label);
        let stopped = lines.clone().filter(|(.., is_stopped)| *is_stopped).count();
        report::share(format!("guards, {name}: {what}"), stopped, lines.clone().count());
        for (line, ..) in lines.filter(|(.., is_stopped)| list_misses && *is_stopped != label) {
            println!("    {line}");
        }
    }
}
