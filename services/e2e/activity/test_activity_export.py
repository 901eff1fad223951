"""`activity export` gives every matching row, in forms that other programs read."""

import csv
import io
import json

import jsonschema
import pytest
from harness import fetch, published_call
from ocsf_json_schema import OcsfJsonSchemaEmbedded, get_ocsf_schema


def export(deedlog, form, *flags):
    text = deedlog.run("activity", "export", "--format", form, *flags).stdout.removeprefix("\ufeff")
    return list(csv.DictReader(io.StringIO(text)) if form == "csv" else map(json.loads, text.splitlines()))


def test_no_cap_on_rows_and_none_twice(deedlog):
    # More than one page of the index, all at one instant.
    count = 4200
    deedlog.append(
        [event for n in range(count) for event in published_call(f"c{n}", "blocked", occurred_at=1)]
    )
    assert sorted(row["id"] for row in export(deedlog, "csv")) == sorted(f"c{n}" for n in range(count))


def test_filters_apply_and_json_keeps_arguments_exactly(deedlog):
    content = {"arguments": {"n": 10**30, "text": "a\nb"}}
    deedlog.append(
        published_call("kept", "error", content, server="fs") + published_call("other", server="fs")
    )
    [row] = export(deedlog, "json", "--status", "error", "--server", "fs")
    assert (row["id"], row["arguments"]) == ("kept", content["arguments"])
    assert export(deedlog, "csv", "--server", "none") == []
    assert not deedlog.run("activity", "export", "--format", "csv", "--status", "bad", status=2).stdout


def test_a_reason_stays_text_in_a_spreadsheet(deedlog):
    reasons = {"formula": "=1+1", "escape": "\x1b[2J", "plain": 'a "b",\n<script>绿茶'}
    deedlog.append(
        [e for name, text in reasons.items() for e in published_call(name, content={"reason": text})]
    )
    shown = {row["id"]: row["reason"] for row in export(deedlog, "csv")}
    assert shown == reasons | {"formula": "'=1+1", "escape": "\\u{1b}[2J"}


def test_ocsf_events_of_every_status_fit_the_published_schema(deedlog, work):
    deedlog.run(
        "call", "tool-read", "fs:list_directory", "--json_args", json.dumps({"path": str(work)}), "--run", "r"
    )
    deedlog.run("call", "tool-read", "fs:write_file", "--reason", "sneak", status=1)
    statuses = ["error", "timeout", "cancelled", "unknown", "running"]
    held = {"kind": "intent.decided", "stream": "call/held", "facts": {"decision": "held"}}
    deedlog.append([event for status in statuses for event in published_call(status, status)] + [held])
    events = export(deedlog, "ocsf")
    schemas = OcsfJsonSchemaEmbedded(get_ocsf_schema(version=events[0]["metadata"]["version"]))
    schema = schemas.get_class_schema(class_name="api_activity", profiles=events[0]["metadata"]["profiles"])
    validator = jsonschema.Draft202012Validator(schema)
    for event in events:
        validator.validate(event)
    assert {event["status_code"] for event in events} == {*statuses, "held", "success", "annotation_mismatch"}
    assert not validator.is_valid(events[0] | {"activity_id": 7})


@pytest.mark.parametrize("form", ["json", "csv", "ocsf"])
def test_rest_gives_the_same_export_and_a_viewer_no_content(deedlog, form):
    deedlog.append(published_call("c1", content={"reason": "canary", "arguments": {"a": "canary"}}))
    _, url = deedlog.serve()
    address = f"{url}/api/v1/activity/export?format={form}"
    whole = deedlog.run("activity", "export", "--format", form).stdout
    assert "canary" in whole and fetch(address, deedlog.key("auditor", "auditor")) == (200, whole)
    viewer = deedlog.key("viewer", "viewer")
    status, facts = fetch(address, viewer)
    assert status == 200 and "c1" in facts and "canary" not in facts
    assert fetch(f"{address}x", viewer)[0] == 400
