//! Activity in and out: an export of any length, and rows from another gateway's.

use std::collections::HashSet;
use std::sync::Arc;

use deedlog_chain::Seq;
use deedlog_events::identity::Principal;
use deedlog_events::import::{ActivityImported, ImportedContent};
use deedlog_events::{Facts, Id, MAX_NAME_BYTES, call, encode_content};
use deedlog_policy::access::Action;
use deedlog_policy::secrets::Masker;
use deedlog_store::NewEvent;
use deedlog_views::activity::{self, Status};
use futures::Stream;

use super::{Criteria, Depth, Shown};
use crate::{Error, Node, require};

const PAGE_ROWS: usize = 4096;
/// Rows are read with their texts until they come to this many bytes.
const CHUNK_BYTES: usize = 1024 * 1024;

impl Node {
    /// Every matching row with its arguments and response, newest first.
    pub async fn export_activity(
        self: &Arc<Self>,
        caller: &Principal,
        criteria: &Criteria,
    ) -> Result<impl Stream<Item = Result<Vec<Shown>, Error>> + use<>, Error> {
        let (node, scope) = (Arc::clone(self), Arc::new(self.scope(caller, criteria).await?));
        Ok(async_stream::try_stream! {
            let mut cursor = None;
            loop {
                let indexed = Arc::clone(&scope);
                let (page, next) = node.views.query(&node.views.activity, move |rows| indexed.indexed(rows)?.page(cursor, 0, PAGE_ROWS)).await?;
                let mut rest = page.into_iter();
                while rest.len() > 0 {
                    let (scope, chunk) = (Arc::clone(&scope), Vec::new());
                    let read = node.blocking(move |_| {
                        let (mut chunk, mut bytes) = (chunk, 0);
                        while bytes < CHUNK_BYTES && let Some(row) = rest.next() {
                            if scope.matches(&row)? {
                                let shown = scope.show(row, Depth::Whole)?;
                                bytes += shown.arguments.iter().chain(&shown.response).map(|json| json.get().len()).sum::<usize>();
                                chunk.push(shown);
                            }
                        }
                        Ok((chunk, rest))
                    });
                    let (chunk, left) = read.await?;
                    rest = left;
                    yield chunk;
                }
                cursor = next;
                if cursor.is_none() {
                    break;
                }
            }
        })
    }

    /// Adds the rows whose ids are not known yet, with their secrets masked, and says how many those were.
    pub async fn import_activity(
        self: &Arc<Self>,
        caller: &Principal,
        rows: Vec<(Id, ActivityImported, ImportedContent)>,
    ) -> Result<usize, Error> {
        require(caller, Action::Administer)?;
        // A memory command's row has an id, but no stream under call/.
        let ids: Vec<Id> = rows.iter().map(|(id, ..)| id.clone()).collect();
        let listed = self.views.query(&self.views.activity, move |view| {
            let mut listed = HashSet::new();
            for id in &ids {
                listed.extend(activity::get(view, id.as_str())?.map(|_| id.clone()));
            }
            Ok(listed)
        });
        let mut seen = listed.await?;
        let events = self.blocking(move |node| {
            let mut events = Vec::new();
            for (id, mut facts, content) in rows {
                check(&id, &facts)?;
                let stream = call::stream(id.as_str());
                if seen.insert(id) && node.reader().stream(&stream, Seq(1), 1)?.is_empty() {
                    let mut content = serde_json::json!(content);
                    facts.has_secret |= Masker::default().json(&mut content);
                    let (kind, content) =
                        (ActivityImported::KIND.into(), Some(encode_content(&content)));
                    events.push(NewEvent {
                        id: None,
                        kind,
                        stream,
                        facts: facts.encode(),
                        content,
                        expected_seq: Some(Seq(0)),
                    });
                }
            }
            Ok(events)
        });
        Ok(self.ledger.append(&caller.name, events.await?).await?.len())
    }
}

fn check(id: &Id, facts: &ActivityImported) -> Result<(), Error> {
    let has_ended =
        facts.status.parse().is_ok_and(|status| !matches!(status, Status::Running | Status::Held));
    let names_fit = [&facts.server, &facts.tool, &facts.agent]
        .into_iter()
        .flatten()
        .all(|name| name.len() <= MAX_NAME_BYTES);
    if has_ended && names_fit {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "row {id}: it needs the status of a call that has ended, and names of at most {MAX_NAME_BYTES} bytes"
    )))
}
