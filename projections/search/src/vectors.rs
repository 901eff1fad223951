//! The vectors of one collection: in memory, where a query is compared with each, and in one file.
//!
//! The file is a run of frames, each a length, that many bytes, and their checksum. The first holds
//! the model's fingerprint, and each other the vectors of one text. Reading ends at a damaged frame.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use deedlog_embeddings::{Embedded, Encoder, Probe};
use rayon::prelude::*;

use crate::Hit;

/// Raise it whenever vectors are made or stored differently: they are then rebuilt.
const VERSION: u8 = 1;
const CHECKSUM_BYTES: usize = 8;
const ROWS_WORTH_A_THREAD: usize = 4096;
/// A query is in whole numbers, so that the compiler may sum its products several at a time.
const QUERY_STEPS: f32 = 8192.0;

struct Row {
    key: u64,
    scope: u64,
    /// One for each window of the text. See [`quantize`].
    vectors: Box<[u8]>,
}

pub(crate) struct Vectors {
    path: PathBuf,
    /// The first frame.
    model: Vec<u8>,
    rows: Vec<Row>,
    /// How many rows the file has, if it has nothing else.
    saved: Option<usize>,
    /// Only a file that this process wrote is appended to, since gateways share a path.
    own_file: Option<File>,
}

impl Vectors {
    /// Takes what can be read.
    pub(crate) fn open(path: PathBuf) -> Self {
        let mut vectors =
            Self { path, model: Vec::new(), rows: Vec::new(), saved: None, own_file: None };
        let _ = fs::remove_file(vectors.draft_path());
        match fs::read(&vectors.path) {
            Ok(bytes) => vectors.read(&bytes),
            Err(error) => vectors.saved = (error.kind() == io::ErrorKind::NotFound).then_some(0),
        }
        vectors
    }

    fn read(&mut self, mut bytes: &[u8]) {
        self.model = take_frame(&mut bytes).unwrap_or_default().to_vec();
        self.rows = std::iter::from_fn(|| Row::decode(take_frame(&mut bytes)?)).collect();
        self.saved = bytes.is_empty().then_some(self.rows.len());
    }

    /// Drops every vector, if another model made them.
    pub(crate) fn fit(&mut self, encoder: &Encoder) {
        let model = [&[VERSION][..], encoder.fingerprint()].concat();
        if self.model != model {
            self.model = model;
            self.rows = Vec::new();
            self.saved = None;
        }
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = u64> {
        self.rows.iter().map(|row| row.key)
    }

    pub(crate) fn add(&mut self, key: u64, scope: u64, text: &Embedded) {
        if self.model.ends_with(&text.model) {
            let vectors = text.windows.iter().flat_map(|window| quantize(window)).collect();
            self.rows.push(Row { key, scope, vectors });
        }
    }

    /// The others leave the file at the next [`Vectors::save`].
    pub(crate) fn retain(&mut self, keep: impl Fn(u64) -> bool) {
        let before = self.rows.len();
        self.rows.retain(|row| keep(row.key));
        self.saved = self.saved.filter(|_| self.rows.len() == before);
    }

    /// Each text's likeness to the query: that of its nearest window.
    pub(crate) fn compare(&self, probe: &Probe) -> Vec<Hit> {
        let query: Vec<i16> =
            probe.vector.iter().map(|x| (x * QUERY_STEPS).round() as i16).collect();
        let mut hits = vec![Hit { score: 0.0, seq: 0, scope: 0 }; self.rows.len()];
        let shares =
            self.rows.par_chunks(ROWS_WORTH_A_THREAD).zip(hits.par_chunks_mut(ROWS_WORTH_A_THREAD));
        shares.for_each(|(rows, hits)| {
            // All that is inlined here is compiled again for the widest vectors that the processor has.
            pulp::Arch::new().dispatch(
                #[inline(always)]
                || {
                    for (row, hit) in rows.iter().zip(hits) {
                        *hit = Hit {
                            score: probe.likeness(row.nearest_cosine(&query)),
                            seq: row.key,
                            scope: row.scope,
                        };
                    }
                },
            );
        });
        hits
    }

    /// When this returns, no file holds a vector that was dropped.
    pub(crate) fn save(&mut self) -> io::Result<()> {
        match (self.saved.take(), &mut self.own_file) {
            (Some(saved), _) if saved == self.rows.len() => {}
            (Some(saved), Some(file)) => write_rows(file, &self.rows[saved..])?,
            _ => self.rewrite()?,
        }
        self.saved = Some(self.rows.len());
        Ok(())
    }

    fn rewrite(&mut self) -> io::Result<()> {
        let dir = self.path.parent().unwrap_or(Path::new("."));
        let draft = self.draft_path();
        fs::DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        let _ = fs::remove_file(&draft);
        let mut file = File::options().append(true).create_new(true).mode(0o600).open(&draft)?;
        write_frame(&mut file, &self.model)?;
        write_rows(&mut file, &self.rows)?;
        file.sync_all()?;
        fs::rename(draft, &self.path)?;
        self.own_file = Some(file);
        File::open(dir)?.sync_all()
    }

    fn draft_path(&self) -> PathBuf {
        self.path.with_added_extension("new")
    }
}

impl Row {
    #[inline(always)]
    fn nearest_cosine(&self, query: &[i16]) -> f32 {
        let mut nearest = -1.0;
        for window in self.vectors.chunks_exact(size_of::<f32>() + query.len()) {
            let Some((step, values)) = window.split_first_chunk() else { continue };
            let mut sum = 0;
            for (value, wanted) in values.iter().zip(query) {
                sum += i32::from(value.cast_signed()) * i32::from(*wanted);
            }
            nearest = f32::max(nearest, sum as f32 * f32::from_le_bytes(*step) / QUERY_STEPS);
        }
        nearest
    }

    fn encode(&self) -> Vec<u8> {
        [&self.key.to_le_bytes()[..], &self.scope.to_le_bytes(), &self.vectors].concat()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (key, rest) = bytes.split_first_chunk()?;
        let (scope, vectors) = rest.split_first_chunk()?;
        let key = u64::from_le_bytes(*key);
        let scope = u64::from_le_bytes(*scope);
        Some(Self { key, scope, vectors: vectors.into() })
    }
}

/// The size of a step, and then each value as a signed byte of steps: a quarter of the room.
fn quantize(vector: &[f32]) -> impl Iterator<Item = u8> {
    let step = vector.iter().fold(0.0, |most, x| x.abs().max(most)) / f32::from(i8::MAX);
    let values = vector.iter().map(move |x| ((x / step).round() as i8).cast_unsigned());
    step.to_le_bytes().into_iter().chain(values)
}

fn write_rows(file: &mut File, rows: &[Row]) -> io::Result<()> {
    let mut file = io::BufWriter::new(file);
    rows.iter().try_for_each(|row| write_frame(&mut file, &row.encode()))?;
    file.flush()
}

fn write_frame(file: &mut impl Write, body: &[u8]) -> io::Result<()> {
    file.write_all(&(body.len() as u32).to_le_bytes())?;
    file.write_all(body)?;
    file.write_all(&blake3::hash(body).as_bytes()[..CHECKSUM_BYTES])
}

fn take_frame<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (body, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    *bytes = rest.strip_prefix(&blake3::hash(body).as_bytes()[..CHECKSUM_BYTES])?;
    Some(body)
}
