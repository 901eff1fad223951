//! The bundle: a whole history or a slice as JSON Lines, to be verified anywhere.

use std::borrow::Cow;
use std::io::{self, BufRead, Read, Write};

use base64::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    Claim, Content, Entry, Failure, Gap, Hash, MAX_CONTENT_BYTES, Part, Record, Seq, Slice,
    VerifierKey, kinds,
};

const WHOLE_FORMAT: u64 = 1;
const SLICE_FORMAT: u64 = 2;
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
    #[serde(skip_serializing_if = "Option::is_none")]
    slice: Option<Slice>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct GapLine {
    /// Levels, and hashes in base64.
    gap: Vec<(u8, String)>,
    hash: String,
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
            deedlog_bundle: if claim.slice.is_some() { SLICE_FORMAT } else { WHOLE_FORMAT },
            slice: claim.slice.clone(),
            origin: claim.first_key.origin().to_owned(),
            verifier_key: claim.first_key.clone(),
            checkpoint: claim.checkpoint.to_string(),
            content_withheld: claim.content_withheld,
        };
        write_line(&mut out, &header)?;
        Ok(Self { out, content_withheld: claim.content_withheld })
    }

    /// Writes the next gap of a slice.
    pub fn skip(&mut self, gap: &Gap) -> io::Result<()> {
        let subtrees = gap.subtrees.iter().map(|(level, hash)| (*level, hash.to_base64()));
        write_line(&mut self.out, &GapLine { gap: subtrees.collect(), hash: gap.hash.to_string() })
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

/// Reads a bundle's parts, for a [`Verifier`](crate::Verifier) to check.
#[derive(Debug)]
pub struct Reader<R> {
    input: R,
    line: Vec<u8>,
    seq: Seq,
    size: Seq,
    content_withheld: bool,
    is_slice: bool,
}

impl<R: BufRead> Reader<R> {
    /// Reads the first line.
    pub fn new(input: R) -> Result<(Claim, Self), Failure> {
        let mut reader = Self {
            input,
            line: Vec::new(),
            seq: Seq(0),
            size: Seq(0),
            content_withheld: false,
            is_slice: false,
        };
        if !reader.read_line(Failure::whole)? {
            return Err(Failure::whole("the bundle is empty"));
        }
        let claim = reader.parse_header().map_err(Failure::whole)?;
        reader.size = claim.checkpoint.size;
        reader.content_withheld = claim.content_withheld;
        reader.is_slice = claim.slice.is_some();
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
        if ![WHOLE_FORMAT, SLICE_FORMAT].contains(&version) {
            return Err(format!(
                "the bundle is of format {version}; this deedlog reads the formats {WHOLE_FORMAT} and {SLICE_FORMAT}"
            ));
        }
        let header: Header = serde_json::from_slice(&self.line).map_err(no_header)?;
        if header.origin != header.verifier_key.origin() {
            return Err("the bundle's origin is not the name of its verifier key".into());
        }
        let slice = (version == SLICE_FORMAT)
            .then(|| header.slice.ok_or("the header does not say what the slice holds"));
        Ok(Claim {
            slice: slice.transpose()?,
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

    fn parse_part(&mut self) -> Result<Part, String> {
        let gap = self.is_slice.then(|| serde_json::from_slice::<GapLine>(&self.line).ok());
        let Some(GapLine { gap, hash }) = gap.flatten() else {
            return self.parse_entry().map(Part::Entry);
        };
        let decode = |(level, hash): &(u8, String)| {
            Some((*level, Hash(BASE64_STANDARD.decode(hash).ok()?.try_into().ok()?)))
        };
        let subtrees: Option<Vec<_>> = gap.iter().map(decode).collect();
        let gap = subtrees.filter(|all| !all.is_empty()).zip(hash.parse().ok());
        let (subtrees, hash) = gap.ok_or("the gap in its place is malformed")?;
        for (level, _) in &subtrees {
            self.seq.0 = self.seq.0.saturating_add(2u64.saturating_pow((*level).into()));
        }
        self.seq = self.seq.previous();
        Ok(Part::Gap(Gap { subtrees, hash }))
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
    type Item = Result<Part, Failure>;

    fn next(&mut self) -> Option<Self::Item> {
        self.seq = self.seq.next();
        let seq = self.seq;
        let wrong = |problem: String| Failure::at(seq, problem);
        match self.read_line(wrong) {
            Ok(is_there) => is_there.then(|| self.parse_part().map_err(wrong)),
            Err(failure) => Some(Err(failure)),
        }
    }
}
