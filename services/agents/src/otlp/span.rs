//! One tool's span, in the conventions of GenAI or of OpenInference.

use std::time::Duration;

use deedlog_command::{Error, SharedLedger, given};
use deedlog_events::call::Outcome;
use deedlog_events::identity::Principal;
use deedlog_events::origin::{Origin, Source};
use deedlog_events::{Id, time};
use deedlog_gateway::{Gateway, HookedOutcome};
use deedlog_policy::cut;
use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue};
use opentelemetry_proto::tonic::trace::v1::Span;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use serde_json::Value;

use super::ExportTraceServiceRequest;
use crate::message::name;
use crate::reported::Reported;

// Each list has the name in GenAI first, and then those of OpenInference and of single frameworks.
const TOOL: &[&str] = &["gen_ai.tool.name", "tool.name"];
const ARGUMENTS: &[&str] = &["gen_ai.tool.call.arguments", "input.value", "tool_arguments"];
const RESULT: &[&str] = &["gen_ai.tool.call.result", "output.value", "tool_response"];
const RUN: &[&str] = &["gen_ai.conversation.id", "session.id"];
const AGENT: &[&str] = &["gen_ai.agent.name", "agent.name"];

pub(super) struct ToolSpan<'a> {
    span: &'a Span,
    service: Option<&'a str>,
    /// The conversation that its resource names.
    conversation: Option<&'a str>,
}

impl<'a> ToolSpan<'a> {
    pub(super) fn all_in(request: &'a ExportTraceServiceRequest) -> impl Iterator<Item = Self> {
        request.resource_spans.iter().flat_map(|group| {
            let resource = group.resource.as_ref().map_or(&[][..], |resource| &resource.attributes);
            let service = text(resource, &["service.name"]);
            let conversation = text(resource, RUN);
            let spans = group.scope_spans.iter().flat_map(|scope| &scope.spans);
            spans.filter(|span| is_of_tool(span)).map(move |span| Self {
                span,
                service,
                conversation,
            })
        })
    }

    /// The inner error says why this one span is rejected.
    pub(super) fn row(
        &self,
        ledger: &SharedLedger,
        gateway: &Gateway,
        principal: &Principal,
    ) -> Result<Result<Reported, &'static str>, Error> {
        let span = self.span;
        if span.trace_id.len() != 16 || span.span_id.len() != 8 {
            return Ok(Err("a span needs a trace id of 16 bytes, and a span id of 8"));
        }
        let trace_id = hex::encode(&span.trace_id);
        let span_id = hex::encode(&span.span_id);
        let id = Error::parse(
            "id",
            &ledger.keyed_id(["span", principal.agent(), &trace_id, &span_id])?,
        )?;
        let named = |text: Option<&str>| name(gateway.masker(), text?);
        let server = named(self.service).unwrap_or_else(|| Source::Otlp.to_string());
        let by_span = span.name.strip_prefix("execute_tool ").unwrap_or(&span.name);
        let Some(tool) = named(text(&span.attributes, TOOL).or(Some(by_span))) else {
            return Ok(Err("a tool's span needs the tool's name"));
        };
        let mut arguments = json(&span.attributes, ARGUMENTS);
        let origin = Origin {
            is_cut: arguments.as_mut().is_some_and(cut::to_limit),
            ..Origin::new(Source::Otlp, None)
        };
        let started_us = (span.start_time_unix_nano / 1000) as i64;
        let mut row = Reported::new(
            id,
            principal,
            origin,
            if started_us > 0 { started_us } else { time::now_us() },
        );
        row.name(&server, &tool, gateway.class_by_name(&server, &tool));
        let conversation = named(text(&span.attributes, RUN).or(self.conversation));
        row.facts.run_id = Id::lossy(conversation.as_ref().unwrap_or(&trace_id));
        row.facts.agent = named(text(&span.attributes, AGENT)).or(row.facts.agent);
        row.facts.traceparent =
            deedlog_events::trace::parent(&format!("00-{trace_id}-{span_id}-01"));
        row.content.arguments = arguments;
        row.end(self.outcome());
        Ok(if row.is_within(principal) {
            Ok(row)
        } else {
            Err("its service.name is outside this key's servers")
        })
    }

    /// A span that has ended with no error has succeeded: instrumentations leave its status unset.
    fn outcome(&self) -> HookedOutcome {
        let span = self.span;
        let status = span.status.as_ref().filter(|status| status.code() == StatusCode::Error);
        let error_type = text(&span.attributes, &["error.type"]);
        let exception =
            || span.events.iter().find_map(|event| text(&event.attributes, &["exception.message"]));
        let has_failed = status.is_some() || error_type.is_some();
        let error =
            status.and_then(|status| given(&status.message)).or_else(exception).or(error_type);
        let mut response = json(&span.attributes, RESULT);
        response.as_mut().map(cut::to_limit);
        HookedOutcome {
            status: if has_failed { Outcome::Error } else { Outcome::Success },
            response,
            error: error.filter(|_| has_failed).map(str::to_owned),
            took: span
                .end_time_unix_nano
                .checked_sub(span.start_time_unix_nano)
                .map(Duration::from_nanos),
            never_ran: false,
        }
    }
}

fn is_of_tool(span: &Span) -> bool {
    match (
        text(&span.attributes, &["gen_ai.operation.name"]),
        text(&span.attributes, &["openinference.span.kind"]),
    ) {
        (None, None) => text(&span.attributes, &TOOL[..1]).is_some(),
        (operation, kind) => {
            operation == Some("execute_tool")
                || kind.is_some_and(|kind| kind.eq_ignore_ascii_case("tool"))
        }
    }
}

fn find<'a>(attributes: &'a [KeyValue], keys: &[&str]) -> Option<&'a AnyValue> {
    keys.iter()
        .find_map(|key| attributes.iter().find(|attribute| attribute.key == *key)?.value.as_ref())
}

fn text<'a>(attributes: &'a [KeyValue], keys: &[&str]) -> Option<&'a str> {
    if let Any::StringValue(text) = find(attributes, keys)?.value.as_ref()? {
        given(text)
    } else {
        None
    }
}

/// Most instrumentations send JSON as text.
fn json(attributes: &[KeyValue], keys: &[&str]) -> Option<Value> {
    let value = to_json(find(attributes, keys)?);
    let as_text =
        value.as_str().filter(|text| text.starts_with(['{', '[']) && text.len() <= cut::MAX_BYTES);
    Some(as_text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or(value))
}

fn to_json(value: &AnyValue) -> Value {
    match &value.value {
        Some(Any::StringValue(text)) => text.as_str().into(),
        Some(Any::BoolValue(flag)) => (*flag).into(),
        Some(Any::IntValue(number)) => (*number).into(),
        Some(Any::DoubleValue(number)) => (*number).into(),
        Some(Any::BytesValue(bytes)) => hex::encode(bytes).into(),
        Some(Any::ArrayValue(items)) => items.values.iter().map(to_json).collect(),
        Some(Any::KvlistValue(members)) => members
            .values
            .iter()
            .map(|it| (it.key.clone(), it.value.as_ref().map(to_json).unwrap_or_default()))
            .collect(),
        _ => Value::Null,
    }
}
