//! A replay: verifies a history, folds every view afresh, and makes each recorded decision again.
//! It needs no content but the rules, so it works after any erasure. Where a call's content is whole, it evaluates them afresh.

mod approvals;
mod decisions;
mod report;
mod rules;

pub use self::report::{Finding, Findings, Projection, Report};

use std::io;

use deedlog_chain::{Trust, Verified};
use deedlog_engine::refold::{Comparison, Refold};
use deedlog_events::Decoded;
use deedlog_events::rules::Rules;

use self::decisions::DecisionReplay;
use crate::history::{Error, History};

pub use deedlog_engine::refold::Served;

impl History {
    /// `other_rules` are tried on each call beside those that it was decided by.
    pub fn replay(
        self,
        trust: Trust,
        served: Served,
        other_rules: Option<Rules>,
        mut progress: impl FnMut(),
    ) -> Result<(Verified, Report), Error> {
        let scratch = tempfile::tempdir()?;
        let mut refold = Refold::new(scratch.path(), served).map_err(io::Error::other)?;
        let mut decisions = DecisionReplay::new(other_rules);
        let verified = self.verify(trust, |entry| {
            progress();
            let decoded = Decoded::from(entry.clone());
            decisions.push(&decoded, entry);
            Ok(refold.push(decoded).map_err(io::Error::other)?)
        })?;
        let projections =
            refold.finish().map_err(io::Error::other)?.into_iter().map(|(name, comparison)| {
                match comparison {
                    Comparison::NotServed => {
                        Projection { name, served: "not_served", detail: None }
                    }
                    Comparison::Same(seq) => {
                        Projection { name, served: "same", detail: Some(format!("at entry {seq}")) }
                    }
                    Comparison::Differs(how) => {
                        Projection { name, served: "differs", detail: Some(how) }
                    }
                }
            });
        Ok((verified, Report { projections: projections.collect(), ..decisions.finish() }))
    }
}
