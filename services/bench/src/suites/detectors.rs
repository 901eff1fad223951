//! The two detectors on the model-labelled sets. Only the held-out figures say how they do on new text.

use anyhow::Result;
use deedlog_policy::{memory, secrets};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::options::Options;
use crate::{data, report};

macro_rules! set {
    ($name:literal) => {
        include_str!(concat!("../../../policy/tests/data/", $name, ".jsonl"))
    };
}

trait Row: DeserializeOwned {
    fn label(&self) -> bool;
    fn detected(&self) -> bool;
    fn text(&self) -> String;
}

#[derive(Deserialize)]
struct Pair {
    a: String,
    b: String,
    contradicts: bool,
}

impl Row for Pair {
    fn label(&self) -> bool {
        self.contradicts
    }

    fn detected(&self) -> bool {
        memory::contradicts(&self.a, &self.b)
    }

    fn text(&self) -> String {
        format!("{} | {}", self.a, self.b)
    }
}

#[derive(Deserialize)]
struct Credential {
    parts: Vec<String>,
    secret: bool,
}

impl Row for Credential {
    fn label(&self) -> bool {
        self.secret
    }

    fn detected(&self) -> bool {
        secrets::contains(&self.text())
    }

    fn text(&self) -> String {
        self.parts.concat()
    }
}

/// The misses of a held-out set are never listed, so that no rule is fitted to them.
pub(super) fn run(options: &Options) -> Result<()> {
    score::<Pair>("contradictions, development", set!("contradictions"), options.misses)?;
    score::<Pair>("contradictions, held out", set!("contradictions-held-out"), false)?;
    score::<Credential>("credentials, development", set!("credentials"), options.misses)?;
    score::<Credential>("credentials, held out", set!("credentials-held-out"), false)
}

fn score<R: Row>(name: &str, set: &str, list_misses: bool) -> Result<()> {
    let rows: Vec<R> = data::parse(set)?;
    for (label, what) in [(true, "caught"), (false, "false alarms")] {
        let rows = rows.iter().filter(|row| row.label() == label);
        let detected = rows.clone().filter(|row| row.detected()).count();
        report::share(format!("{name}: {what}"), detected, rows.clone().count());
        for row in rows.filter(|row| list_misses && row.detected() != label) {
            println!("    {:?}", row.text());
        }
    }
    Ok(())
}
