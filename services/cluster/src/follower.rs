//! Copies the stream of commits into the ledger, a whole group at a time.

use deedlog_chain::Seq;
use deedlog_nats::broker::Fault;
use deedlog_store::{CopyError, Stored};

use crate::Member;
use crate::commits::End;
use crate::cursor::{Cursor, Delivered};
use crate::fill::Unfilled;
use crate::group::Parts;
use crate::label::Label;

/// How many empty pages in a row, short of the stream's end, show that the cursor is stuck.
const MAX_STALLS: u32 = 4;

pub(crate) struct Follower<'a> {
    member: &'a Member,
    cursor: Cursor,
    parts: Parts,
    stalls: u32,
}

impl<'a> Follower<'a> {
    /// None where there is no stream.
    pub(crate) async fn open(member: &'a Member) -> Result<Option<Self>, Fault> {
        let cursor = member.commits.read_after(member.ledger.reader().head()).await?;
        Ok(cursor.map(|cursor| Self::over(member, cursor)))
    }

    fn over(member: &'a Member, cursor: Cursor) -> Self {
        Self { member, cursor, parts: Parts::default(), stalls: 0 }
    }

    /// Applies the next page, and says whether there was one.
    pub(crate) async fn step(&mut self) -> Result<bool, Fault> {
        let page = self.cursor.page().await?;
        if page.is_empty() {
            return Ok(false);
        }
        self.stalls = 0;
        if let Some(last) = page.iter().rfind(|message| Label::of(&message.headers).is_some()) {
            self.member.roster.lock().hear_stream(last.sequence);
        }
        for (run, label) in self.runs(page)? {
            let first = run[0].record.seq;
            // A refill lies before the tip, and may begin anywhere.
            let is_live = run[run.len() - 1].record.seq == label.tip;
            if is_live && first > self.head().next() {
                self.catch_up(first.previous()).await?;
            }
            self.copy_if_next(&run).await?;
        }
        Ok(true)
    }

    /// The stream's end, if it has been read to there. The ledger then holds its tip.
    pub(crate) async fn reach_end(&mut self) -> Result<Option<End>, Fault> {
        let end = self.member.commits.end().await?;
        if end.sequence < self.cursor.read_to {
            return Err("the stream was wiped or rolled back".into());
        }
        let Some((sequence, last)) = end.last else { return Ok(Some(end)) };
        if sequence > self.cursor.read_to {
            self.stalls += 1;
            let is_stuck = self.stalls >= MAX_STALLS;
            return if is_stuck { Err("the stream does not deliver".into()) } else { Ok(None) };
        }
        if last.tip > self.head() && !last.is_in(&self.member.ledger) {
            self.catch_up(last.tip).await?;
        }
        if !last.is_in(&self.member.ledger) {
            return Err(CopyError::fork(last.tip, "the stream holds another in its place").into());
        }
        self.member.ledger.commit_to(last.tip);
        Ok(Some(end))
    }

    /// The page's groups, joined where one continues another, each with its last label.
    fn runs(&mut self, page: Vec<Delivered>) -> Result<Vec<(Vec<Stored>, Label)>, CopyError> {
        let mut runs: Vec<(Vec<Stored>, Label)> = Vec::new();
        for message in page {
            let Some(label) = Label::of(&message.headers) else { continue };
            let group = self.parts.add(&label, &message.payload)?;
            let Some(first) = group.first().map(|first| first.record.seq) else { continue };
            match runs.last_mut().filter(|(run, _)| run[run.len() - 1].record.seq.next() == first) {
                Some((run, last_label)) => {
                    run.extend(group);
                    *last_label = label;
                }
                None => runs.push((group, label)),
            }
        }
        Ok(runs)
    }

    /// Copies through entry `last` from the members, or else from what the stream was refilled with.
    async fn catch_up(&self, last: Seq) -> Result<(), Fault> {
        let unfilled = match self.member.fill(last).await {
            Err(fault) if fault.is::<Unfilled>() => fault,
            filled => return filled,
        };
        let Some(cursor) = self.member.commits.read_refills().await? else { return Err(unfilled) };
        let mut refills = Self::over(self.member, cursor);
        while self.head() < last {
            let page = refills.cursor.page().await?;
            if page.is_empty() {
                return Err(unfilled);
            }
            for (run, _) in refills.runs(page)? {
                self.copy_if_next(&run).await?;
            }
        }
        Ok(())
    }

    async fn copy_if_next(&self, run: &[Stored]) -> Result<(), Fault> {
        if run[0].record.seq <= self.head().next() { self.member.copy(run).await } else { Ok(()) }
    }

    fn head(&self) -> Seq {
        self.member.ledger.reader().head()
    }
}
