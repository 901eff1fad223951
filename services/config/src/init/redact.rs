//! A config file's text with all hidden that may be a credential, for showing.

use std::sync::LazyLock;

use deedlog_policy::secrets::{MASK, Masker};
use jsonc_parser::cst::CstNode;
use regex::Regex;
use serde_json::Value;

use super::document::parse;
use super::entry::rewrite;
use super::toml_file;

const SECRET_WORDS: &str =
    "key|token|secret|pass|auth|credential|header|cookie|env$|environment$|\\benv\\b|[-_]pat\\b";

/// A key or a flag, all of whose value is hidden.
static SECRET_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!("(?i){SECRET_WORDS}|^-[eHkptu]$|^--user$")));
/// Each keeps its first group, and hides the rest of its match.
static SECRET_PARTS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    [
        pattern(&format!(r"(?i)((?:{SECRET_WORDS})[\w-]*[=: ]).+")),
        pattern(r"(://)[^/\s]+@"),
        pattern(r"(://[^?\s]*\?)\S+"),
        pattern(r"(://\S*?/)[\w=%-]{20,}\S*"),
    ]
});
static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(Bearer )?\$(\{(env:|input:)?[\w-]+\}|[A-Z]+_[A-Z_]+)$"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

pub(super) fn redact(text: &str) -> String {
    let Some(root) = parse(text) else { return String::new() };
    root.children().iter().for_each(|node| hide(node, false));
    root.to_string().replace("\r\n", "\n")
}

/// Its values alone, in a layout of our own.
pub(super) fn redact_toml(text: &str) -> String {
    let root: Value = toml::from_str(text).unwrap_or_default();
    toml_file::render(&serde_json::from_str(&redact(&root.to_string())).unwrap_or_default())
}

fn hide(node: &CstNode, all: bool) {
    if let Some(comment) = node.as_comment() {
        // It may be an entry that was commented out.
        let text = comment.raw_value();
        if all || text.contains(['"', '=', ':']) || deedlog_policy::secrets::contains(&text) {
            comment.set_raw_value(format!("/* {MASK} */"));
        }
    } else if let Some(number) = node.as_number_lit().filter(|_| all) {
        number.set_raw_value(format!("\"{MASK}\""));
    } else if let Some(member) = node.as_object_prop() {
        let is_server = member.object_value().is_some_and(|entry| entry.get("command").is_some());
        let is_secret =
            !is_server && SECRET_NAME.is_match(&member.decoded_name().unwrap_or_default());
        node.children().iter().skip(1).for_each(|child| hide(child, all || is_secret));
    } else if node.as_string_lit().is_some() {
        rewrite(node, |text| match VARIABLE.is_match(text) {
            true => text.to_owned(),
            false if all => MASK.to_owned(),
            false => hide_parts(text),
        });
    } else {
        let mut after_flag = false;
        for child in node.children() {
            let text = child.as_string_lit().and_then(|string| string.decoded_value().ok());
            hide(&child, all || after_flag);
            if !child.is_trivia() && !child.is_token() {
                after_flag = text.is_some_and(|text| {
                    text.starts_with('-') && !text.contains('=') && SECRET_NAME.is_match(&text)
                });
            }
        }
    }
}

fn hide_parts(text: &str) -> String {
    let text = Masker::default().text(text).into_owned();
    SECRET_PARTS
        .iter()
        .fold(text, |text, part| part.replace_all(&text, format!("${{1}}{MASK}")).into_owned())
}
