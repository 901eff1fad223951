//! The `rules` section, and a file that holds a policy.

use std::path::Path;

use deedlog_events::call::Class;
use deedlog_events::controls::Policy;
use deedlog_events::ruling::Rule;
use deedlog_policy::rules::{RuleError, RuleSet};

use crate::error::nearest;
use crate::source::Source;
use crate::{Approval, ConfigError};

const SECTIONS: [&str; 2] = ["rules", "approval"];

/// The `rules` and the `approval` of a file, which may be a whole config.
pub struct PolicyFile {
    pub policy: Policy,
    pub set: RuleSet,
    /// Its other keys, which are no part of a policy.
    pub left_out: Vec<String>,
}

impl PolicyFile {
    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        let source = Source::read(path)?;
        let keys = source.root.as_object().into_iter().flat_map(|members| members.keys());
        let (own, left_out): (Vec<String>, _) = keys
            .filter(|key| *key != "$schema")
            .cloned()
            .partition(|key| SECTIONS.contains(&key.as_str()));
        // A slip would publish a policy without those rules, in the place of one with them.
        if let Some((key, meant)) =
            left_out.iter().find_map(|key| Some((key, nearest(key, SECTIONS)?)))
        {
            return Err(
                source.error(&[key], format!("unknown key {key:?}; did you mean {meant:?}?"))
            );
        } else if let Some(repeated) = source.repeated_keys(&SECTIONS).into_iter().next() {
            return Err(repeated);
        } else if own.is_empty() {
            return Err(source.error(
                &[],
                r#"it has no "rules" and no "approval"; an empty policy is {"rules": []}"#,
            ));
        }
        let approval: Option<Approval> = source.decode(&["approval"], &source.root["approval"])?;
        let approval = approval.unwrap_or_default().rules();
        check_classes(&source, &approval.require_for)?;
        let rules = read(&source)?;
        let set = compile(&source, &rules)?;
        Ok(Self { policy: Policy { rules, approval }, set, left_out })
    }
}

pub(crate) fn read(source: &Source) -> Result<Vec<Rule>, ConfigError> {
    let rules: Option<Vec<Rule>> = source.decode(&["rules"], &source.root["rules"])?;
    Ok(rules.unwrap_or_default())
}

pub(crate) fn compile(source: &Source, rules: &[Rule]) -> Result<RuleSet, ConfigError> {
    RuleSet::check(rules).map_err(|RuleError { index, key, offset, problem }| {
        let at = ["rules", &index.to_string(), key];
        match offset {
            Some(offset) => source.error_within(&at, offset, problem),
            None => source.error(&at, problem),
        }
    })
}

/// The servers of other gateways are not known here, so only a slip for a class can be told.
fn check_classes(source: &Source, require_for: &[String]) -> Result<(), ConfigError> {
    for (index, entry) in require_for.iter().enumerate() {
        let meant = nearest(&entry.to_lowercase(), Class::NAMES.iter().copied());
        if let Some(meant) = meant.filter(|meant| meant != entry) {
            let problem = format!("{entry:?} is no class; did you mean {meant:?}?");
            return Err(source.error(&["approval", "require_for", &index.to_string()], problem));
        }
    }
    Ok(())
}
