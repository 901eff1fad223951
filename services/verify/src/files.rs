//! Opens the files that an auditor names.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use deedlog_chain::Checkpoint;
use deedlog_events::{open_text, read_text};
use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;

use crate::Problem;

/// Far above any checkpoint or receipt.
const MAX_NOTE_BYTES: u64 = 1024 * 1024;

/// Room for the erasure of millions of entries that lie apart.
const MAX_CERTIFICATE_BYTES: u64 = 256 * 1024 * 1024;

pub fn open_bundle(path: &Path) -> Result<impl BufRead + Send + use<>, Problem> {
    let file = File::open(path).map_err(|error| unreadable(path, &error))?;
    Ok(BufReader::with_capacity(256 * 1024, open_text(file)))
}

pub fn read_checkpoint(path: &Path) -> Result<Checkpoint, Problem> {
    read_note(path)?.parse().map_err(|error| Problem::Usage(format!("{}: {error}", path.display())))
}

pub(crate) fn read_certificate(path: &Path) -> Result<String, Problem> {
    read_text(path, MAX_CERTIFICATE_BYTES).map_err(|error| unreadable(path, &error))
}

pub(crate) fn read_authorities(path: &Path) -> Result<Vec<CertificateDer<'static>>, Problem> {
    let text = read_note(path).map_err(|problem| {
        Problem::Usage(format!("{problem}. It must hold certificates in PEM"))
    })?;
    let lines: String = text.lines().flat_map(|line| [line.trim(), "\n"]).collect();
    let certificates =
        CertificateDer::pem_slice_iter(lines.as_bytes()).collect::<Result<Vec<_>, _>>();
    let certificates = certificates.ok().filter(|all| !all.is_empty());
    certificates.ok_or_else(|| {
        Problem::Usage(format!("{}: it holds no certificates in PEM", path.display()))
    })
}

pub(crate) fn read_note(path: &Path) -> Result<String, Problem> {
    read_text(path, MAX_NOTE_BYTES).map_err(|error| unreadable(path, &error))
}

fn unreadable(path: &Path, error: &io::Error) -> Problem {
    Problem::Unreadable(format!("{}: {error}", path.display()))
}
