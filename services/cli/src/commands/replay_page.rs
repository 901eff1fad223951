//! A replay's result as one page, for an auditor's file. It has no script, and fetches nothing.

use deedlog_audit::replay::{Finding, Findings, Report};
use deedlog_events::time;
use deedlog_verify::Verdict;
use maud::{DOCTYPE, html};

const STYLE: &str = "body{font:15px/1.5 system-ui,sans-serif;max-width:62rem;margin:2rem auto;padding:0 1rem;overflow-wrap:anywhere}\
    h1 span{padding:.1em .5em;border-radius:.2em;color:#fff;background:#b42318}h1 .ok{background:#067647}\
    h2{font-size:1.1rem;margin-top:2rem}table{border-collapse:collapse;width:100%}\
    th,td{text-align:left;vertical-align:top;padding:.3em .8em .3em 0;border-bottom:1px solid #ccc}\
    pre{white-space:pre-wrap;background:#f4f4f4;padding:.8em}";

pub(super) fn tool(finding: &Finding) -> String {
    [&finding.server, &finding.tool].into_iter().flatten().cloned().collect::<Vec<_>>().join(":")
}

/// `chain` is what verification said. There is no report where that failed.
pub(super) fn render(
    verdict: &Verdict,
    chain: &[String],
    report: Option<&Report>,
    sections: &[(&str, &Findings)],
) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width";
            meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
            title { "deedlog replay" }
            style { (STYLE) }
            h1 { "deedlog replay " span.ok[verdict.ok] { @if verdict.ok { "passed" } @else { "failed" } } }
            p { "Made at " (time::format(time::now_us())) " by deedlog " (env!("CARGO_PKG_VERSION")) ". This page is a record of a check; the evidence is the history itself." }
            h2 { "The chain" }
            @for line in chain { p { (line) } }
            @if let Some(checkpoint) = verdict.json["checkpoint"].as_str() { pre { (checkpoint) } }
            @if let Some(report) = report {
                h2 { "Decisions" }
                p { (report.decisions) " were made again under the rules then in force. " (report.not_replayable) " are other publishers' or imported, and cannot be." }
                h2 { "Projections, folded afresh" }
                table {
                    tr { th { "View" } th { "The served one" } th {} }
                    @for view in &report.projections { tr { td { (view.name) } td { (view.served.replace('_', " ")) } td { (view.detail.as_deref().unwrap_or_default()) } } }
                }
            }
            @for (title, findings) in sections {
                h2 { (title) ": " (findings.count) }
                @if findings.count > findings.listed.len() as u64 { p { "The first " (findings.listed.len()) " are listed." } }
                @if findings.count > 0 {
                    table {
                        tr { th { "Entry" } th { "Id" } th { "Tool" } th { "Recorded" } th { "Replayed" } }
                        @for finding in &findings.listed {
                            tr { td { (finding.seq) } td { (finding.id) } td { (tool(finding)) } td { (finding.recorded) } td { (finding.replayed.as_deref().unwrap_or_default()) } }
                        }
                    }
                }
            }
        }
    };
    page.into_string()
}
