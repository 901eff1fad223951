//! Takes back entries that were synced but never committed.

use deedlog_chain::Seq;
use rocksdb::WriteBatch;

use super::{Tip, Writer};
use crate::block::{self, Link};
use crate::db::{Family, Note, id_key, seq_key, stream_key};
use crate::{AppendError, Detail, ReadError, Stored};

impl Writer {
    /// Removes all above the committed mark, and returns it.
    pub(super) fn cut_back(&mut self) -> Result<Vec<Stored>, AppendError> {
        self.check_healthy()?;
        // Lowering `synced` first keeps the committed mark from rising during the cut.
        let mut keep = Seq(0);
        self.marks.send_modify(|marks| {
            keep = marks.committed;
            marks.synced = marks.committed;
            marks.cuts += 1;
        });
        self.backlog.release_through(self.tip.seq);
        if keep == self.tip.seq {
            return Ok(Vec::new());
        }
        let (batch, tail) = self.plan_cut(keep)?;
        self.write(batch, Tip::load(&self.db, keep, self.genesis)?, keep)?;
        Ok(tail)
    }

    fn plan_cut(&self, keep: Seq) -> Result<(WriteBatch, Vec<Stored>), ReadError> {
        let db = &*self.db;
        // The block that is cut in two is written again.
        let (before, hash_before) = db.with_block(keep.next(), Detail::Facts, |block| {
            (block.first.previous(), block.hash(block.first.previous()))
        })?;
        let mut kept: Vec<Stored> = Vec::new();
        while let next = Seq(before.next().0 + kept.len() as u64)
            && next <= self.tip.seq
        {
            kept.extend(db.page(next, self.tip.seq, Detail::Content)?);
        }
        let tail = kept.split_off((keep.0 - before.0) as usize);

        let mut batch = WriteBatch::default();
        if db.note(Note::CutFrom)? == Seq(0) {
            Note::CutFrom.put(&mut batch, keep.next());
        }
        for family in [Family::Records, Family::Contents, Family::Tree] {
            batch.delete_range_cf(
                db.family(family),
                seq_key(keep.next()),
                seq_key(self.tip.seq.next()),
            );
        }
        for record in tail.iter().map(|stored| &stored.record) {
            batch.delete_cf(db.family(Family::Ids), id_key(&record.actor, &record.id));
            batch.delete_cf(db.family(Family::Streams), stream_key(&record.stream, record.seq));
        }

        block::write(
            db,
            &mut batch,
            before,
            hash_before,
            &kept.into_iter().map(Link::from).collect::<Vec<_>>(),
        );
        Ok((batch, tail))
    }
}
