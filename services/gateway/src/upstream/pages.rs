//! A server's lists, which come in pages.

use std::collections::HashSet;
use std::time::Duration;

use rmcp::model::ErrorCode;
use serde_json::{Value, json};

use super::{CallError, Session, Timeout, Upstream};
use crate::link::ClientLink;

const MAX_PAGES: usize = 1000;
const PAGE_TIMEOUT: Duration = Duration::from_secs(60);
/// For the page after an empty cursor, by which many servers mean the end.
const DOUBTFUL_PAGE_TIMEOUT: Duration = Duration::from_secs(5);

impl Session {
    /// Every item of a list, such as `tools/list`, once. Empty where the server has no such things.
    pub(super) async fn list(&self, method: &str, key: &str) -> Result<Vec<Value>, CallError> {
        let mut items = Vec::new();
        let mut cursors = HashSet::new();
        let mut params = json!({});
        let nobody = ClientLink::default();
        for _ in 0..MAX_PAGES {
            let is_doubtful = params["cursor"] == "";
            let wait = if is_doubtful { DOUBTFUL_PAGE_TIMEOUT } else { PAGE_TIMEOUT };
            let mut page = match self.request(method, params, &nobody, Timeout::fixed(wait)).await {
                Err(CallError::Refused(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => {
                    Value::Null
                }
                Err(_) if is_doubtful => Value::Null,
                page => page?,
            };
            if let Value::Array(listed) = page[key].take() {
                items.extend(listed);
            }
            match page["nextCursor"].take() {
                Value::String(cursor) if cursors.insert(cursor.clone()) => {
                    params = json!({ "cursor": cursor });
                }
                _ => return Ok(without_repeats(items)),
            }
        }
        Err(CallError::Unreadable(format!("its list has over {MAX_PAGES} pages")))
    }
}

impl Upstream {
    /// Empty where it fails.
    pub(crate) async fn list(&self, method: &str, key: &str) -> Vec<Value> {
        for _ in 0..super::ATTEMPTS {
            let Ok(session) = self.session().await else { break };
            match session.list(method, key).await {
                Err(CallError::Expired) => {}
                listed => return listed.unwrap_or_default(),
            }
        }
        Vec::new()
    }
}

fn without_repeats(mut items: Vec<Value>) -> Vec<Value> {
    let mut seen = HashSet::new();
    items.retain(|item| {
        seen.insert(["uri", "uriTemplate", "name"].map(|key| item[key].to_string()))
    });
    items
}
