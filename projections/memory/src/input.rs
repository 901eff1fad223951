//! Checks of what a caller wrote. Each error names the field.

use std::fmt::Display;

use deedlog_chain::Seq;
use deedlog_command::Error;
use deedlog_events::memory::{Command, Label, State, Texts};
use deedlog_events::{Id, time};
use deedlog_policy::memory::Viewer;
use deedlog_policy::secrets;

use crate::view::AsOf;

pub(crate) const DEFAULT_CONFIDENCE: f64 = 0.9;
pub(crate) const MAX_TITLE_CHARS: usize = 280;
pub(crate) const MAX_TEXT_CHARS: usize = 20_000;
pub(crate) const MAX_QUERY_CHARS: usize = 4000;
const MAX_LIST_ITEMS: usize = 100;
const MAX_PAGE_ITEMS: u32 = 200;
/// The length of a title that is made from the text.
const MADE_TITLE_CHARS: usize = 80;

pub(crate) fn text(field: &str, text: &str, max_chars: usize) -> Result<String, Error> {
    match text.trim() {
        text if text.chars().count() > max_chars => {
            Err(Error::Invalid(format!("{field} is over the limit of {max_chars} characters")))
        }
        text => Ok(text.to_owned()),
    }
}

pub(crate) fn required(field: &str, given: &str, max_chars: usize) -> Result<String, Error> {
    Some(text(field, given, max_chars)?)
        .filter(|text| !text.is_empty())
        .ok_or_else(|| Error::Invalid(format!("{field} is required")))
}

/// A title, a text and a reason, of which only the reason may come alone.
pub(crate) fn texts(
    title: &str,
    canonical_text: Option<&str>,
    reason: &str,
) -> Result<Texts, Error> {
    Ok(Texts {
        title: text("title", title, MAX_TITLE_CHARS)?,
        text: canonical_text
            .map_or(Ok(String::new()), |given| required("canonical_text", given, MAX_TEXT_CHARS))?,
        reason: text("reason", reason, MAX_TEXT_CHARS)?,
        ..Texts::default()
    })
}

pub(crate) fn title_for(text: &str) -> String {
    text.lines().next().unwrap_or_default().chars().take(MADE_TITLE_CHARS).collect()
}

pub(crate) fn has_secret(texts: &Texts) -> bool {
    [&texts.title, &texts.text, &texts.quote, &texts.reason]
        .into_iter()
        .chain(&texts.source_refs)
        .any(|text| secrets::contains(text))
}

pub(crate) fn list<T>(
    field: &str,
    items: &[String],
    read: impl FnMut(&String) -> Result<T, Error>,
) -> Result<Vec<T>, Error> {
    if items.len() > MAX_LIST_ITEMS {
        return Err(Error::Invalid(format!("{field} is over the limit of {MAX_LIST_ITEMS} items")));
    }
    items.iter().map(read).collect()
}

pub(crate) fn id(field: &str, text: &str) -> Result<Option<Id>, Error> {
    if secrets::contains(text) {
        return Err(Error::Invalid(format!(
            "{field} looks like a secret, and ids can never be erased"
        )));
    }
    (!text.is_empty()).then(|| Error::parse(field, text.trim())).transpose()
}

pub(crate) fn required_id(field: &str, text: &str) -> Result<Id, Error> {
    id(field, text)?.ok_or_else(|| Error::Invalid(format!("{field} is required")))
}

pub(crate) fn ids(field: &str, texts: &[String]) -> Result<Vec<Id>, Error> {
    list(field, texts, |text| Error::parse(field, text.trim()))
}

/// A near miss is taken for its canonical value, and `warnings` says so.
pub(crate) fn label<L: Label + Default + Display>(
    field: &str,
    text: &str,
    warnings: &mut Vec<String>,
) -> Result<L, Error> {
    if text.is_empty() {
        return Ok(L::default());
    }
    let (label, near_miss) =
        L::read(text).map_err(|error| Error::Invalid(format!("{field} {error}")))?;
    warnings.extend(near_miss.then(|| format!("{field} '{}' was taken as '{label}'", text.trim())));
    Ok(label)
}

pub(crate) fn limit(field: &str, given: Option<u32>, default: u32) -> Result<usize, Error> {
    let limit = Some(given.unwrap_or(default)).filter(|limit| (1..=MAX_PAGE_ITEMS).contains(limit));
    limit
        .map(|limit| limit as usize)
        .ok_or_else(|| Error::Invalid(format!("{field} must be from 1 to {MAX_PAGE_ITEMS}")))
}

pub(crate) fn as_of(text: &str) -> Result<Option<AsOf>, Error> {
    match (text, text.parse()) {
        ("", _) => Ok(None),
        (_, Ok(seq)) => Ok(Some(AsOf::Seq(Seq(seq)))),
        _ => time::parse(text)
            .map(|time_us| Some(AsOf::TimeUs(time_us)))
            .map_err(|error| Error::Invalid(format!("as_of is no seq, so it {error}"))),
    }
}

/// What the id of a command's event is made from, where it has an idempotency key.
pub(crate) fn key_text(
    viewer: &Viewer,
    command: Command,
    key: &str,
) -> Result<Option<String>, Error> {
    let key = text("idempotency_key", key, 256)?;
    // One principal may act for several users and scopes, and must not get another's answer.
    let whose = serde_json::json!([
        viewer.principal,
        viewer.user,
        viewer.projects,
        viewer.profile,
        command,
        key
    ]);
    Ok((!key.is_empty()).then(|| whose.to_string()))
}

pub(crate) fn new_id(prefix: &str) -> Id {
    format!("{prefix}_{}", ulid::Ulid::generate())
        .try_into()
        .expect("a prefixed ULID is a valid id")
}

/// Where no new title is given the old one stays, unless it was only made from the old text.
pub(crate) fn retitle(new: &mut Texts, old: &Texts) {
    if new.title.is_empty() {
        let was_made = old.title.is_empty() || old.title == title_for(&old.text);
        new.title = if was_made { title_for(&new.text) } else { old.title.clone() };
    }
}

/// Refuses a command that was meant for another revision.
pub(crate) fn check_revision(state: &State, expected: Option<u32>) -> Result<(), Error> {
    match expected.filter(|expected| *expected != state.revision) {
        None => Ok(()),
        Some(expected) => Err(Error::Stale(format!(
            "expected_revision is {expected}, but {} is at revision {}",
            state.id, state.revision
        ))),
    }
}
