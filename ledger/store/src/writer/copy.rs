//! Writes entries that a leader chained, as they are.

use deedlog_chain::Content;

use super::{Group, Writer};
use crate::db::Note;
use crate::{AppendError, Stored};

impl Writer {
    /// The entries were checked against the committed ones. They are committed as they are synced.
    pub(super) fn copy(&mut self, entries: Vec<Stored>) -> Result<(), AppendError> {
        self.check_healthy()?;
        let follows_tip = |first: &Stored| first.check_link(self.tip.seq.next(), &self.tip.hash);
        if entries.first().is_some_and(|first| follows_tip(first).is_err()) {
            return Err(AppendError::CutBack);
        }
        let cited = entries.iter().filter_map(|stored| match stored.content {
            Content::Erased { by } => Some(by),
            _ => None,
        });
        let cited = cited.max();
        let bytes = entries.iter().map(Stored::size_bytes).sum();
        let mut group = Group::new(&self.db, self.tip.clone(), i64::MIN, bytes);
        entries.into_iter().for_each(|stored| group.copy(stored));
        let Some((mut batch, tip, links)) = group.finish() else { return Ok(()) };
        self.fit_compression(&links);
        if let Some(cited) = cited {
            Note::Cited.put(&mut batch, cited.max(self.db.note(Note::Cited)?));
        }
        let committed = tip.seq;
        self.write(batch, tip, committed)
    }
}
