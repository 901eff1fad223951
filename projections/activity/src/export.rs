//! An export of any length, read as its caller takes it.

use std::sync::Arc;
use std::vec;

use deedlog_command::{Blocking, Caller, Error, Pages};
use deedlog_proto::{ActivityRow, ExportActivityRequest};

use crate::Activity;
use crate::message::Depth;
use crate::scope::Scope;
use crate::view::Row;

const PAGE_ROWS: usize = 4096;

/// Rows are read with their texts until they come to this many bytes.
const CHUNK_BYTES: usize = 1024 * 1024;

impl Activity {
    /// Every matching row with its arguments and response, newest first.
    pub async fn export(
        &self,
        caller: &Caller,
        request: ExportActivityRequest,
    ) -> Result<Pages<ActivityRow>, Error> {
        let scope = Arc::new(self.scope(caller, request.filter).await?);
        let view = self.view.clone();
        Ok(Box::pin(async_stream::try_stream! {
            let mut cursor = None;
            loop {
                let indexed = Arc::clone(&scope);
                let page = view.query(move |rows| indexed.indexed(rows)?.page(cursor, 0, PAGE_ROWS));
                let (page, next) = page.await?;
                let mut unread = page.into_iter();
                while unread.len() > 0 {
                    let (chunk, rest) = scope.blocking(|scope| read_chunk(scope, unread)).await?;
                    unread = rest;
                    yield chunk;
                }
                cursor = next;
                if cursor.is_none() {
                    break;
                }
            }
        }))
    }
}

/// The first rows with their texts, and the rows that are left.
fn read_chunk(
    scope: &Scope,
    mut rows: vec::IntoIter<Row>,
) -> Result<(Vec<ActivityRow>, vec::IntoIter<Row>), Error> {
    let mut chunk = Vec::new();
    let mut bytes = 0;
    while bytes < CHUNK_BYTES
        && let Some(row) = rows.next()
    {
        if scope.matches(&row)? {
            let shown = scope.show(row, Depth::Whole)?;
            bytes += shown.arguments_json().len() + shown.response_json().len();
            chunk.push(shown);
        }
    }
    Ok((chunk, rows))
}
