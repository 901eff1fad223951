//! Rows from an export.

use std::collections::HashSet;
use std::sync::Arc;

use deedlog_chain::Seq;
use deedlog_command::{Blocking, Caller, Error, given, new_event, require};
use deedlog_events::call::Code;
use deedlog_events::import::{ActivityImported, Exported, ImportedContent};
use deedlog_events::{Id, MAX_NAME_BYTES, call, encode_content, time};
use deedlog_policy::access::Action;
use deedlog_policy::secrets::Masker;
use deedlog_proto::{ActivityRow, ImportActivityRequest, ImportActivityResponse};
use deedlog_store::NewEvent;

use crate::Activity;
use crate::view::{self, RowType, Status};

impl Activity {
    /// Adds the rows whose ids are not known yet, with their secrets masked.
    pub async fn import(
        self: &Arc<Self>,
        caller: &Caller,
        request: ImportActivityRequest,
    ) -> Result<ImportActivityResponse, Error> {
        let rows: Vec<_> = request.rows.into_iter().map(parse).collect::<Result<_, _>>()?;
        require(caller, Action::Administer)?;
        let offered = rows.len() as u64;
        // A memory command's row has an id, but no stream under call/.
        let ids: Vec<Id> = rows.iter().map(|(id, ..)| id.clone()).collect();
        let listed = self.view.query(move |view| {
            let mut listed = HashSet::new();
            for id in &ids {
                listed.extend(view::get(view, id.as_str())?.map(|_| id.clone()));
            }
            Ok(listed)
        });
        let mut seen = listed.await?;
        let events = self.blocking(move |this| {
            let mut events = Vec::new();
            for (id, mut facts, content) in rows {
                check(&id, &facts)?;
                let stream = call::stream(id.as_str());
                if seen.insert(id) && this.ledger.reader().stream(&stream, Seq(1), 1)?.is_empty() {
                    let mut content = serde_json::json!(content);
                    facts.has_secret |= Masker::default().json(&mut content);
                    events.push(NewEvent {
                        content: Some(encode_content(&content)),
                        expected_seq: Some(Seq(0)),
                        ..new_event(&stream, &facts)
                    });
                }
            }
            Ok(events)
        });
        let imported = self.ledger.append(&caller.name, events.await?).await?.len() as u64;
        Ok(ImportActivityResponse { imported, duplicates: offered - imported })
    }
}

fn parse(row: ActivityRow) -> Result<(Id, ActivityImported, ImportedContent), Error> {
    let intent = row.intent.unwrap_or_default();
    let exported = Exported {
        principal: given(&row.principal).map(str::to_owned),
        approved_by: row.approved_by,
        denied_by: row.denied_by,
        code: row.code,
        warning: row.warning,
        undoes: row.undoes,
        source: Error::parse_optional("source", row.source.as_deref())?,
        client: Error::parse_optional("client", row.client.as_deref())?,
        subagent: row.subagent,
        subagent_id: row.subagent_id,
        rules: row.rules,
        policy: row.policy,
    };
    let (mut server, mut tool) = (row.server_name, row.tool_name);
    // A name that no tool has is content.
    let is_unknown = exported.code.as_deref() == Some(Code::UnknownTool.as_str());
    let name = is_unknown
        .then(|| [server.take(), tool.take()].into_iter().flatten().collect::<Vec<_>>().join(":"));
    let facts = ActivityImported {
        source_type: Error::parse("type", &row.r#type)?,
        status: row.status,
        occurred_at: time::parse(&row.timestamp)
            .map_err(|error| Error::Invalid(format!("timestamp {error}")))?,
        server,
        tool,
        agent: given(&row.agent).map(str::to_owned),
        run_id: Error::parse_optional("run_id", row.run_id.as_deref())?,
        operation: Error::parse_optional("operation_type", intent.operation_type.as_deref())?,
        sensitivity: Error::parse_optional("data_sensitivity", intent.data_sensitivity.as_deref())?,
        duration_ms: row.duration_ms,
        has_secret: row.has_secret,
        origin: None,
        class: Error::parse_optional("class", row.class.as_deref())?,
        team: Default::default(),
        project_id: Error::parse_optional("project_id", row.project_id.as_deref())?,
        organization_id: Error::parse_optional("organization_id", row.organization_id.as_deref())?,
        user: Error::parse_optional("user", row.user.as_deref())?,
        traceparent: row.traceparent,
        exported: Some(exported).filter(|it| *it != Exported::default()),
        never_sent: false,
    };
    // A call's summary is found again in its arguments.
    let needs_summary = row.arguments_json.is_none() || row.r#type == RowType::Memory.as_str();
    let content = ImportedContent {
        summary: row.summary.filter(|_| needs_summary),
        arguments: Error::parse_optional("arguments_json:", row.arguments_json.as_deref())?,
        reason: intent.reason,
        response: Error::parse_optional("response_json:", row.response_json.as_deref())?,
        error: row.message,
        details: Error::parse_optional("details_json:", row.details_json.as_deref())?,
        folder: row.folder,
        paths: row.paths,
        was_erased: row.erased,
        name,
    };
    Ok((Error::parse("id", &row.id)?, facts, content))
}

fn check(id: &Id, facts: &ActivityImported) -> Result<(), Error> {
    let has_ended =
        facts.status.parse().is_ok_and(|status| !matches!(status, Status::Running | Status::Held));
    let Exported {
        principal,
        approved_by,
        denied_by,
        code,
        warning,
        undoes,
        subagent,
        subagent_id,
        rules,
        ..
    } = &facts.exported.clone().unwrap_or_default();
    let names_fit = [&facts.server, &facts.tool, &facts.agent, &facts.traceparent]
        .into_iter()
        .chain([principal, approved_by, denied_by, code, warning, undoes, subagent, subagent_id])
        .flatten()
        .chain(rules)
        .all(|name| name.len() <= MAX_NAME_BYTES);
    if has_ended && names_fit {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "row {id}: it needs the status of a call that has ended, and names of at most {MAX_NAME_BYTES} bytes"
    )))
}
