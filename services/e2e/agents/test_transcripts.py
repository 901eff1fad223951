"""`import --client`."""

import json
import os
from pathlib import Path

import pytest
from hooks import TOKEN


def claude(session, day, command, folder="/srv/app", result="ok"):
    def record(kind, second, content):
        time = f"2026-03-{day:02}T09:00:{second:02}Z"
        common = {"sessionId": session, "cwd": folder, "timestamp": time, "uuid": f"{session}-{time}"}
        return common | {"type": kind, "message": {"content": content}}

    call = {"type": "tool_use", "id": f"toolu_{day}", "name": "Bash", "input": {"command": command}}
    answer = {"type": "tool_result", "tool_use_id": call["id"], "content": result}
    return [
        record("user", 0, f"Please {command}"),
        record("assistant", 1, [call]),
        record("user", 3, [answer]),
    ]


def save(path, records, tail=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records) + tail)
    return path


def test_the_past_keeps_its_times_and_its_secrets_are_masked(machine):
    live = machine.session()
    live.make(live.shell("ls"))
    save(
        machine.home / ".claude/projects/a/late.jsonl",
        claude("late", 9, "rm a") + [{"type": "novelty"}],
        '{"type":"us',
    )
    save(machine.home / ".claude/projects/b/early.jsonl", claude("early", 2, "env", result=f"KEY={TOKEN}"))
    counts = machine.json("import", "--client", "claude")
    assert [counts[key] for key in ("files", "imported", "unknown_records", "unreadable_lines")] == [
        2,
        2,
        1,
        1,
    ]
    early, late, _ = machine.story()
    assert (early["timestamp"], early["duration_ms"], early["has_secret"]) == (
        "2026-03-02T09:00:01.000000Z",
        2000,
        True,
    )
    assert (late["imported"], late["source"], late["class"], late["summary"]) == (
        True,
        "transcript",
        "destructive",
        "rm a",
    )
    assert [run["id"] for run in machine.json("runs", "list")["runs"]] == [live.id, "late", "early"]
    entries = machine.entries()
    assert TOKEN not in json.dumps(entries)
    assert machine.json("import", "--client", "claude")["duplicates"] == 2
    assert machine.entries() == entries


def test_a_call_that_was_unfinished_gets_its_outcome_from_a_later_import(machine):
    records = claude("s", 1, "make")
    path = save(machine.root / "s.jsonl", records[:2])
    machine.run("import", "--client", "claude", path)
    assert machine.statuses() == ["unknown"]
    machine.run("import", "--client", "claude", save(path, records + claude("s", 2, "make")))
    assert machine.statuses() == ["success", "success"]
    assert machine.json("replay")["orphans"] == []


def test_what_was_erased_or_left_out_is_not_brought_in(machine):
    machine.configure(hooks={"exclude": ["/srv/private"]})
    save(machine.root / "past/a.jsonl", claude("a", 1, "cat diary"))
    save(machine.root / "past/b.jsonl", claude("b", 1, "cat diary", "/srv/private/x"))
    assert machine.json("import", "--client", "claude", machine.root / "past")["left_out"] == 1
    machine.run("erase", "--run", "a", "--reason", "asked", "--yes")
    machine.run("import", "--client", "claude", machine.root / "past")
    assert "diary" not in json.dumps(machine.entries())


def test_a_prompt_that_a_hook_kept_back_is_not_brought_in_as_another_turn(machine):
    machine.configure(hooks={"record_prompts": False})
    session = machine.session("gemini")
    session.send("prompt", prompt="Between us")
    said = {"id": "m", "type": "user", "content": "Between us"}
    said["timestamp"] = machine.json("runs", "show", session.id)["turns"][0]["started_at"]
    machine.configure()
    machine.run(
        "import", "--client", "gemini", save(machine.root / "g.jsonl", [{"sessionId": session.id}, said])
    )
    assert [(run["turns"], run["first_prompt"]) for run in machine.json("runs", "list")["runs"]] == [
        (1, None)
    ]


def test_older_forms_of_codex_and_gemini(machine):
    def codex(kind, **payload):
        return {"timestamp": "2026-01-05T10:00:00Z", "type": kind, "payload": payload}

    command = json.dumps({"command": ["bash", "-lc", "make"]})
    output = json.dumps({"output": "no rule", "metadata": {"exit_code": 2}})
    records = [
        codex("session_meta", id="c1", cwd="/srv/app"),
        codex("event_msg", type="user_message", message="Build it"),
        codex("response_item", type="function_call", name="shell", call_id="1", arguments=command),
        codex("response_item", type="function_call_output", call_id="1", output=output),
    ]
    save(machine.home / ".codex/sessions/2026/01/05/rollout.jsonl", records)
    call = {"id": "1", "name": "read_file", "args": {"absolute_path": "/srv/a"}, "status": "cancelled"}
    messages = [
        {"id": "m1", "timestamp": "2026-01-06T10:00:00Z", "type": "user", "content": "Read it"},
        {"id": "m2", "timestamp": "2026-01-06T10:00:01Z", "type": "gemini", "toolCalls": [call]},
    ]
    chat = save(machine.home / ".gemini/tmp/app/chats/session.json", [])
    chat.write_text(json.dumps({"sessionId": "g1", "messages": messages}, indent=2))
    for client in ("codex", "gemini"):
        machine.run("import", "--client", client)
    assert [(row["summary"], row["status"]) for row in machine.story()] == [
        ("make", "error"),
        ("/srv/a", "cancelled"),
    ]
    assert [run["first_prompt"] for run in machine.json("runs", "list")["runs"]] == ["Read it", "Build it"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_transcript_as_people_save_it(machine, encoding):
    path = save(machine.root / "é.jsonl", claude("s", 1, "ls"))
    path.write_bytes(path.read_text().replace("\n", "\r\n\r\n").encode(encoding))
    counts = machine.json("import", "--client", "claude", path)
    assert (counts["imported"], counts["unreadable_lines"]) == (1, 0)


def test_a_wrong_file_or_client_is_said_to_be_so(machine):
    path = save(machine.root / "s.jsonl", claude("s", 1, "ls"))
    assert "no transcript of Codex" in machine.run("import", "--client", "codex", path, status=1).stderr
    assert "missing" in machine.run("import", "--client", "codex", "missing", status=3).stderr
    assert "no transcripts" in machine.run("import", "--client", "codex").stdout


@pytest.mark.skipif(not os.environ.get("DEEDLOG_PUBLIC_DATA"), reason="it needs the public data")
@pytest.mark.parametrize("client", ["claude", "codex", "gemini"])
def test_captured_transcripts(machine, client):
    machine.run(
        "import",
        "--client",
        client,
        Path(os.environ["DEEDLOG_PUBLIC_DATA"]) / f"agents/{client}-transcript.jsonl",
    )
    rows = machine.story()
    assert [row["status"] for row in rows] == ["success"] * 4 + ["error", "success"]
    assert (rows[0]["summary"], rows[5]["server_name"], rows[5]["tool_name"]) == (
        "echo hello && ls",
        "fs",
        "list_directory",
    )
