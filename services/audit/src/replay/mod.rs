//! A replay: verifies a history, folds every view afresh, and makes each recorded decision again.
//! It needs no content but the rules, so it works after any erasure. Where a call's content is whole, it evaluates them afresh.

mod approvals;
mod calls;
mod decisions;
mod report;
mod rules;

pub(crate) use self::report::MAX_LISTED;
pub use self::report::{Finding, Findings, Projection, Report};

use std::io;

use deedlog_activity::view::Filter;
use deedlog_chain::{Failure, Passed, Trust, Verified};
use deedlog_engine::refold::{Comparison, Refold};
use deedlog_events::Decoded;
use deedlog_events::rules::Rules;

use self::calls::{Call, Calls};
use self::decisions::DecisionReplay;
use crate::history::{Error, History, filter_of};
use crate::report::Account;

pub use deedlog_engine::refold::Served;

impl History {
    /// `other_rules` are tried on each call beside those that it was decided by. The `account` is told of all that happened.
    pub fn replay(
        self,
        trust: Trust,
        served: Served,
        other_rules: Option<Rules>,
        mut account: Option<&mut Account>,
        mut passed: impl FnMut(Passed<'_>) -> Result<(), Failure>,
    ) -> Result<(Verified, Report), Error> {
        let slice = self.claim.slice.clone();
        let with_content =
            slice.as_ref().filter(|slice| !slice.filter.is_empty() && !self.claim.content_withheld);
        let with_content = with_content.map(filter_of).transpose()?;
        let period_us = slice.clone().unwrap_or_default().period_us();
        let mut calls =
            (account.is_some() || with_content.is_some()).then(|| Calls::new(period_us));
        let scratch = tempfile::tempdir()?;
        // A view needs every entry.
        let served = if slice.is_some() { Served::none(&[]) } else { served };
        let mut refold = Refold::new(scratch.path(), served).map_err(io::Error::other)?;
        let mut decisions = DecisionReplay::new(other_rules);

        let verified = self.verify_entries(trust, |entry| {
            passed(Passed::Entry(entry))?;
            let decoded = Decoded::from(entry.clone());
            decisions.push(&decoded, entry);
            if let Some(call) = calls.as_mut().and_then(|calls| calls.push(&decoded, entry)) {
                settle(call, with_content.as_ref(), &mut decisions, account.as_deref_mut());
            }
            if let Some(account) = &mut account {
                account.add_entry(&decoded, entry);
            }
            Ok(refold.push(decoded).map_err(io::Error::other)?)
        })?;
        for call in calls.into_iter().flat_map(Calls::finish) {
            settle(call, with_content.as_ref(), &mut decisions, account.as_deref_mut());
        }
        let projections =
            refold.finish().map_err(io::Error::other)?.into_iter().map(projection).collect();
        Ok((verified, Report { projections, ..decisions.finish() }))
    }
}

/// The calls that match `with_content` are those whose content the slice says that it has.
fn settle(
    call: Call,
    with_content: Option<&Filter>,
    decisions: &mut DecisionReplay,
    account: Option<&mut Account>,
) {
    if call.lacks_content && with_content.is_some_and(|filter| filter.matches(&call.row)) {
        decisions.add_withheld(&call.row);
    }
    if let Some(account) = account {
        account.add_call(call.row, call.span_us);
    }
}

fn projection((name, comparison): (&'static str, Comparison)) -> Projection {
    match comparison {
        Comparison::NotServed => Projection { name, served: "not_served", detail: None },
        Comparison::Same(seq) => {
            Projection { name, served: "same", detail: Some(format!("at entry {seq}")) }
        }
        Comparison::Differs(how) => Projection { name, served: "differs", detail: Some(how) },
    }
}
