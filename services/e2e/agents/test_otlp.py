"""Spans from the real OpenTelemetry SDK and exporters."""

import gzip
import json

import grpc
import pytest
from harness import fetch
from hooks import TOKEN
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

PROTOBUF = {"Content-Type": "application/x-protobuf"}


@pytest.fixture
def url(deedlog, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return deedlog.serve()[1]


def exporter(transport, url, key, compressed=False):
    if transport == "http":
        return HttpExporter(
            f"{url}/v1/traces",
            headers={"x-api-key": key},
            compression=Compression.Gzip if compressed else None,
        )
    return GrpcExporter(
        url, headers={"x-api-key": key}, compression=grpc.Compression.Gzip if compressed else None
    )


def spans():
    finished = InMemorySpanExporter()
    provider = TracerProvider(resource=Resource({"service.name": "support-bot"}))
    provider.add_span_processor(SimpleSpanProcessor(finished))
    tracer = provider.get_tracer("test")
    gen_ai = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "get_order",
        "gen_ai.tool.call.arguments": json.dumps({"order": 7}),
        "gen_ai.tool.call.result": f"shipped, see {TOKEN}",
        "gen_ai.conversation.id": "chat 1",
    }
    open_inference = {"openinference.span.kind": "TOOL", "input.value": "order 7"}
    with tracer.start_as_current_span("chat", attributes={"gen_ai.operation.name": "chat"}):
        tracer.start_span("execute_tool get_order", attributes=gen_ai, start_time=10**18).end(
            10**18 + 25 * 10**6
        )
        with pytest.raises(ValueError), tracer.start_as_current_span("refund", attributes=open_inference):
            raise ValueError("no such order")
    return finished.get_finished_spans()


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("transport", ["http", "grpc"])
def test_tool_spans_become_rows_once(deedlog, url, transport, compressed):
    batch = spans()
    sender = exporter(transport, url, deedlog.key("bot", "publisher"), compressed)
    assert [sender.export(batch) for _ in range(2)] == [SpanExportResult.SUCCESS] * 2
    refund, order = [deedlog.json("activity", "show", row["id"]) for row in deedlog.rows()]
    assert (order["server_name"], order["tool_name"], order["class"]) == ("support-bot", "get_order", "read")
    assert (order["source"], order["imported"], order["recorded_by"]) == ("otlp", True, "bot")
    assert (order["timestamp"][:10], order["duration_ms"], order["run_id"]) == ("2001-09-09", 25, "chat-1")
    assert (order["arguments"], order["response"]) == ({"order": 7}, "shipped, see [masked]")
    assert (refund["tool_name"], refund["status"], refund["arguments"]) == ("refund", "error", "order 7")
    assert "no such order" in refund["message"]
    assert refund["run_id"] == f"{batch[0].context.trace_id:032x}"


@pytest.mark.parametrize("transport", ["http", "grpc"])
def test_it_takes_a_publishers_key_within_its_scopes(deedlog, url, transport):
    for key in ("dl_unknown", deedlog.key("agent", "agent"), deedlog.key("viewer", "viewer")):
        assert exporter(transport, url, key).export(spans()) == SpanExportResult.FAILURE
    exporter(transport, url, deedlog.key("other", "publisher", "--server", "billing")).export(spans())
    assert deedlog.rows() == []


def test_json_is_taken_and_a_bad_span_costs_only_itself(deedlog, url):
    attributes = [{"key": "gen_ai.tool.name", "value": {"stringValue": "search"}}]
    span = {
        "traceId": "ab" * 16,
        "spanId": "cd" * 8,
        "startTimeUnixNano": "1000000000",
        "attributes": attributes,
    }
    body = json.dumps(
        {"resourceSpans": [{"scopeSpans": [{"spans": [span, span | {"spanId": ""}]}]}]}
    ).encode()
    status, answer = fetch(
        f"{url}/v1/traces", deedlog.key("bot", "publisher"), body, **{"Content-Type": "application/json"}
    )
    assert (status, int(answer["partialSuccess"]["rejectedSpans"])) == (200, 1)
    assert [row["tool_name"] for row in deedlog.rows()] == ["search"]


def test_a_batch_that_is_no_otlp_or_too_large_is_refused(deedlog, url):
    key = deedlog.key("bot", "publisher")

    def refusal(body):
        status, answer = fetch(
            f"{url}/v1/traces", key, gzip.compress(body), **PROTOBUF, **{"Content-Encoding": "gzip"}
        )
        return status == 400 and answer["error"]

    assert "no OTLP batch" in refusal(b"\xff\xff")
    assert "limit of 16777216 bytes" in refusal(bytes(16 * 2**20 + 1))
    assert not refusal(b"\x0a\x00" * 500_000)
    assert "at most 500000" in refusal(b"\x0a\x00" * 500_001)
