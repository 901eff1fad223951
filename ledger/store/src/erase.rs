//! Removes the content that `ledger.erased` entries name, from every file of the database.

use deedlog_chain::kinds::Erased;
use deedlog_chain::{Content, Seq, SeqSet, facts};
use rocksdb::WriteBatch;

use crate::block::encode_contents;
use crate::db::{Db, Family, Note, seq_key};
use crate::{Detail, ReadError, WriteError};

const BATCH_BYTES: usize = 8 * 1024 * 1024;

impl Db {
    /// The erasures up to `signed` that are not yet complete.
    pub(crate) fn owed_erasures(&self, signed: Seq) -> Result<Vec<Seq>, ReadError> {
        let done = self.note(Note::ErasedThrough)?;
        self.stream(Erased::STREAM, done.next(), signed, usize::MAX)
    }

    /// Carries out each erasure up to `signed`. Safe to repeat after a crash at any point.
    pub(crate) fn carry_out_erasures(&self, signed: Seq) -> Result<(), WriteError> {
        let owed = self.owed_erasures(signed)?;
        let Some(&latest) = owed.last() else { return Ok(()) };
        let mut touched = Vec::new();
        for by in owed {
            let erased = facts::decode::<Erased>(&self.get(by, Detail::Facts)?.record.facts);
            self.rewrite_blocks(
                &erased.map_err(|error| ReadError::damaged(by, error))?.seqs,
                by,
                &mut touched,
            )?;
        }
        // An event that was cut back may have been appended again, and erased there.
        let cut_from = self.note(Note::CutFrom)?;
        if cut_from > Seq(0) {
            touched.extend([cut_from, Seq(u64::MAX)]);
        }
        self.purge(touched.into_iter().collect())?;
        let mut batch = WriteBatch::default();
        Note::ErasedThrough.put(&mut batch, latest);
        Note::CutFrom.put(&mut batch, Seq(0));
        Ok(self.write_synced(batch)?)
    }

    /// Adds the key of each block that holds one of `seqs` to `touched`.
    fn rewrite_blocks(
        &self,
        seqs: &SeqSet,
        by: Seq,
        touched: &mut Vec<Seq>,
    ) -> Result<(), WriteError> {
        let mut batch = WriteBatch::default();
        let mut done = Seq(0);
        for seq in seqs.iter().take_while(|seq| *seq < by) {
            if seq <= done {
                continue;
            }
            let block = self.block(seq)?;
            let mut contents = self.contents(&block, seq, &Default::default())?;
            for (content, seq) in contents.iter_mut().zip(block.first.0..) {
                if content.bytes().is_some() && seqs.contains(Seq(seq)) {
                    *content = Content::Erased { by };
                }
            }
            batch.put_cf(
                self.family(Family::Contents),
                seq_key(block.last),
                encode_contents(contents.iter()),
            );
            touched.push(block.last);
            done = block.last;
            if batch.size_in_bytes() > BATCH_BYTES {
                self.rocks.write(std::mem::take(&mut batch))?;
            }
        }
        Ok(self.write_synced(batch)?)
    }
}
