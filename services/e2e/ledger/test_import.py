"""`import` adds each row of an export once, as it was, or adds nothing."""

import csv
import io
import json
import os
from pathlib import Path

import pytest
from harness import Deedlog, published_call
from mcp_peers import Stdio, behind
from memory_tools import agent

CALL = {
    "id": "01A",
    "type": "tool_call",
    "server_name": "tracker",
    "tool_name": "close_issue",
    "status": "error",
    "error_message": "no such issue",
    "duration_ms": 253,
    "timestamp": "2020-07-31T12:42:27.050451+02:00",
    "session_id": "s-1",
    "arguments": {"n": 10**30, "password": "hunter2-canary"},
    "response": "not found",
    "metadata": {"client_name": "editor", "intent": {"operation_type": "destructive", "reason": "tidy"}},
}
START = {"id": "01B", "type": "system_start", "status": "success", "timestamp": "2020-07-30T00:00:00Z"}


def saved(deedlog, text):
    path = deedlog.root / "export"
    path.write_text(text)
    return path


def json_lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def test_rows_keep_their_own_times_and_types_and_are_marked(deedlog):
    deedlog.append(published_call("ours"))
    assert deedlog.json("import", saved(deedlog, json_lines(START, CALL))) == {"imported": 2, "duplicates": 0}
    listed = [(row["id"], row["type"], row["imported"]) for row in deedlog.rows()]
    assert listed == [("ours", "tool_call", False), ("01A", "tool_call", True), ("01B", "system_start", True)]
    assert [row["id"] for row in deedlog.rows("--type", "system_start")] == ["01B"]
    shown = deedlog.json("activity", "show", "01A")
    expected = {
        "timestamp": "2020-07-31T10:42:27.050451Z",
        "status": "error",
        "message": "no such issue",
        "agent": "editor",
        "run_id": "s-1",
        "duration_ms": 253,
        "arguments": {"n": 10**30, "password": "[masked]"},
        "has_secret": True,
        "response": "not found",
        "intent": {"operation_type": "destructive", "data_sensitivity": None, "reason": "tidy"},
    }
    assert {name: shown[name] for name in expected} == expected
    exported = csv.DictReader(io.StringIO(deedlog.run("activity", "export", "--format", "csv").stdout))
    assert [row["imported"] for row in exported] == ["false", "true", "true"]
    assert deedlog.json("replay")["ok"]


def test_a_second_import_adds_nothing_in_either_format(deedlog):
    assert deedlog.json("import", saved(deedlog, json_lines(CALL, CALL))) == {"imported": 1, "duplicates": 1}
    deedlog.run("stop")
    as_csv = "id,type,status,timestamp\n01A,tool_call,error,2020-07-31T10:42:27Z\n"
    for text in (json_lines(CALL), as_csv):
        assert deedlog.json("import", saved(deedlog, text)) == {"imported": 0, "duplicates": 1}
    assert len(deedlog.entries()) == 1


def test_a_second_import_does_not_bring_erased_words_back(deedlog):
    path = saved(deedlog, json_lines(CALL))
    deedlog.run("import", path)
    deedlog.run("erase", "--call", "01A", "--reason", "asked", "--yes")
    assert deedlog.json("import", path)["imported"] == 0
    assert "tidy" not in deedlog.run("activity", "export").stdout + deedlog.run("log").stdout


def test_a_bad_line_after_many_good_ones_is_named_and_nothing_is_added(deedlog):
    rows = [START | {"id": f"r{n}"} for n in range(2500)] + [START | {"timestamp": "yesterday"}]
    refused = deedlog.run("import", saved(deedlog, json_lines(*rows)), status=1)
    assert "line 2501" in refused.stderr and "yesterday" in refused.stderr
    assert deedlog.entries() == []


def test_a_row_cannot_rewrite_one_of_our_calls(deedlog):
    deedlog.append(published_call("01A", "running"))
    assert deedlog.json("import", saved(deedlog, json_lines(CALL)))["imported"] == 0
    assert [(row["status"], row["imported"]) for row in deedlog.rows()] == [("running", False)]


@pytest.mark.anyio
async def test_a_ledgers_own_export_adds_nothing_to_it(deedlog):
    deedlog.append(published_call("c1"))
    async with agent(deedlog) as memory:
        await memory.stored("The kettle is blue")
    own = saved(deedlog, deedlog.run("activity", "export").stdout)
    assert deedlog.json("import", own) == {"imported": 0, "duplicates": 2}


@pytest.mark.skipif(not os.environ.get("DEEDLOG_PUBLIC_DATA"), reason="needs the public data sets")
def test_the_real_export_imports_with_its_published_counts(deedlog):
    path = Path(os.environ["DEEDLOG_PUBLIC_DATA"]) / "activity/mcpproxy-export.jsonl"
    assert deedlog.json("import", path) == {"imported": 800, "duplicates": 0}
    assert deedlog.json("import", path) == {"imported": 0, "duplicates": 800}
    calls = ("--type", "tool_call")
    filters = [
        calls,
        (*calls, "--status", "error"),
        ("--status", "blocked"),
        ("--intent-type", "destructive"),
    ]
    assert [deedlog.json("activity", "list", *flags)["total"] for flags in filters] == [675, 28, 24, 198]


TEXTS = ["=1+1; -2", "'=quoted", " é\r\n\x1b[0m C:\\repo \\u{1b} ", "line\n"]
# What says where a row stands in its own ledger.
OWN = {"seq", "updated_seq", "recorded_by", "imported"}


def exported(deedlog, form):
    return deedlog.run("activity", "export", "--format", form).stdout


def comparable(form, text):
    if form == "csv":
        rows = list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))
    else:
        rows = [json.loads(line) for line in text.splitlines()]
    for row in rows if form == "ocsf" else []:
        row["unmapped"] = {name: it for name, it in row["unmapped"].items() if name not in OWN}
        del row["metadata"]["sequence"], row["metadata"]["log_provider"]
    return [{name: it for name, it in row.items() if name not in OWN} for row in rows]


def test_our_own_exports_import_with_nothing_lost(machine, tmp_path_factory):
    rule = {"name": "no-curl", "when": 'tool == "Bash" && args.command.contains("curl")', "action": "deny"}
    behind(machine, rules=[rule])
    session = machine.session()
    session.make(session.shell("echo erased"))
    machine.run("erase", "--call", machine.rows()[0]["id"], "--reason", "asked", "--yes")
    session.make(
        session.call("Read", {"file_path": str(machine.project / "a.txt")}, agent_type="scout", agent_id="s1")
    )
    assert session.denial(session.shell("curl x"))
    client = Stdio(machine, "--agent", "ed", "--run", "r-1")
    for text in TEXTS:
        client.call(
            "call_tool_read",
            name="fx:echo",
            args={"n": 10**30},
            intent={"operation_type": "read", "reason": text},
        )
    client.declare("read", "fx:" + "gone " * 100)
    client.declare("read", "fx:refuse")
    client.call("commit_memory", canonical_text="The shop closes on Sundays")

    assert exported(machine, "csv").startswith("\ufeffid,")
    for form in ("json", "csv", "ocsf"):
        other = Deedlog(tmp_path_factory.mktemp(form))
        try:
            other.run("import", saved(other, original := exported(machine, form)))
            assert comparable(form, exported(other, form)) == comparable(form, original), form
            assert [row["intent"]["reason"] for row in other.rows("--tool", "echo")[::-1]] == TEXTS
            assert {row["recorded_by"] for row in other.rows()} == {"owner"}
        finally:
            other.close()
