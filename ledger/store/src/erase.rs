//! Removes the content that `ledger.erased` entries name, from every file of the database.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use deedlog_chain::kinds::Erased;
use deedlog_chain::{Content, Seq, SeqSet, facts};
use rocksdb::{DBCompressionType, IngestExternalFileOptions, SstFileWriter, WriteBatch};

use crate::block::encode_contents;
use crate::db::{Db, Family, Note, seq_key};
use crate::purge::remove;
use crate::{Detail, ReadError, WriteError};

/// How many tables are rewritten at once, so that one is compressed while another waits for the disk.
pub(crate) const REWRITERS: usize = 3;
/// In the database's folder, with a rewriter's number. One that a crash has left is replaced by the next attempt.
const REWRITTEN_FILE: &str = "rewritten";

/// An erasure, and the entries that it names.
type Owed = (Seq, SeqSet);

impl Db {
    /// The erasures up to `signed` that are not yet complete.
    pub(crate) fn owed_erasures(&self, signed: Seq) -> Result<Vec<Seq>, ReadError> {
        let done = self.note(Note::ErasedThrough)?;
        self.stream(Erased::STREAM, done.next(), signed, usize::MAX)
    }

    pub(crate) fn owed_with_seqs(&self, signed: Seq) -> Result<Vec<Owed>, ReadError> {
        let read = |by: Seq| {
            let erased = facts::decode::<Erased>(&self.get(by, Detail::Facts)?.record.facts);
            let erased = erased.map_err(|error| ReadError::damaged(by, error))?;
            Ok((by, erased.seqs.through(by.previous())))
        };
        self.owed_erasures(signed)?.into_iter().map(read).collect()
    }

    /// Carries out each erasure up to `signed`. Safe to repeat after a crash at any point.
    pub(crate) fn carry_out_erasures(
        &self,
        signed: Seq,
        progress: &(dyn Fn(u64, u64) + Sync),
    ) -> Result<(), WriteError> {
        let owed = self.owed_with_seqs(signed)?;
        let Some(&(latest, _)) = owed.last() else { return Ok(()) };
        // A log file goes only once every family with rows in it is flushed.
        self.flush()?;

        // It goes table by table, so that those between two erased entries stay as they are.
        let blocks = self.blocks_named_by(&owed)?;
        let table_ends: BTreeSet<Seq> =
            self.tables(Family::Contents)?.iter().map(|table| table.last).collect();
        let table_of = |block: &Seq| table_ends.range(block..).next();
        let tables: Vec<&[Seq]> =
            blocks.chunk_by(|one, other| table_of(one) == table_of(other)).collect();
        let done = AtomicU64::new(0);
        let rewrite = |rewriter: usize| {
            let path = self.rocks.path().join(format!("{REWRITTEN_FILE}-{rewriter}"));
            remove(path.clone())?;
            for in_table in tables.iter().skip(rewriter).step_by(REWRITERS) {
                self.rewrite_blocks(in_table, &owed, &path)?;
                self.compact(Family::Contents, in_table[0], in_table[in_table.len() - 1])?;
                let count = in_table.len() as u64;
                progress(done.fetch_add(count, Ordering::Relaxed) + count, blocks.len() as u64);
            }
            Ok::<_, WriteError>(())
        };
        thread::scope(|scope| {
            let start =
                |rewriter| thread::Builder::new().spawn_scoped(scope, move || rewrite(rewriter));
            let others: Vec<_> = (1..REWRITERS).map(start).collect();
            rewrite(0)?;
            others.into_iter().try_for_each(|other| {
                let other = other.map_err(|source| WriteError::File {
                    path: self.rocks.path().to_owned(),
                    source,
                })?;
                other.join().expect("rewriting does not panic")
            })
        })?;

        // An event that was cut back may have been appended again, and erased there.
        let cut_from = self.note(Note::CutFrom)?;
        if cut_from > Seq(0) {
            self.compact(Family::Contents, cut_from, Seq(u64::MAX))?;
        }
        self.remove_obsolete_files()?;

        let mut batch = WriteBatch::default();
        Note::ErasedThrough.put(&mut batch, latest);
        Note::CutFrom.put(&mut batch, Seq(0));
        Ok(self.write_synced(batch)?)
    }

    /// Their keys, in order.
    fn blocks_named_by(&self, owed: &[Owed]) -> Result<Vec<Seq>, ReadError> {
        let named = SeqSet::union_of(owed.iter().flat_map(|(_, seqs)| seqs.ranges()).copied());
        let mut blocks = Vec::new();
        let mut next = Seq(1);
        while let Some((first, _)) = named.range_from(next) {
            let last = self.with_block(first.max(next), Detail::Facts, |block| block.last)?;
            blocks.push(last);
            next = last.next();
        }
        Ok(blocks)
    }

    /// They go in as a table of their own. Flushed together with new entries, they would make one
    /// that overlaps every later table, and all of those would be compacted with it.
    fn rewrite_blocks(&self, blocks: &[Seq], owed: &[Owed], path: &Path) -> Result<(), WriteError> {
        let mut options = rocksdb::Options::default();
        // The default is a compression that not every build of RocksDB can read.
        options.set_compression_type(DBCompressionType::None);
        let mut table = SstFileWriter::create(&options);
        table.open(path)?;
        for &last in blocks {
            let (first, mut contents) = self.with_block(last, Detail::Unchecked, |block| {
                (block.first, Vec::from_iter(block.contents()))
            })?;
            let naming: Vec<&Owed> =
                owed.iter().filter(|(_, seqs)| seqs.overlaps(first, last)).collect();

            for (content, seq) in contents.iter_mut().zip(first.0..) {
                if let Some((by, _)) = naming.iter().find(|(_, seqs)| seqs.contains(Seq(seq)))
                    && content.bytes().is_some()
                {
                    *content = Content::Erased { by: *by };
                }
            }
            table.put(seq_key(last), encode_contents(contents.iter()))?;
        }
        table.finish()?;

        let mut moved = IngestExternalFileOptions::default();
        moved.set_move_files(true);
        self.rocks.ingest_external_file_cf_opts(
            self.family(Family::Contents),
            &moved,
            vec![path],
        )?;
        remove(path.to_owned())
    }
}
