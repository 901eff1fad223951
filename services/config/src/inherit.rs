//! The part of deedlog's environment that goes on to a server.

use std::collections::BTreeMap;
use std::env;
use std::sync::LazyLock;

use regex::Regex;

/// In Codex's entry for deedlog: the variables that are there only for the servers that name them.
pub(crate) const NAMED_VARIABLES: &str = "DEEDLOG_NAMED_VARS";

static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let words =
        r"TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|(KEYS?|PASS|_PWD|_PAT|AUTH|DSN)(_|$)";
    Regex::new(&format!("(?i){words}")).expect("a valid pattern")
});

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Inherit {
    Nothing,
    /// For a server that is started without its client, which might have withheld the secrets.
    AllButSecrets,
    All,
}

#[derive(Default)]
pub(crate) struct Inherited {
    /// Those that are to be masked in the record.
    pub(crate) secret: BTreeMap<String, String>,
    pub(crate) plain: Environment,
}

/// Variables and their values.
#[derive(Clone, Default, PartialEq)]
pub struct Environment(pub BTreeMap<String, String>);

/// Shows nothing of it, since any value may be a credential.
impl std::fmt::Debug for Environment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Environment")
    }
}

impl Inherit {
    /// Never deedlog's own variables, which hold its key and what is meant for single servers.
    pub(crate) fn variables(self) -> Inherited {
        let mut inherited = Inherited::default();
        if self == Self::Nothing {
            return inherited;
        }
        let named = env::var(NAMED_VARIABLES).unwrap_or_default();
        for (name, value) in env::vars_os() {
            let (Ok(name), Ok(value)) = (name.into_string(), value.into_string()) else { continue };
            if name.starts_with("DEEDLOG_") || named.split(' ').any(|it| it == name) {
                continue;
            }
            if !SECRET_NAME.is_match(&name) && !deedlog_policy::secrets::contains(&value) {
                inherited.plain.0.insert(name, value);
            } else if self == Self::All {
                inherited.secret.insert(name, value);
            }
        }
        inherited
    }
}
