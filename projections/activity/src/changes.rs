//! Rows as each entry left them. The same entries always give the same changes.

use std::sync::Arc;

use deedlog_chain::Seq;
use deedlog_command::{Blocking, Caller, Change, Changes, Error, Pages};
use deedlog_engine::{Rows, ViewError};
use deedlog_events::{Decoded, Event};
use deedlog_proto::{ActivityRow, WatchActivityRequest};
use futures::{StreamExt, TryStreamExt};

use crate::Activity;
use crate::message::{self, Depth};
use crate::scope::Scope;
use crate::view::{self, Row, Status};

impl Activity {
    pub async fn watch(
        self: &Arc<Self>,
        caller: &Caller,
        request: WatchActivityRequest,
    ) -> Result<Pages<ActivityRow>, Error> {
        let scope = Arc::new(self.scope(caller, request.filter).await?);
        let this = Arc::clone(self);
        let pages = self.ledger.watch_decoded(caller, request.from_seq);
        let shown =
            pages.and_then(move |page| Arc::clone(&this).show_changes(Arc::clone(&scope), page));
        Ok(shown.boxed())
    }

    /// For the node's own feed: the facts of every user and project, from the entries after `after`.
    pub async fn changes(self: &Arc<Self>, after: Seq) -> Result<Changes<ActivityRow>, Error> {
        let page = self.ledger.decoded_after(after).await?;
        let through = page.last().map_or(after, |last| last.record.seq);
        let changed = self.rows_changed_by(page).await?.into_iter();
        let changes = changed.filter_map(|(entry, rows)| {
            Change::of(&entry, rows.into_iter().map(message::facts_only).collect())
        });
        Ok(Changes { through, changes: changes.collect() })
    }

    /// For the node's webhooks: each entry, with the rows that it has held, refused or ended.
    pub async fn settled_by(
        self: &Arc<Self>,
        page: Vec<Decoded>,
    ) -> Result<Vec<(Decoded, Vec<Row>)>, Error> {
        let is_news = |row: &Row| match row.status {
            Status::Running => false,
            Status::Held => row.approved_by.is_none(),
            _ => !row.is_hidden,
        };
        let mut changed = self.rows_changed_by(page).await?;
        changed.iter_mut().for_each(|(_, rows)| rows.retain(is_news));
        Ok(changed)
    }

    /// For the node's webhooks too. It reads the ledger only `with_content`.
    pub fn show_unscoped(&self, row: Row, with_content: bool) -> Result<ActivityRow, Error> {
        match with_content {
            true => Ok(message::with_texts(self.ledger.reader(), row, Depth::Whole)?),
            false => Ok(message::facts_only(row)),
        }
    }

    async fn show_changes(
        self: Arc<Self>,
        scope: Arc<Scope>,
        page: Vec<Decoded>,
    ) -> Result<Vec<ActivityRow>, Error> {
        let changed = self.rows_changed_by(page).await?;
        scope
            .blocking(|scope| {
                let mut shown = Vec::new();
                for (entry, mut rows) in changed {
                    rows.extend(scope.call_with_late_files(&entry)?);
                    for row in rows {
                        if scope.matches(&row)? {
                            shown.push(scope.show(row, Depth::Brief)?);
                        }
                    }
                }
                Ok(shown)
            })
            .await
    }

    /// Each entry, with the rows that it changed.
    async fn rows_changed_by(
        self: &Arc<Self>,
        page: Vec<Decoded>,
    ) -> Result<Vec<(Decoded, Vec<Row>)>, Error> {
        let with_own_rows =
            self.blocking(|this| page.into_iter().map(|entry| this.with_own_row(entry)).collect());
        let mut changed: Vec<(Decoded, Vec<Row>)> = with_own_rows.await?;

        // A change to a memory may end the wait of earlier commands, and so change their rows too.
        let mut answers: Vec<(usize, Seq)> = Vec::new();
        for (index, (entry, _)) in changed.iter().enumerate() {
            if matches!(&entry.event, Event::Memory(event) if !event.changes.is_empty()) {
                answers.push((index, entry.record.seq));
            }
        }
        // A query would hurry the view's fold, for nothing.
        if !answers.is_empty() {
            let look_up = move |rows: &Rows<'_>| -> Result<Vec<_>, ViewError> {
                answers.iter().map(|&(at, seq)| Ok((at, view::answered_by(rows, seq)?))).collect()
            };
            for (index, answered) in self.view.query(look_up).await? {
                changed[index].1.extend(answered);
            }
        }
        Ok(changed)
    }

    fn with_own_row(&self, entry: Decoded) -> Result<(Decoded, Vec<Row>), Error> {
        let mut rows = Vec::new();
        if let Some(id) = Row::id_of(&entry.record) {
            let before = view::row_at(self.ledger.reader(), id, entry.record.seq.previous())?;
            let was_shown = before.as_ref().is_some_and(|before| !before.is_hidden);
            rows.extend(
                Row::after(before.as_ref(), &entry).filter(|row| was_shown || !row.is_hidden),
            );
        }
        Ok((entry, rows))
    }
}
