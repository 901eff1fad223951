//! Values of any shape that stand under a secret's name: `API_KEY=…`, or "my password is …".

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

/// Names of what a person makes up, so that the value may be a plain word.
const CHOSEN: &str =
    r"pass(?:word|wd|phrase|code)|[_.-]pass|\bpwd|_pwd|\bpw|\bpin(?: code| number)?";
/// Names of what a machine makes up.
const GENERATED: &str = r"secret|token|credentials?|key|\b_auth|cookie|dsn";
/// What people say of a password without giving it.
const REMARKS: &str = "required optional expired expiring wrong incorrect correct invalid valid weak strong long short \
    secure insecure safe secret private set unset empty missing changed reset saved stored hashed encrypted unknown \
    forgotten lost compromised leaked hidden masked needed mandatory different same important temporary rotated shared \
    protected confidential fine good bad old new easy hard simple gone here there broken locked disabled enabled \
    string str null none nil true false undefined password text redacted example";

static NAMED: LazyLock<Regex> = LazyLock::new(|| {
    let link = r#"["']?[ \t]*(?:=>|:=|[:=>])[ \t]*"#;
    let prose =
        r"(?: (?:for|to|of|on|at)(?: [\w.@'-]+){1,5}?)?(?::| is:?| was| is now| set to| to| =) +";
    let value = r#""(?<double>[^"\n]{3,200})"|'(?<single>[^'\n]{3,200})'|`(?<tick>[^`\n]{3,200})`|(?<bare>[^\s"'`,;&<]{3,})"#;
    let pattern = format!(
        r"(?i-u)(?:(?<chosen>{CHOSEN})|{GENERATED})(?:(?<link>{link})|{prose}|(?<beside> ))(?:{value})"
    );
    Regex::new(&pattern).expect("the pattern is valid")
});

/// Whether a JSON member of this name holds a secret.
pub(super) fn is_secret_name(name: &str) -> bool {
    const ENDINGS: &str = "password passwd passphrase secret apikey accesskey secretkey privatekey authorization \
        accesstoken refreshtoken authtoken apitoken idtoken bearertoken sessiontoken bottoken credentials";
    let letters: String = name
        .chars()
        .filter(char::is_ascii_alphabetic)
        .map(|char| char.to_ascii_lowercase())
        .collect();
    matches!(letters.as_str(), "token" | "pwd" | "cookie")
        || name.ends_with("_TOKEN")
        || ENDINGS.split(' ').any(|ending| letters.ends_with(ending))
}

pub(super) fn find(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        loop {
            let found = NAMED.captures_at(text.as_bytes(), from)?;
            let whole = found.get(0)?;
            if let Some(span) = secret_in(text, &found) {
                from = whole.end();
                return Some(span);
            }
            // What was taken for the value may be the next name, as in "secret key: …".
            let value = found.iter().flatten().last()?;
            from = if found.name("beside").is_some() { value.start() } else { whole.end() };
        }
    })
}

fn secret_in(text: &str, found: &Captures<'_>) -> Option<Range<usize>> {
    let quoted = ["double", "single", "tick"].iter().find_map(|group| found.name(group));
    let span = quoted.or_else(|| found.name("bare"))?.range();
    let whole = text.get(span.clone())?;
    let value = if quoted.is_some() {
        whole
    } else {
        whole.trim_end_matches(['.', '!', '?', ')', '}', ']', ':'])
    };
    let is_reference = value.starts_with(['$', '<', '{', '[', '*', '%'])
        && value.ends_with(|char: char| !char.is_lowercase() && !char.is_numeric())
        || value.contains(['(', '[']) && quoted.is_none()
        || value.starts_with(['/', '~']) && value.contains('.')
        || value.starts_with("http")
        || value.contains(".env");
    if value.len() < 4
        || is_reference
        || REMARKS.split(' ').any(|remark| remark.eq_ignore_ascii_case(value))
    {
        return None;
    }
    let has = |test: fn(&char) -> bool| value.chars().any(|char| test(&char));
    let (digits, letters) = (has(char::is_ascii_digit), has(char::is_ascii_alphabetic));
    let name = &text[..found.get(0)?.start()];
    let is_secret = match found.name("chosen").map(|name| name.as_bytes().to_ascii_lowercase()) {
        Some(chosen) if chosen.starts_with(b"pin") => {
            value.chars().all(|char| char.is_ascii_digit())
        }
        Some(_) if found.name("beside").is_some() => digits && letters && value.len() >= 6,
        Some(_) => {
            let rest = text[span.end..].trim_start_matches(' ');
            let ends_clause = value.len() < whole.len() || !rest.starts_with(char::is_alphanumeric);
            let is_assigned =
                found.name("link").is_some_and(|link| !link.as_bytes().ends_with(b" "));
            quoted.is_some()
                || is_assigned
                || ends_clause
                || digits
                || value.contains(['@', '#', '$', '%', '!', '_'])
        }
        None if ["public ", "public_", "public"].iter().any(|word| name.ends_with(word)) => false,
        None => {
            let of_plain_key = found.get(0)?.as_bytes()[..3].eq_ignore_ascii_case(b"key")
                && !names_credential(name);
            let is_variable =
                found.name("link").is_some_and(|link| link.as_bytes() == b"=") && !of_plain_key;
            let least = if of_plain_key || found.name("beside").is_some() { 20 } else { 8 };
            let looks_random =
                digits && letters && (!of_plain_key || !value.contains(['/', '.', ':']));
            !value.contains(' ')
                && value.len() >= least
                && (looks_random || is_variable && !value.contains('.'))
        }
    };
    is_secret.then_some(span.start..span.start + value.len())
}

/// Whether the text before "key" makes it a credential, and not the key of a map or a door.
fn names_credential(before: &str) -> bool {
    let before = before.trim_end_matches([' ', '_', '-']).as_bytes();
    let kinds = "api access secret private account auth license signing encryption master app client subscription";
    kinds.split(' ').any(|kind| {
        before.len() >= kind.len()
            && before[before.len() - kind.len()..].eq_ignore_ascii_case(kind.as_bytes())
    })
}
