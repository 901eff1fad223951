//! An auditor's work on files: it needs no node, trusts none, and changes no evidence.

mod carried;
mod ranges;
mod read_ahead;
mod slicing;

use std::io::{self, BufRead, Write};

use deedlog_chain::kinds::SignerChanged;
use deedlog_chain::{
    Claim, Entry, Failure, Part, Passed, Seq, Trust, Verified, Verifier, VerifierKey, bundle, facts,
};
use deedlog_store::{DataDir, Detail, OpenError, ReadError, Reader, Snapshot};

pub use self::slicing::{filter_of, slice_of};

/// A history to check: what it claims, and its entries.
pub struct History {
    pub claim: Claim,
    parts: Box<dyn Iterator<Item = Result<Part, Failure>> + Send>,
    /// Of a directory.
    ledger: Option<Reader>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// There is nothing to judge.
    #[error(transparent)]
    Unopened(OpenError),
    #[error(transparent)]
    Wrong(Failure),
    /// It could not be read to its end, so it is not judged.
    #[error(transparent)]
    Unread(Failure),
    #[error(transparent)]
    Output(#[from] io::Error),
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        if failure.is_unread { Self::Unread(failure) } else { Self::Wrong(failure) }
    }
}

impl History {
    pub fn in_directory(dir: &DataDir) -> Result<Self, Error> {
        let Snapshot { claim, reader } = Snapshot::open(dir).map_err(|error| match error {
            OpenError::RolledBack { size, .. } => Failure::at(size.next(), error).into(),
            OpenError::Read(error) => error.into_failure().into(),
            OpenError::Damaged(_) | OpenError::Checkpoint { .. } | OpenError::Storage(_) => {
                Failure::whole(error).into()
            }
            other => Error::Unopened(other),
        })?;
        let entries = reader.scan(Seq(1), Detail::Unchecked).map(|stored| {
            stored.map(|stored| Part::Entry(stored.entry)).map_err(ReadError::into_failure)
        });
        Ok(Self { claim, parts: Box::new(entries), ledger: Some(reader) })
    }

    pub fn in_bundle(input: impl BufRead + Send + 'static) -> Result<Self, Error> {
        let (claim, parts) = bundle::Reader::new(input)?;
        Ok(Self { claim, parts: Box::new(parts), ledger: None })
    }

    /// Checks all of it, a directory on every core, and tells `each` of what has passed.
    pub fn verify(
        self,
        trust: Trust,
        mut each: impl FnMut(Passed<'_>) -> Result<(), Error>,
    ) -> Result<Verified, Error> {
        let Some(ledger) = &self.ledger else {
            return self.verify_entries(trust, |entry| each(Passed::Entry(entry)));
        };
        let mut verifier = Verifier::new(self.claim, trust)?;
        ranges::verify(ledger, &mut verifier, each)?;
        Ok(verifier.finish()?)
    }

    /// The same, for a caller that needs every entry.
    pub(crate) fn verify_entries(
        self,
        trust: Trust,
        mut each: impl FnMut(&Entry) -> Result<(), Error>,
    ) -> Result<Verified, Error> {
        self.verify_parts(
            trust,
            |part| if let Part::Entry(entry) = part { each(entry) } else { Ok(()) },
        )
    }

    fn verify_parts(
        self,
        trust: Trust,
        mut each: impl FnMut(&Part) -> Result<(), Error>,
    ) -> Result<Verified, Error> {
        let mut verifier = Verifier::new(self.claim, trust)?;
        read_ahead::for_each(self.parts, |part| {
            verifier.take(part)?;
            each(part)
        })?;
        Ok(verifier.finish()?)
    }

    /// Writes the entries that the checkpoint covers as a bundle, verifying them on the way.
    pub fn export(
        self,
        out: impl Write,
        with_content: bool,
        mut written: impl FnMut(&Entry),
    ) -> Result<Verified, Error> {
        let mut writer = bundle::Writer::new(
            out,
            &Claim { content_withheld: !with_content, ..self.claim.clone() },
        )?;
        let signed = self.claim.checkpoint.size;
        self.verify_parts(Trust::default(), |part| match part {
            Part::Entry(entry) if entry.record.seq <= signed => {
                written(entry);
                Ok(writer.push(entry)?)
            }
            Part::Entry(_) => Ok(()),
            Part::Gap(gap) => Ok(writer.skip(gap)?),
        })
    }
}

/// Every key that a directory's ledger has had, as it says itself.
pub fn signers(dir: &DataDir) -> Result<Vec<VerifierKey>, OpenError> {
    let Snapshot { claim, reader } = Snapshot::open(dir)?;
    let changes = reader.stream_page(SignerChanged::STREAM, Seq(1), usize::MAX, Detail::Facts)?;
    let later = changes
        .iter()
        .filter_map(|change| facts::decode::<SignerChanged>(&change.record.facts).ok());
    Ok([claim.first_key].into_iter().chain(later.map(|change| change.verifier_key)).collect())
}
