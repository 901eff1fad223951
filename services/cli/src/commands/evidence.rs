//! What `verify` and `replay` share: going through a history, and printing the verdict.

use deedlog_audit::history::{Error, History};
use deedlog_chain::{Failure, Passed, Trust, Verified};
use deedlog_verify::{Evidence, Tally, Verdict, open_bundle};

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

/// What must be told of all that passes.
pub(super) type Watcher<'a> = &'a mut dyn FnMut(Passed<'_>) -> Result<(), Failure>;

/// Has `check` go through the history.
pub(super) fn examine<T>(
    evidence: &Evidence,
    context: &Context,
    check: impl FnOnce(History, Trust, Watcher<'_>) -> Result<(Verified, T), Error>,
) -> Outcome<(Verdict, Option<T>)> {
    context.refuse_url("this command")?;
    let saved = evidence.saved()?;
    // Read before the ledger, so that it cannot be ahead of that.
    let kept = (evidence.bundle.is_none() && !evidence.witnesses.is_empty())
        .then(|| context.witnessed())
        .transpose()?
        .flatten();
    let history = match &evidence.bundle {
        Some(path) => History::in_bundle(open_bundle(path)?),
        None => History::in_directory(&context.local.dir),
    };
    let mut tally = Tally::default();
    let earlier = [saved.clone(), kept.clone()];
    let checked = match history {
        Ok(history) => {
            let claim = history.claim.clone();
            let mut times = evidence.times(&claim, &earlier)?;
            tally.show(claim.checkpoint.size);
            let trust = evidence.trust(saved.clone().or(kept.clone()));
            let checked = check(history, trust, &mut |passed| {
                times.push(passed).map(|()| tally.pass(passed))
            });
            let checked = checked.map_err(|error| match error {
                Error::Wrong(failure) => {
                    Error::Wrong(evidence.explain(failure, &claim, saved.as_ref()))
                }
                other => other,
            });
            checked.and_then(|(verified, found)| {
                if saved.is_some() && kept.is_some() {
                    History::in_directory(&context.local.dir)?
                        .verify(evidence.trust(kept), |_| Ok(()))?;
                }
                Ok((evidence.accept(&claim, &verified, &earlier, times)?, Some(found)))
            })
        }
        Err(error) => Err(error),
    };
    match checked {
        Err(Error::Wrong(failure)) => Ok((Verdict::wrong(&failure, tally.passed()), None)),
        other => other.map_err(unverified),
    }
}

pub(super) fn print(verdict: &Verdict, context: &Context) -> Outcome {
    let printed =
        context.format.print(&verdict.json, |_| verdict.lines.iter().try_for_each(output::line));
    if verdict.ok { printed } else { Err(Exit::FOUND_WRONG) }
}

pub(super) fn unverified(error: Error) -> Exit {
    match error {
        Error::Wrong(failure) => Exit::refused(format!("the history does not verify: {failure}")),
        Error::Unopened(error) => Exit::unreachable(error),
        Error::Unread(failure) => Exit::unreachable(failure),
        Error::Output(error) => error.into(),
    }
}
