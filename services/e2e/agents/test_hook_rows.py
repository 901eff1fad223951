"""Each call that a hook sees is one row."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hooks import EVENTS, SHELL, TOKEN


def response_of(machine, row):
    return json.dumps(machine.json("activity", "show", row["id"]).get("response"))


@pytest.mark.parametrize("client", EVENTS)
def test_a_call_is_a_decision_before_and_an_outcome_after(machine, client):
    session = machine.session(client)
    call = session.shell(f"curl -H 'Authorization: Bearer {TOKEN}' localhost | tee out")
    assert session.denial(call | {"brand_new_field": "kept"}) is None
    [row] = machine.rows()
    assert (row["server_name"], row["tool_name"], row["run_id"]) == (client, SHELL[client], session.id)
    assert (row["status"], row["class"], row["source"], row["imported"]) == (
        "running",
        "write",
        "hook",
        False,
    )
    session.finish(call, f"it said {TOKEN}")
    [row] = machine.rows()
    # Codex has a command's exit status in its transcript alone.
    assert row["status"] == ("unknown" if client == "codex" else "success")
    assert machine.json("activity", "show", row["id"])["details"]["brand_new_field"] == "kept"
    assert row["has_secret"]
    assert TOKEN not in json.dumps(machine.entries())
    machine.assert_replays()


def test_the_main_binary_answers_alike(machine):
    machine.configure(approval={"require_for": ["gemini"]})
    session = machine.session("gemini")
    payload = session.payload("BeforeTool", **session.shell("ls"))
    assert json.loads(machine.run("hook", "gemini", stdin=json.dumps(payload)).stdout)["decision"] == "deny"


@pytest.mark.parametrize("client", ["gemini", "copilot"])
def test_identical_calls_side_by_side_each_get_one_outcome(machine, client):
    session = machine.session(client)
    calls = [session.shell("date")] * 12 + [session.shell("pwd")]
    with ThreadPoolExecutor(len(calls)) as pool:
        assert not any(pool.map(session.denial, calls))
        list(pool.map(session.finish, calls, [f"<{n}>" for n in range(len(calls))]))
    rows = machine.story()
    assert [row["status"] for row in rows] == ["success"] * 13
    outputs = {n: row["summary"] for row in rows for n in range(13) if f"<{n}>" in response_of(machine, row)}
    assert outputs == {n: "date" for n in range(12)} | {12: "pwd"}


def test_a_call_is_paired_across_a_restart_of_the_node(machine):
    session = machine.session("gemini")
    call = session.shell("sleep 1")
    session.denial(call)
    machine.run("stop")
    session.finish(call)
    assert machine.statuses() == ["success"]


def test_cursor_running_claudes_hooks_too_makes_one_row(machine):
    machine.configure(approval={"require_for": ["destructive"]})
    session = machine.session("cursor")
    allowed, held = session.shell("ls"), session.shell("rm a")
    for event, fields in [
        ("beforeSubmitPrompt", {"prompt": "Tidy up", "generation_id": "g1"}),
        ("preToolUse", allowed),
        ("postToolUse", allowed | {"tool_output": "{}"}),
        ("preToolUse", held),
    ]:
        answers = [machine.hook(client, session.payload(event, **fields)) for client in ("cursor", "claude")]
        assert [answer.get("permission") for answer in answers] == ["deny" if fields is held else None] * 2
    assert [(row["server_name"], row["status"]) for row in machine.story()] == [
        ("cursor", "success"),
        ("cursor", "held"),
    ]
    assert machine.json("runs", "list")["runs"][0]["turns"] == 1


def test_an_id_that_is_used_again_is_another_call(machine):
    session = machine.session()
    for command in ("ls", "ls", "rm a"):
        session.make(session.shell(command) | {"tool_use_id": "call_0"})
    assert [row["summary"] for row in machine.story()] == ["ls", "ls", "rm a"]


def test_a_call_with_no_outcome_ends_with_its_turn_and_a_late_one_still_counts(machine):
    session = machine.session()
    silent, declined = session.shell("make"), session.shell("make install")
    background = session.shell("ls") | {"agent_id": "a1", "agent_type": "Explore"}
    for call in (silent, declined, background):
        session.denial(call)
    refusal = "The user doesn't want to proceed with this tool use."
    missed = session.call(
        "Edit", {"file_path": "a"}, tool_response="<tool_use_error>No match</tool_use_error>"
    )
    session.send("PostToolBatch", tool_calls=[declined | {"tool_response": refusal}, missed])
    session.send("stop")
    assert machine.statuses() == ["unknown", "cancelled", "running", "error"]
    assert machine.story()[2]["subagent"] == "Explore"
    session.send("SubagentStop", agent_id="a1")
    session.finish(silent)
    assert machine.statuses() == ["success", "cancelled", "unknown", "error"]
    session.denial(session.shell("sleep 9"))
    session.send("prompt", prompt="Stop that")
    assert machine.statuses()[-1] == "unknown"
    machine.assert_replays()


def test_an_outcome_with_no_decision_is_marked_as_told_afterwards(machine):
    session = machine.session()
    session.finish(session.shell("ls"))
    [row] = machine.rows()
    assert (row["status"], row["source"], row["imported"]) == ("success", "hook", True)


def test_an_mcp_call_is_under_its_server_and_tool(machine):
    (machine.home / ".copilot").mkdir()
    (machine.home / ".copilot/mcp-config.json").write_text('{"mcpServers": {"my-db": {}}}')
    for client, name, fields in [
        ("claude", "mcp__my-db__list-tables", {}),
        ("codex", "mcp__my-db__list-tables", {}),
        (
            "gemini",
            "mcp_my-db_list-tables",
            {"mcp_context": {"server_name": "my-db", "tool_name": "list-tables"}},
        ),
        ("cursor", "MCP:list-tables", {"mcp_server_name": "my-db"}),
        ("copilot", "my-db-list-tables", {}),
    ]:
        session = machine.session(client)
        session.denial(session.call(name, {}, **fields))
    assert [(row["server_name"], row["tool_name"], row["class"]) for row in machine.rows()] == [
        ("my-db", "list-tables", "read")
    ] * 5


@pytest.mark.anyio
@pytest.mark.parametrize("entry", ["deedlog", "my-gateway"])
@pytest.mark.parametrize("client", ["claude", "gemini"])
async def test_a_call_that_also_passes_the_gateway_is_one_row(machine, client, entry):
    machine.env["PATH"] = os.environ["PATH"]
    folder, server = machine.filesystem()
    machine.configure({"fs": server})
    session = machine.session(client)
    arguments = {
        "name": "fs:list_directory",
        "args": {"path": str(folder)},
        "intent": {"operation_type": "read"},
    }
    context = {"mcp_context": {"server_name": entry, "tool_name": "call_tool_read"}}
    call = session.call(f"mcp__{entry}__call_tool_read", arguments, **context)
    async with machine.mcp("--agent", "any") as gateway:
        assert session.denial(call) is None
        meta = {"claudecode/toolUseId": call["tool_use_id"]} if client == "claude" else None
        assert not (await gateway.call_tool("call_tool_read", arguments, meta=meta)).is_error
        session.finish(call)
    session.send("stop")
    [row] = machine.rows()
    assert (row["server_name"], row["status"], row["run_id"]) == ("fs", "success", session.id)
    assert (row["source"], row["client"]) == ("gateway", client)
    [run] = machine.json("runs", "list")["runs"]
    assert (run["calls"], run["changing_calls"]) == (1, 0)
    assert machine.json("replay")["unknown"] == []
    machine.run("erase", "--call", row["id"], "--reason", "test", "--yes")
    calls = [entry for entry in machine.entries() if entry["stream"].startswith("call/")]
    assert str(folder) not in json.dumps(calls)


def test_a_call_for_a_gateway_of_another_ledger_keeps_its_arguments_and_its_class(machine):
    session = machine.session()
    session.make(session.call("mcp__deedlog__call_tool_destructive", {"name": "fs:delete_file"}))
    [row] = machine.rows()
    assert (row["class"], row["status"]) == ("destructive", "success")
    assert machine.json("activity", "show", row["id"])["arguments"] == {"name": "fs:delete_file"}


def test_a_command_that_goes_on_in_the_background_is_no_success(machine):
    for client, response in [
        ("claude", {"backgroundTaskId": "b1"}),
        ("gemini", {"llmContent": "It is running."}),
    ]:
        session = machine.session(client)
        call = session.shell("cargo test", is_background=True)
        session.denial(call)
        session.send("after", **call, tool_response=response)
    assert machine.statuses() == ["unknown"] * 2


def test_odd_payloads_are_recorded(machine):
    session = machine.session()
    big = session.call("Write", {"file_path": "big.txt", "content": "line\n" * 1_000_000})
    session.make(big, "y" * 3_000_000)
    session.make(session.call("Teleport", ["no", "object"]))
    half = json.dumps(session.payload("PreToolUse", **session.shell("echo \ud83d"))).encode()
    assert machine.hook("claude", b"\xef\xbb\xbf" + half) is None
    assert session.send("SomethingNew") is None
    written, unknown, echoed = machine.story()
    shown = machine.json("activity", "show", written["id"])
    assert (written["status"], written["summary"]) == ("success", "big.txt")
    assert "[cut: the whole has 5000000 bytes" in shown["arguments"]["content"]
    assert "[cut: the whole has 3000000 bytes" in shown["response"]["stdout"]
    assert (unknown["tool_name"], unknown["class"]) == ("Teleport", "destructive")
    assert echoed["summary"] == "echo \ufffd"


def test_a_list_shows_the_command_or_the_path_and_finds_a_file(machine):
    session = machine.session()
    (machine.project / "src").mkdir()
    session.make(session.call("Edit", {"file_path": f"{machine.project}/src/a.rs"}))
    session.make(session.call("Read", {"file_path": "/etc/a.rs"}))
    session.make(session.shell("printf '\x1b[2J'"))
    listed = machine.run("activity", "list").stdout
    assert " src/a.rs" in listed and "printf '\\u001b[2J'" in listed
    for path, tools in [
        ("src", ["Edit"]),
        ("./src/a.rs", ["Edit"]),
        ("a.rs", ["Edit", "Read"]),
        ("b.rs", []),
    ]:
        assert [row["tool_name"] for row in machine.story("--file", path)] == tools


@pytest.mark.skipif(not os.environ.get("DEEDLOG_PUBLIC_DATA"), reason="it needs the public data")
@pytest.mark.parametrize("client", ["claude", "codex", "gemini", "copilot"])
def test_captured_payloads(machine, client):
    data = Path(os.environ["DEEDLOG_PUBLIC_DATA"]) / "agents"
    for line in (data / f"{client}.jsonl").read_text().splitlines():
        payload = json.loads(line) | {"transcript_path": str(data / f"{client}-transcript.jsonl")}
        assert machine.hook(client, payload) is None
    expected = ["success"] * 4 + ["error", "success"]
    assert machine.statuses() == expected
    assert [row["class"] for row in machine.story()] == ["read", "read", "write", "write", "read", "read"]
    if client != "copilot":
        counts = machine.json("import", "--client", client, data / f"{client}-transcript.jsonl")
        assert (counts["imported"], counts["duplicates"], counts["unknown_records"]) == (0, 6, 0)
    [run] = machine.json("runs", "list")["runs"]
    assert (run["turns"], run["first_prompt"], run["folder"]) == (
        1,
        "Do the scripted steps.",
        "/home/dev/project",
    )
