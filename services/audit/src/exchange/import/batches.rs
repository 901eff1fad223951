//! An export as the requests that import it.

use std::io::Read;

use deedlog_events::time;
use deedlog_proto::{ActivityRow, ImportActivityRequest, Intent};
use prost::Message;

use super::{Activity, BadLine, read_export};

const BATCH_ROWS: usize = 2000;
const BATCH_BYTES: usize = 4 * 1024 * 1024;

/// The rows of an export, in batches that a node takes. Nothing follows an error.
pub fn import_batches(
    input: impl Read,
) -> impl Iterator<Item = Result<ImportActivityRequest, BadLine>> {
    let mut source = read_export(input);
    std::iter::from_fn(move || {
        let mut rows = Vec::new();
        let mut bytes = 0;
        while rows.len() < BATCH_ROWS && bytes < BATCH_BYTES {
            let row = match source.next() {
                Some(Ok(row)) => message(row),
                Some(Err(bad)) => return Some(Err(bad)),
                None => break,
            };
            bytes += row.encoded_len();
            rows.push(row);
        }
        (!rows.is_empty()).then_some(Ok(ImportActivityRequest { rows }))
    })
}

fn message(row: Activity) -> ActivityRow {
    ActivityRow {
        id: row.id.into(),
        timestamp: time::format(row.occurred_us),
        r#type: row.source_type,
        status: row.status.to_string(),
        server_name: row.server,
        tool_name: row.tool,
        agent: row.agent.unwrap_or_default(),
        run_id: row.run_id.map(String::from),
        intent: Some(Intent {
            operation_type: row.operation.map(|operation| operation.to_string()),
            data_sensitivity: row.sensitivity.map(|sensitivity| sensitivity.to_string()),
            reason: row.reason,
        }),
        duration_ms: row.duration_ms,
        has_secret: row.has_secret,
        message: row.error,
        arguments_json: row.arguments.map(|json| json.get().to_owned()),
        response_json: row.response.map(|json| json.get().to_owned()),
        ..row.rest
    }
}
