//! Checks a bundle.

use std::path::Path;

use deedlog_chain::Verifier;
use deedlog_chain::bundle::Reader;

use crate::{Evidence, Problem, Tally, Verdict, open_bundle};

pub fn check_bundle(path: &Path, evidence: &Evidence) -> Result<Verdict, Problem> {
    let saved = evidence.saved()?;
    let mut tally = Tally::default();
    let checked = Reader::new(open_bundle(path)?).and_then(|(claim, entries)| {
        let withheld = claim.content_withheld;
        tally.show(claim.checkpoint.size);
        let mut verifier = Verifier::new(claim, evidence.trust(saved.clone()))?;
        for entry in entries {
            verifier.push(&entry?)?;
            tally.pass();
        }
        evidence.accept(&verifier.finish()?, &[saved], withheld)
    });
    match checked {
        Ok(verdict) => Ok(verdict),
        Err(failure) if failure.is_unread => {
            Err(Problem::Unreadable(format!("{}: {failure}", path.display())))
        }
        Err(failure) => Ok(Verdict::wrong(&failure, tally.passed())),
    }
}
