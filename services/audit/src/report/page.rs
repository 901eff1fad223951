//! The report as one page, for an auditor's file. It has no script, and fetches nothing.

use deedlog_events::spell_out;
use deedlog_events::time;
use maud::{DOCTYPE, Markup, html};

use super::{Account, CallAccount, Table};
use crate::replay::{Findings, Report};

const STYLE: &str = "body{font:15px/1.5 system-ui,sans-serif;max-width:78rem;margin:2rem auto;padding:0 1rem;overflow-wrap:anywhere}\
    h1 span{padding:.1em .5em;border-radius:.2em;color:#fff;background:#b42318}h1 .ok{background:#067647}\
    h2{font-size:1.1rem;margin-top:2rem}table{border-collapse:collapse;width:100%}\
    th,td{text-align:left;vertical-align:top;padding:.3em .8em .3em 0;border-bottom:1px solid #ccc}\
    pre{white-space:pre-wrap;background:#f4f4f4;padding:.8em}";

/// How a replay went.
pub struct Replayed<'a> {
    pub is_ok: bool,
    /// What verification said.
    pub chain: &'a [String],
    pub checkpoint: Option<&'a str>,
    /// None where the chain failed.
    pub found: Option<(&'a Report, &'a Account)>,
    pub sections: &'a [(&'a str, &'a Findings)],
}

pub fn page(replayed: &Replayed<'_>) -> String {
    let body = html! {
        h1 { "deedlog replay " span.ok[replayed.is_ok] { @if replayed.is_ok { "passed" } @else { "failed" } } }
        p { (made_at()) " This page is a record of a check; the evidence is the history itself." }
        h2 { "The chain" }
        @for line in replayed.chain { p { (spell_out(line, &[])) } }
        @if let Some(checkpoint) = replayed.checkpoint { pre { (checkpoint) } }
        @if let Some((report, account)) = replayed.found {
            p { "What follows is about all that was recorded" (period(account)) "."
                @if !account.described.is_empty() { " Of the calls, it is about those with " (spell_out(&account.described, &[])) "." } }
            (account.calls.render())
            (account.changes.render(account.calls.imported))
            h2 { "Decisions" }
            p { (report.decisions) " were made again under the rules then in force. " (report.not_replayable) " are other publishers' or imported, and cannot be." }
            @if !report.projections.is_empty() {
                @let views = report.projections.iter().map(|view| [view.name.into(), view.served.replace('_', " "), view.detail.clone().unwrap_or_default()]);
                (section("Projections, folded afresh", ["View", "The served one", ""], &views.collect()))
            }
        }
        @for (title, findings) in replayed.sections {
            @let rows = findings.listed.iter().map(|it| [it.seq.to_string(), it.id.clone(), it.tool_name(), it.recorded.clone(), it.replayed.clone().unwrap_or_default()]);
            (section(&format!("{title}: {}", findings.count), ["Entry", "Id", "Tool", "Recorded", "Replayed"], &Table { count: findings.count, rows: rows.collect() }))
        }
    };
    document("deedlog replay", &body)
}

/// What a node tells a reader of the calls within its scopes.
pub fn scoped_page(reader: &str, described: &str, calls: &CallAccount) -> String {
    let body = html! {
        h1 { "deedlog report" }
        p { (made_at()) " It is about the calls that " (reader) " may see" @if !described.is_empty() { ", with " (spell_out(described, &[])) } "." }
        p { strong { "This is the node's own word, and proves no completeness." }
            " A receipt proves that one of these entries is in the ledger: run deedlog receipt with its number. Only a bundle proves that no call "
            "was left out, and tells of rules, keys and erasures. It shows everyone's facts, so it needs a key with no scopes." }
        (calls.render())
    };
    document("deedlog report", &body)
}

pub(super) fn section<const COLUMNS: usize>(
    title: &str,
    columns: [&str; COLUMNS],
    table: &Table<COLUMNS>,
) -> Markup {
    html! {
        h2 { (title) }
        @if table.count > table.rows.len() as u64 { p { "The first " (table.rows.len()) " are listed." } }
        @if table.count > 0 {
            table {
                tr { @for column in columns { th { (column) } } }
                @for row in &table.rows { tr { @for cell in row { td { (spell_out(cell, &[])) } } } }
            }
        }
    }
}

fn period(account: &Account) -> String {
    let bounds = [("from", account.period_us.start), ("until", account.period_us.end)].into_iter();
    let given = bounds.filter(|(_, time_us)| ![i64::MIN, i64::MAX].contains(time_us));
    given.map(|(word, time_us)| format!(" {word} {}", time::format(time_us))).collect()
}

fn made_at() -> String {
    format!("Made at {} by deedlog {}.", time::format(time::now_us()), env!("CARGO_PKG_VERSION"))
}

fn document(title: &str, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width";
            meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
            title { (title) }
            style { (STYLE) }
            (body)
        }
    };
    page.into_string()
}
