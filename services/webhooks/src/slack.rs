//! A row as a Slack message. Only deedlog's own words are markup.

use deedlog_events::spell_out;
use deedlog_proto::ActivityRow;
use serde_json::{Value, json};

/// Escaped, a text of this length fits in a block's 3,000 characters.
const MAX_TEXT_CHARS: usize = 580;

/// `dashboard` is the address of the page, where it has one.
pub(crate) fn message(row: &ActivityRow, dashboard: Option<&str>) -> Value {
    let tool = format!("{}:{}", row.server_name(), row.tool_name());
    let headline = match row.status.as_str() {
        "alarm" => format!("deedlog has an alarm: {}", row.code()),
        "changed" => format!("The tool {tool} has changed"),
        "held" => format!("A call of {tool} by {} waits for approval", row.agent),
        "blocked" => format!("A call of {tool} by {} was refused: {}", row.agent, row.code()),
        status => format!("A call of {tool} by {} has ended: {status}", row.agent),
    };
    let reason = row.intent.as_ref().and_then(|intent| intent.reason.as_deref());
    let details = [
        ("Rules", &*row.rules.join(", ")),
        ("Message", row.message()),
        ("Call", row.summary.as_deref().unwrap_or(row.arguments_json())),
        ("Reason", reason.unwrap_or_default()),
        ("Id", &row.id),
    ]
    .map(|(label, text)| (!text.is_empty()).then(|| format!("{label}: {text}")));
    let texts = [headline.clone()].into_iter().chain(details.into_iter().flatten());
    let plain = |text: String| {
        section(json!({ "type": "plain_text", "text": escape(&text), "emoji": false }))
    };
    let last = match dashboard.map(|url| escape(url.trim_end_matches('/'))) {
        Some(url) => format!("<{url}/#/inbox|Open the inbox>"),
        None => "`deedlog dashboard` opens the inbox.".to_owned(),
    };
    let link = section(json!({ "type": "mrkdwn", "text": last, "verbatim": true }));
    json!({
        "text": escape(&headline),
        "mrkdwn": false,
        "parse": "none",
        "unfurl_links": false,
        "unfurl_media": false,
        "blocks": texts.map(plain).chain([link]).collect::<Vec<_>>(),
    })
}

fn section(text: Value) -> Value {
    json!({ "type": "section", "text": text })
}

/// Slack takes these three for mentions and links.
fn escape(text: &str) -> String {
    let text = spell_out(text, &['\n', '\t']);
    let mut short: String = text.chars().take(MAX_TEXT_CHARS).collect();
    short.extend((short.len() < text.len()).then_some('…'));
    short.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
