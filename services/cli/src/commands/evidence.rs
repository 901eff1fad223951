//! What `verify` and `replay` share: going through a history, and printing the verdict.

use deedlog_audit::history::{Error, History};
use deedlog_chain::{Trust, Verified};
use deedlog_verify::{Evidence, Tally, Verdict, open_bundle};

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

/// Has `check` go through the history, calling its last argument for each entry that passes.
pub(super) fn examine<T>(
    evidence: &Evidence,
    context: &Context,
    check: impl FnOnce(History, Trust, &mut dyn FnMut()) -> Result<(Verified, T), Error>,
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
    let checked = history.and_then(|history| {
        let withheld = history.claim.content_withheld;
        tally.show(history.claim.checkpoint.size);
        let trust = evidence.trust(saved.clone().or(kept.clone()));
        let (verified, found) = check(history, trust, &mut || tally.pass())?;
        if saved.is_some() && kept.is_some() {
            History::in_directory(&context.local.dir)?
                .verify(evidence.trust(kept.clone()), |_| Ok(()))?;
        }
        Ok((evidence.accept(&verified, &[saved, kept], withheld)?, Some(found)))
    });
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
