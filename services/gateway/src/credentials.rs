//! What in a server's entry is secret, and what names the server once that is left out.

use crate::ids;
use deedlog_config::{Launch, Server};
use deedlog_events::Id;
use deedlog_policy::secrets::{self, Masker};

/// A shorter value would be masked by chance all over the record.
const LEAST_SECRET_BYTES: usize = 8;
const HARMLESS_ENDINGS: &str =
    "PATH HOME DIR FILE LANG LC_ALL TZ _ENV LEVEL MODE HOST REGION ACCEPT CONTENT-TYPE USER-AGENT";
/// Flags that hand a variable or a header on, each with what parts its name from its value.
const SETTING_FLAGS: [(&str, char); 5] =
    [("-e", '='), ("--env", '='), ("-H", ':'), ("--header", ':'), ("--headers", ':')];

/// The secrets in a server's entry, which are masked wherever they turn up.
pub(crate) fn known(server: &Server) -> Vec<String> {
    let mut values = configured(server);
    let line: Vec<&str> = match &server.launch {
        Launch::Stdio { command, args, .. } => {
            [command].into_iter().chain(args).map(String::as_str).collect()
        }
        Launch::Http { url, .. } => vec![url],
    };
    values.extend(secrets::in_arguments(&line));
    values.extend(handed_on(&line));
    values.extend(line.iter().flat_map(|item| query_values(item)));
    // A server may repeat only a part of a value: a URL's password, or a header's token.
    let parts: Vec<&str> = values.iter().flat_map(|value| parts(value)).collect();
    values.extend(parts);
    long_enough(values.into_iter().flat_map(spellings))
}

/// The same for the same command, arguments and directory, or URL, whatever the credentials.
///
/// Pins and undo steps cite it, so for an entry with no secret it must never change.
pub(crate) fn server_id(server: &Server) -> Id {
    // An argument's secret is masked only in its place. Were it masked wherever it turns up, the
    // password `postgres` would give another id than any other.
    let masker = Masker::new(long_enough(configured(server).into_iter().map(str::to_owned)));
    match &server.launch {
        Launch::Stdio { command, args, cwd, .. } => {
            let line: Vec<&str> = [command].into_iter().chain(args).map(String::as_str).collect();
            let line = secrets::mask_arguments(&line);
            let args = line[1..].join(" ");
            let folder = if server.is_same_anywhere { "".into() } else { cwd.to_string_lossy() };
            ids::derived_id([&*line[0], &*masker.text(&args), &*folder])
        }
        Launch::Http { url, .. } => {
            // The password goes first, since it may have a question mark in it.
            let url = Masker::default().text(url);
            ids::derived_id([&*masker.text(url.split('?').next().unwrap_or(&url))])
        }
    }
}

/// The values of its environment or headers, its URL's query, and its OAuth secret.
fn configured(server: &Server) -> Vec<&str> {
    let (Launch::Stdio { env: values, .. } | Launch::Http { headers: values, .. }) = &server.launch;
    let secrets = values.iter().filter(|(name, value)| may_be_secret(name, value));
    let tokens = secrets.map(|(_, value)| value.strip_prefix("Bearer ").unwrap_or(value));
    let query = match &server.launch {
        Launch::Http { url, .. } => url.split_once('?').map(|(_, query)| query),
        Launch::Stdio { .. } => None,
    };
    let client_secret = server.oauth.as_ref().and_then(|oauth| oauth.client_secret.as_deref());
    tokens.chain(query).chain(client_secret).collect()
}

fn may_be_secret(name: &str, value: &str) -> bool {
    let name = name.to_uppercase();
    let is_harmless = HARMLESS_ENDINGS.split(' ').any(|ending| name.ends_with(ending));
    !is_harmless && !std::path::Path::new(value).has_root()
}

/// The values of `-e NAME=VALUE` and `--header "Name: value"`, which count as `env` and `headers` do.
fn handed_on<'a>(line: &[&'a str]) -> Vec<&'a str> {
    let apart = line.windows(2).map(|pair| (pair[0], pair[1]));
    let joined = line.iter().filter_map(|item| item.split_once('='));
    let values = apart.chain(joined).filter_map(|(flag, setting)| {
        let (_, separator) = SETTING_FLAGS.iter().find(|(known, _)| *known == flag)?;
        let (name, value) = setting.split_once(*separator)?;
        let is_name = name.chars().all(|char| char.is_ascii_alphanumeric() || "_-".contains(char));
        Some(value.trim()).filter(|value| is_name && may_be_secret(name, value))
    });
    values.collect()
}

fn query_values(text: &str) -> impl Iterator<Item = &str> {
    let query = text.split_once("://").and_then(|(_, rest)| rest.split_once('?'));
    let query = query.and_then(|(_, query)| query.split([' ', '#', '"', '\'']).next());
    let parameters = query.unwrap_or_default().split('&').filter_map(|it| it.split_once('='));
    parameters.filter(|(name, value)| may_be_secret(name, value)).map(|(_, value)| value)
}

fn parts(value: &str) -> Vec<&str> {
    let mut parts = secrets::in_arguments(&[value]);
    parts.push(secrets::without_scheme(value));
    parts
}

/// A value as it is written, and as a server reads it from a URL, where `+` may be a space.
fn spellings(value: &str) -> [String; 3] {
    let decode = |text: &str| {
        let name = text.replace('&', "%26").replace('=', "%3D");
        url::form_urlencoded::parse(name.as_bytes()).map(|(name, _)| name).collect()
    };
    [value.to_owned(), decode(value), decode(&value.replace('+', "%2B"))]
}

fn long_enough(values: impl Iterator<Item = String>) -> Vec<String> {
    values.filter(|value| value.len() >= LEAST_SECRET_BYTES).collect()
}
