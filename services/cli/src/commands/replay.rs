//! `replay`: verifies, folds afresh and decides again. It starts no node, and changes no evidence.

use std::path::{Path, PathBuf};

use deedlog_audit::history::slice_of;
use deedlog_audit::replay::{Finding, Findings, Report, Served};
use deedlog_audit::report::{self, Account, Replayed};
use deedlog_client::proto::ReportRequest;
use deedlog_config::Config;
use deedlog_node::FOLDS;
use deedlog_verify::{Evidence, Verdict};
use serde_json::json;

use super::evidence;
use super::filter::FactFilter;
use super::new_file::NewFile;
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

/// How many findings of a kind a terminal shows.
const SHOWN: usize = 20;

#[derive(clap::Args)]
#[command(
    after_help = "The filters choose what the report is about. The whole history is replayed."
)]
pub(crate) struct Args {
    #[command(flatten)]
    evidence: Evidence,
    /// Also say which calls this config's rules would have decided otherwise
    #[arg(long, value_name = "FILE")]
    with_config: Option<PathBuf>,
    /// Write one HTML page: who did what, what was approved, refused, changed and erased. With --url it is the node's word on the calls within the key's scopes
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    filter: FactFilter,
}

pub(crate) async fn run(args: Args, context: &Context) -> Outcome {
    args.filter.refuse_empty()?;
    if let (Some(path), Some(_), None) = (&args.report, &context.url, &args.evidence.bundle) {
        return from_node(args.filter, path, context).await;
    }
    let about = slice_of(&args.filter.message(None).await?).map_err(Exit::usage)?;
    if about.is_some() && args.report.is_none() {
        return Err(Exit::usage(
            "the filters choose what the report is about, so they need --report",
        ));
    }
    let mut account = None;
    let config = args.with_config.as_deref().map(Config::load).transpose()?;
    for entry in config.iter().flat_map(|config| &config.unusable) {
        output::note(format!(
            "warning: the rules of {} are left out, since {}",
            entry.name, entry.reason
        ));
    }
    let served = if args.evidence.bundle.is_none() {
        Served::read(&context.local.file("projections"), FOLDS)
    } else {
        Served::none(FOLDS)
    };
    let other_rules = config.as_ref().map(Config::rules);
    let (mut verdict, report) =
        evidence::examine(&args.evidence, context, |history, trust, passed| {
            if args.report.is_some() {
                let held = history.claim.slice.clone().unwrap_or_default();
                account = Some(Account::new(&held.narrowed_by(about.unwrap_or_default()))?);
            }
            history.replay(trust, served, other_rules, account.as_mut(), passed)
        })?;
    let chain = verdict.lines.clone();
    let sections =
        report.as_ref().map(|report| sections(report, config.is_some())).unwrap_or_default();
    match &report {
        Some(report) => add(&mut verdict, report, &sections),
        None => verdict.json["changed"] = json!([]),
    }
    if let Some(path) = &args.report {
        let checkpoint = verdict.json["checkpoint"].as_str();
        let replayed = Replayed {
            is_ok: verdict.ok,
            chain: &chain,
            checkpoint,
            found: report.as_ref().zip(account.as_ref()),
            sections: &sections,
        };
        std::fs::write(path, report::page(&replayed)).map_err(Exit::file(path))?;
    }
    evidence::print(&verdict, context)
}

/// For a key with scopes, which can have no bundle.
async fn from_node(filter: FactFilter, path: &Path, context: &Context) -> Outcome {
    let client = context.client()?;
    let file = NewFile::begin(path)?;
    let report =
        client.report(ReportRequest { filter: Some(filter.message(Some(&client)).await?) }).await?;
    file.finish_with(&report.html)?;
    let note = "This is the node's own word. Nothing was verified or replayed, and it proves no completeness.";
    context.format.print(&json!({ "calls": report.calls, "path": path, "notes": [note] }), |_| {
        output::line(format!("reported on {} calls in {}\n{note}", report.calls, path.display()))
    })
}

fn sections(report: &Report, with_config: bool) -> Vec<(&'static str, &Findings)> {
    let always = [
        ("Decisions that their rules do not give", &report.wrong),
        ("Outcomes with no allowing decision", &report.orphans),
        ("Calls whose outcome is unknown", &report.unknown),
    ];
    always
        .into_iter()
        .chain(with_config.then_some((
            "Calls that the other rules would have decided otherwise",
            &report.otherwise,
        )))
        .collect()
}

fn add(verdict: &mut Verdict, report: &Report, sections: &[(&str, &Findings)]) {
    verdict.ok = report.is_ok();
    let under = |findings: &Findings, rules: &str| -> Vec<_> {
        let mut listed: Vec<_> = findings.listed.iter().map(|finding| json!(finding)).collect();
        listed.iter_mut().for_each(|finding| finding["under"] = rules.into());
        listed
    };
    let counts = json!({ "changed": report.wrong.count + report.otherwise.count, "orphans": report.orphans.count, "unknown": report.unknown.count });
    let found = [
        ("ok", json!(verdict.ok)),
        ("decisions", json!(report.decisions)),
        ("evaluated_afresh", json!(report.evaluated)),
        ("not_replayable", json!(report.not_replayable)),
        (
            "changed",
            json!(
                [under(&report.wrong, "recorded_rules"), under(&report.otherwise, "with_config")]
                    .concat()
            ),
        ),
        ("orphans", json!(report.orphans.listed)),
        ("unknown", json!(report.unknown.listed)),
        ("counts", counts),
        ("projections", json!(report.projections)),
    ];
    found.into_iter().for_each(|(name, value)| verdict.json[name] = value);

    let lines = &mut verdict.lines;
    lines[0] = format!("Chain {}", lines[0]);
    let headline = if verdict.ok { "ok" } else { "FAILED" };
    lines.insert(
        0,
        format!(
            "{headline}: {} decisions made again, {} not replayable",
            report.decisions, report.not_replayable
        ),
    );
    for projection in &report.projections {
        lines.push(format!(
            "Served {} view: {} {}",
            projection.name,
            projection.served.replace('_', " "),
            projection.detail.as_deref().unwrap_or_default()
        ));
    }
    for (title, findings) in sections {
        lines.push(format!("{title}: {}", findings.count));
        lines.extend(findings.listed.iter().take(SHOWN).map(line));
    }
}

fn line(finding: &Finding) -> String {
    let replayed =
        finding.replayed.as_ref().map(|replayed| format!(" -> {replayed}")).unwrap_or_default();
    output::cell(
        &format!(
            "  entry {}  {}  {}  {}{replayed}",
            finding.seq,
            finding.id,
            finding.tool_name(),
            finding.recorded
        ),
        400,
    )
}
