//! The index's folder: its segments, and its tail.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use deedlog_chain::{Hash, Seq, SeqSet};
use deedlog_store::{ReadError, Reader, write_atomically};
use rayon::prelude::*;

use super::segment::{self, STRETCHES, TAIL_ITEM_BYTES, damaged};
use super::stretch::{Position, Stretch, filter_between};

/// In an erasure. Each takes about 50 MB meanwhile.
const FILES_AT_ONCE: usize = 2;

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error(transparent)]
    Files(#[from] io::Error),
    #[error(transparent)]
    Ledger(#[from] ReadError),
}

pub(super) struct Files {
    dir: PathBuf,
    ledger: Reader,
    /// Of every stored stretch.
    ends: Vec<Position>,
}

impl Files {
    /// Keeps the files that are whole and of this history, up to the first that is not, and deletes the rest.
    pub(super) fn open(dir: &Path, ledger: &Reader) -> Result<Self, Fault> {
        fs::create_dir_all(dir)?;
        let mut files = Self { dir: dir.to_owned(), ledger: ledger.clone(), ends: Vec::new() };
        let mut kept = BTreeSet::new();
        for number in 0.. {
            let path = files.segment_path(number);
            let head = unless_lost(File::open(&path).and_then(|file| segment::read_head(&file)))?;
            let Some((ends, _)) =
                head.filter(|(ends, hash)| files.is_of_ledger(ends[STRETCHES - 1], *hash))
            else {
                break;
            };
            files.ends.extend(ends);
            kept.insert(path);
        }

        let mut ends = Vec::new();
        let mut last_hash = None;
        unless_lost(files.read_tail(STRETCHES - 1, |stretch, hash| {
            ends.push(stretch.end);
            last_hash = Some(hash);
        }))?;
        if ends.last().zip(last_hash).is_some_and(|(end, hash)| files.is_of_ledger(*end, hash)) {
            // What follows the whole items may tell of text that is erased later.
            File::options()
                .write(true)
                .open(files.tail_path())?
                .set_len((ends.len() * TAIL_ITEM_BYTES) as u64)?;
            files.ends.extend(ends);
            kept.insert(files.tail_path());
        }

        for file in fs::read_dir(dir)? {
            let path = file?.path();
            if !kept.contains(&path) {
                fs::remove_file(path)?;
            }
        }
        Ok(files)
    }

    /// Where the next stretch begins.
    pub(super) fn end(&self) -> Position {
        self.start_of(self.ends.len())
    }

    /// The tail is not synced: what a crash takes of it is made again.
    pub(super) fn push(&mut self, stretch: Stretch) -> Result<(), Fault> {
        let end = stretch.end;
        let hash = self.ledger.hash(end.last_seq())?;
        let in_tail = self.ends.len() % STRETCHES;
        if in_tail + 1 < STRETCHES {
            let tail =
                File::options().create(true).truncate(false).write(true).open(self.tail_path())?;
            tail.write_all_at(
                &segment::encode_tail_item(&stretch, hash),
                (in_tail * TAIL_ITEM_BYTES) as u64,
            )?;
        } else {
            let mut stretches = self.read(self.segments())?;
            stretches.push(stretch);
            self.write(self.segments(), &stretches)?;
            fs::remove_file(self.tail_path())?;
        }
        self.ends.push(end);
        Ok(())
    }

    /// The entries of the stretches that have all the bits of any of these lists.
    pub(super) fn having(&self, lists: &[Vec<u16>]) -> Result<Vec<(Seq, Seq)>, Fault> {
        let in_segment = |number: usize| {
            let file = File::open(self.segment_path(number))?;
            let mut found = Vec::new();
            for bits in lists {
                found.extend(segment::having(&file, bits)?.map(|index| number * STRETCHES + index));
            }
            Ok(found)
        };
        let found: io::Result<Vec<Vec<usize>>> =
            (0..self.segments()).into_par_iter().map(in_segment).collect();
        let mut found = found?.concat();

        let mut number = self.segments() * STRETCHES;
        self.read_tail(self.ends.len() % STRETCHES, |stretch, _| {
            found.extend(lists.iter().any(|bits| stretch.filter.has_all(bits)).then_some(number));
            number += 1;
        })?;
        Ok(found
            .into_iter()
            .map(|number| (self.start_of(number).seq, self.ends[number].last_seq()))
            .collect())
    }

    /// Replaces each file that tells of these entries. It is on disk when this returns.
    pub(super) fn forget(&self, erased: &SeqSet, progress: &dyn Fn(u64, u64)) -> Result<(), Fault> {
        let mut touched = BTreeSet::new();
        for (first, last) in erased.ranges() {
            let from = self.ends.partition_point(|end| end.last_seq() < *first);
            touched.extend(
                (from..self.ends.len()).take_while(|number| self.start_of(*number).seq <= *last),
            );
        }
        let touched = Vec::from_iter(touched);
        let files: Vec<&[usize]> =
            touched.chunk_by(|one, other| one / STRETCHES == other / STRETCHES).collect();
        let mut done = 0;
        for some in files.chunks(FILES_AT_ONCE) {
            some.par_iter().try_for_each(|numbers| self.compute_afresh(numbers, erased))?;
            done += some.iter().map(|numbers| numbers.len() as u64).sum::<u64>();
            progress(done, touched.len() as u64);
        }
        Ok(())
    }

    /// The stretches with these numbers, which are all in one file.
    fn compute_afresh(&self, numbers: &[usize], erased: &SeqSet) -> Result<(), Fault> {
        let file = numbers[0] / STRETCHES;
        let mut stretches = self.read(file)?;
        let afresh = |number: &usize| {
            filter_between(&self.ledger, self.start_of(*number), self.ends[*number], erased)
        };
        let filters: Vec<_> = numbers.par_iter().map(afresh).collect::<Result<_, _>>()?;
        for (number, filter) in numbers.iter().zip(filters) {
            stretches[number % STRETCHES].filter = filter;
        }
        self.write(file, &stretches)
    }

    /// The stretches of a segment, or with the number after the last, of the tail.
    fn read(&self, number: usize) -> io::Result<Vec<Stretch>> {
        if number < self.segments() {
            return segment::decode(&fs::read(self.segment_path(number))?);
        }
        let mut stretches = Vec::new();
        self.read_tail(self.ends.len() % STRETCHES, |stretch, _| stretches.push(stretch))?;
        Ok(stretches)
    }

    fn write(&self, number: usize, stretches: &[Stretch]) -> Result<(), Fault> {
        let hash = |stretch: &Stretch| self.ledger.hash(stretch.end.last_seq());
        if let Some(last) = stretches.get(STRETCHES - 1) {
            return Ok(write_atomically(
                &self.segment_path(number),
                &segment::encode(stretches, hash(last)?),
            )?);
        }
        let mut bytes = Vec::new();
        for stretch in stretches {
            bytes.extend(segment::encode_tail_item(stretch, hash(stretch)?));
        }
        Ok(write_atomically(&self.tail_path(), &bytes)?)
    }

    fn read_tail(&self, count: usize, mut each: impl FnMut(Stretch, Hash)) -> io::Result<()> {
        if count == 0 {
            return Ok(());
        }
        let mut tail =
            BufReader::with_capacity(32 * TAIL_ITEM_BYTES, File::open(self.tail_path())?);
        let mut item = vec![0; TAIL_ITEM_BYTES];
        for _ in 0..count {
            tail.read_exact(&mut item)?;
            let (stretch, hash) = segment::decode_tail_item(&item)?;
            each(stretch, hash);
        }
        Ok(())
    }

    fn is_of_ledger(&self, end: Position, hash: Hash) -> bool {
        self.ledger.hash(end.last_seq()).is_ok_and(|own| own == hash)
    }

    fn start_of(&self, number: usize) -> Position {
        number.checked_sub(1).map_or(Position::FIRST, |before| self.ends[before])
    }

    fn segments(&self) -> usize {
        self.ends.len() / STRETCHES
    }

    fn segment_path(&self, number: usize) -> PathBuf {
        self.dir.join(format!("{number:06}.segment"))
    }

    /// It is named for the segment that it will become.
    fn tail_path(&self) -> PathBuf {
        self.segment_path(self.segments()).with_extension("tail")
    }
}

/// Whether a file is missing, cut short or altered, and not just out of reach.
pub(super) fn is_lost(error: &io::Error) -> bool {
    [io::ErrorKind::NotFound, io::ErrorKind::UnexpectedEof, damaged().kind()]
        .contains(&error.kind())
}

fn unless_lost<T>(read: io::Result<T>) -> io::Result<Option<T>> {
    match read {
        Err(error) if is_lost(&error) => Ok(None),
        other => other.map(Some),
    }
}
