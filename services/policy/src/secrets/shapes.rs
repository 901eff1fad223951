//! Credentials that give themselves away by their format.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// Each starts at the edge of a word.
const TOKENS: &[&str] = &[
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
    r"gh[pousr]_[A-Za-z0-9]{20,}",
    r"github_pat_\w{20,}",
    r"gl(?:pat|ptt|rt|dt|cbt)-[\w.-]{16,}",
    r"x(?:ox[abeoprs]|app)-[\w-]{10,}",
    r"hooks\.slack\.com/(?:services|workflows)/[\w/]{20,}",
    r"discord(?:app)?\.com/api/webhooks/\d+/[\w-]{20,}",
    r"[sr]k_(?:live|test|prod)_[A-Za-z0-9]{10,}",
    r"sk-(?:proj|ant|svcacct|admin|or)-[\w-]{16,}",
    r"sk-[A-Za-z0-9]{20,}",
    r"AIza[\w-]{30,}",
    r"ya29\.[\w.-]{20,}",
    r"GOCSPX-[\w-]{20,}",
    r"SG\.[\w-]{16,}\.[\w-]{16,}",
    r"SK[0-9a-f]{32}\b",
    r"key-[0-9a-f]{32}\b",
    r"[0-9a-f]{32}-us\d\d?\b",
    r"pypi-Ag[\w-]{30,}",
    r"(?:npm|hf|gsk|r8|whsec|shpat|shpss|shpca|sbp|ntn|secret|lin_api|nfp|rubygems|sntrys|sntryu|glsa|glc|figd|dl)_[A-Za-z0-9]{24,}[\w=-]*",
    r"(?:do[opr]_v1|dckr_pat|pscale_tkn|pscale_pw|sb_secret)_[\w-]{20,}",
    r"(?:xai|pplx|pul|PMAK|NRAK|xkeysib|tskey-auth|tskey-api|sq0atp|sq0csp)-[\w-]{22,}",
    r"dapi[0-9a-f]{32}",
    r"ATATT[\w=-]{30,}",
    r"(?:hv[sbr]|dp\.pt|dp\.st)\.[\w.-]{24,}",
    r"AGE-SECRET-KEY-1[A-Z0-9]{40,}",
    r"PRIVATE\+KEY\+\S{40,}",
    r"\d{8,10}:AA[\w-]{30,}",
    r"[MNO][\w-]{23,25}\.[\w-]{6}\.[\w-]{27,}",
    r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
];

/// A key that is cut short is masked to the end of the text.
const PRIVATE_KEY: &str =
    r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]*-----|\z)";

/// In each the one group is the secret.
const IN_CONTEXT: &[&str] = &[
    r"://[^\s/:@]*:([^\s/@$<{*][^\s/@]{2,})@",
    r"(?i:\bbearer) +([\w.~+/-]*[0-9][\w.~+/-]{7,}=*|[\w.~+/-]{7,}[0-9][\w.~+/-]*=*|[\w.~+/-]{20,}=*)",
    r#"(?i:authorization)["']? *[:=] *["']?(?i:basic|token) +([\w+/-]{8,}=*)"#,
    r"[?&](?:sig|X-Amz-Signature|key)=([\w%+/-]{20,})",
    r#"\bcurl\b[^\n]* (?:-u|--user) +["']?[^\s:]+:([^\s$"'][^\s"']{2,})"#,
    r"\bmysql\w* [^\n]*?-p([^\s$-]\S{3,})",
];

static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        format!(r"(?-u)\b(?:{})|{PRIVATE_KEY}|{}", TOKENS.join("|"), IN_CONTEXT.join("|"));
    Regex::new(&pattern).expect("the patterns are valid")
});

pub(super) fn find(text: &str) -> impl Iterator<Item = Range<usize>> {
    let secrets =
        SHAPES.captures_iter(text.as_bytes()).filter_map(|found| found.iter().flatten().last());
    secrets.map(|secret| {
        text.floor_char_boundary(secret.start())..text.ceil_char_boundary(secret.end())
    })
}
