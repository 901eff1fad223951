//! The bundle: a whole history as JSON Lines, to be verified anywhere.

use std::borrow::Cow;
use std::io::{self, BufRead, Read, Write};

use base64::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    Claim, Content, Entry, FORMAT_VERSION, Failure, MAX_CONTENT_BYTES, Record, Seq, VerifierKey,
    kinds,
};

/// Room for the largest content in base64, and its record.
const MAX_LINE_BYTES: usize = MAX_CONTENT_BYTES / 3 * 4 + 64 * 1024;

#[derive(Serialize, Deserialize)]
struct Header {
    deedlog_bundle: u64,
    origin: String,
    verifier_key: VerifierKey,
    checkpoint: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    content_withheld: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Line<'a> {
    #[serde(borrow)]
    record: Cow<'a, str>,
    #[serde(borrow)]
    hash: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    salt: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    erased_by: Option<Seq>,
}

/// Writes a bundle. The caller hands it exactly the entries that the checkpoint covers.
#[derive(Debug)]
pub struct Writer<W> {
    out: W,
    content_withheld: bool,
}

impl<W: Write> Writer<W> {
    /// Writes the first line.
    pub fn new(mut out: W, claim: &Claim) -> io::Result<Self> {
        let header = Header {
            deedlog_bundle: FORMAT_VERSION,
            origin: claim.first_key.origin().to_owned(),
            verifier_key: claim.first_key.clone(),
            checkpoint: claim.checkpoint.to_string(),
            content_withheld: claim.content_withheld,
        };
        write_line(&mut out, &header)?;
        Ok(Self { out, content_withheld: claim.content_withheld })
    }

    /// Writes the next entry.
    pub fn push(&mut self, entry: &Entry) -> io::Result<()> {
        let mut line = Line {
            record: BASE64_STANDARD.encode(&entry.record.bytes).into(),
            hash: entry.hash.to_string().into(),
            salt: None,
            content: None,
            erased_by: None,
        };
        let withheld = self.content_withheld && kinds::is_erasable(&entry.record.kind);
        match &entry.content {
            Content::Present { salt, bytes } if !withheld => {
                line.salt = Some(BASE64_STANDARD.encode(salt));
                line.content = Some(BASE64_STANDARD.encode(bytes));
            }
            Content::Erased { by } => line.erased_by = Some(*by),
            _ => {}
        }
        write_line(&mut self.out, &line)
    }
}

fn write_line(out: &mut impl Write, line: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, line)?;
    out.write_all(b"\n")
}

/// Reads a bundle's entries, for a [`Verifier`](crate::Verifier) to check.
#[derive(Debug)]
pub struct Reader<R> {
    input: R,
    line: Vec<u8>,
    seq: Seq,
    size: Seq,
    content_withheld: bool,
}

impl<R: BufRead> Reader<R> {
    /// Reads the first line.
    pub fn new(input: R) -> Result<(Claim, Self), Failure> {
        let mut reader =
            Self { input, line: Vec::new(), seq: Seq(0), size: Seq(0), content_withheld: false };
        if !reader.read_line(Failure::whole)? {
            return Err(Failure::whole("the bundle is empty"));
        }
        let claim = reader.parse_header().map_err(Failure::whole)?;
        reader.size = claim.checkpoint.size;
        reader.content_withheld = claim.content_withheld;
        Ok((claim, reader))
    }

    fn parse_header(&self) -> Result<Claim, String> {
        #[derive(Deserialize)]
        struct Version {
            deedlog_bundle: u64,
        }
        let no_header = |error| format!("the first line is not a bundle's header: {error}");
        let Version { deedlog_bundle: version } =
            serde_json::from_slice(&self.line).map_err(no_header)?;
        if version != FORMAT_VERSION {
            return Err(format!(
                "the bundle is of format {version}; this deedlog reads format {FORMAT_VERSION}"
            ));
        }
        let header: Header = serde_json::from_slice(&self.line).map_err(no_header)?;
        if header.origin != header.verifier_key.origin() {
            return Err("the bundle's origin is not the name of its verifier key".into());
        }
        Ok(Claim {
            first_key: header.verifier_key,
            checkpoint: header
                .checkpoint
                .parse()
                .map_err(|error| format!("the checkpoint: {error}"))?,
            content_withheld: header.content_withheld,
        })
    }

    /// Reads the next line that is not blank. False at the end.
    fn read_line(&mut self, wrong: impl FnOnce(String) -> Failure) -> Result<bool, Failure> {
        loop {
            self.line.clear();
            let mut bounded = self.input.by_ref().take(MAX_LINE_BYTES as u64 + 1);
            match bounded.read_until(b'\n', &mut self.line).map_err(Failure::unread)? {
                0 => return Ok(false),
                read if read > MAX_LINE_BYTES => {
                    return Err(wrong(format!(
                        "a line is over the limit of {MAX_LINE_BYTES} bytes"
                    )));
                }
                _ if self.line.trim_ascii().is_empty() => {}
                _ if self.line.trim_ascii_start().starts_with(b"{") => return Ok(true),
                _ => return Err(wrong("a line of the bundle is not a JSON object".into())),
            }
        }
    }

    fn parse_entry(&self) -> Result<Entry, String> {
        if self.seq > self.size {
            return Err(format!(
                "it stands beyond the checkpoint, which covers {} entries",
                self.size
            ));
        }
        let line: Line<'_> = serde_json::from_slice(&self.line)
            .map_err(|e| format!("its line is malformed: {e}"))?;
        let decode = |name: &str, text: &str| {
            BASE64_STANDARD.decode(text).map_err(|_| format!("its {name} is not base64"))
        };
        let content = match (line.salt, line.content, line.erased_by) {
            (None, None, None) => Content::Absent,
            (None, None, Some(by)) => Content::Erased { by },
            (Some(salt), Some(content), None) => Content::Present {
                salt: decode("salt", &salt)?.try_into().map_err(|_| "its salt is not 16 bytes")?,
                bytes: decode("content", &content)?.into(),
            },
            _ => return Err("it must have salt with content, or erased_by, or none of them".into()),
        };
        let record = decode("record", &line.record)?;
        let record = Record::decode(record.into()).map_err(|error| error.to_string())?;
        if self.content_withheld && kinds::is_erasable(&record.kind) && content.bytes().is_some() {
            return Err(
                "it carries content, though the bundle says that content is withheld".into()
            );
        }
        Ok(Entry {
            record,
            hash: line.hash.parse().map_err(|_| "its hash is not 64 hex digits")?,
            content,
        })
    }
}

impl<R: BufRead> Iterator for Reader<R> {
    type Item = Result<Entry, Failure>;

    fn next(&mut self) -> Option<Self::Item> {
        self.seq = self.seq.next();
        let seq = self.seq;
        let wrong = |problem: String| Failure::at(seq, problem);
        match self.read_line(wrong) {
            Ok(is_there) => is_there.then(|| self.parse_entry().map_err(wrong)),
            Err(failure) => Some(Err(failure)),
        }
    }
}
