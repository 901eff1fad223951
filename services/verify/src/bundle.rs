//! Checks a bundle.

use std::path::Path;

use deedlog_chain::bundle::Reader;
use deedlog_chain::{Part, Passed, Verifier};

use crate::{Evidence, Problem, Tally, Verdict, open_bundle};

pub fn check_bundle(path: &Path, evidence: &Evidence) -> Result<Verdict, Problem> {
    let saved = [evidence.saved()?];
    let mut tally = Tally::default();
    let checked = match Reader::new(open_bundle(path)?) {
        Ok((claim, parts)) => {
            let mut times = evidence.times(&claim, &saved)?;
            tally.show(claim.checkpoint.size);
            Verifier::new(claim.clone(), evidence.trust(saved[0].clone())).and_then(
                |mut verifier| {
                    for part in parts {
                        let part = part?;
                        verifier.take(&part)?;
                        if let Part::Entry(entry) = &part {
                            times.push(Passed::Entry(entry))?;
                            tally.pass(Passed::Entry(entry));
                        }
                    }
                    let explained = |failure| evidence.explain(failure, &claim, saved[0].as_ref());
                    evidence.accept(&claim, &verifier.finish().map_err(explained)?, &saved, times)
                },
            )
        }
        Err(failure) => Err(failure),
    };
    match checked {
        Ok(verdict) => Ok(verdict),
        Err(failure) if failure.is_unread => {
            Err(Problem::Unreadable(format!("{}: {failure}", path.display())))
        }
        Err(failure) => Ok(Verdict::wrong(&failure, tally.passed())),
    }
}
