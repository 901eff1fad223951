//! An auditor's work on files: it needs no node, trusts none, and changes no evidence.

mod read_ahead;

use std::io::{self, BufRead, Write};

use deedlog_chain::kinds::SignerChanged;
use deedlog_chain::{
    Claim, Entry, Failure, Seq, Trust, Verified, Verifier, VerifierKey, bundle, facts,
};
use deedlog_store::{DataDir, Detail, OpenError, ReadError, Snapshot};

/// A history to check: what it claims, and its entries.
pub struct History {
    pub claim: Claim,
    entries: Box<dyn Iterator<Item = Result<Entry, Failure>> + Send>,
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
        let entries = reader
            .scan(Seq(1), Detail::Unchecked)
            .map(|stored| stored.map(|stored| stored.entry).map_err(ReadError::into_failure));
        Ok(Self { claim, entries: Box::new(entries) })
    }

    pub fn in_bundle(input: impl BufRead + Send + 'static) -> Result<Self, Error> {
        let (claim, entries) = bundle::Reader::new(input)?;
        Ok(Self { claim, entries: Box::new(entries) })
    }

    /// Checks all of it, and hands each entry that passed to `each`.
    pub fn verify(
        self,
        trust: Trust,
        mut each: impl FnMut(&Entry) -> Result<(), Error>,
    ) -> Result<Verified, Error> {
        let mut verifier = Verifier::new(self.claim, trust)?;
        read_ahead::for_each(self.entries, |entry| {
            verifier.push(entry)?;
            each(entry)
        })?;
        Ok(verifier.finish()?)
    }

    /// Writes the entries that the checkpoint covers as a bundle, verifying them on the way.
    pub fn export(
        self,
        out: impl Write,
        with_content: bool,
        mut progress: impl FnMut(),
    ) -> Result<Verified, Error> {
        let mut writer = bundle::Writer::new(
            out,
            &Claim { content_withheld: !with_content, ..self.claim.clone() },
        )?;
        let signed = self.claim.checkpoint.size;
        self.verify(Trust::default(), |entry| {
            progress();
            if entry.record.seq <= signed { Ok(writer.push(entry)?) } else { Ok(()) }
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
