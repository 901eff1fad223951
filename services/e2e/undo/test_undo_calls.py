"""A run's changes are taken back by compensating calls, and nobody else's."""

import json
import os
import pty
import subprocess

import pytest
from canary import CANARY, UNCOMPRESSED, erase, holders
from undoing import BY_CALLS, RUN, Run, compensations, contents, undo, undo_state, verdicts

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def test_two_writes_a_move_and_a_correction_are_all_taken_back(deedlog, files):
    (files / "plan.txt").write_bytes("\ufeffFriday\r\nthé 🍵 [masked] $&\r\n".encode())
    before = contents(files)
    earlier = Run(deedlog, run="earlier")
    memory = earlier.remember("The launch is on Friday")
    agent = Run(deedlog)
    calls = [
        agent.write("plan.txt", "Monday"),
        agent.write("plan.txt", "Never"),
        agent.move("notes.txt", "old"),
    ]
    agent.correct(memory, "The launch is cancelled")
    agent.declare("read", "fs:read_text_file", {"path": "plan.txt"})
    agent.declare("read", "fs:write_file", {"path": "plan.txt", "content": "refused"})

    damaged = contents(files)
    size = deedlog.json("status")["size"]
    steps = deedlog.json("undo", "--run", RUN)["steps"]
    assert [step["tool_name"] for step in steps] == [
        "correct_memory",
        "move_file",
        "write_file",
        "write_file",
    ]
    assert all(step["undoable"] for step in steps)
    assert steps[2]["calls"] == [
        {"tool_name": "write_file", "arguments": {"path": "plan.txt", "content": "Monday"}}
    ]
    assert undo(deedlog, "--record-only") == ["ready"] * 4 and contents(files) == damaged
    assert [entry["kind"] for entry in deedlog.entries()[size:]] == ["undo.checked"]
    assert undo_state(deedlog) == "none"

    assert undo(deedlog, "--apply") == ["undone"] * 4
    assert contents(files) == before and earlier.recall("launch") == ["The launch is on Friday"]
    assert [row["undoes"] for row in compensations(deedlog)] == calls[::-1]
    assert undo_state(deedlog) == "undone"

    (files / "plan.txt").write_text("Never")
    again = deedlog.json("undo", "--run", RUN, "--apply")
    assert verdicts(again) == ["undone"] * 4 and not any(step["undoable"] for step in again["steps"])
    assert (files / "plan.txt").read_text() == "Never" and len(compensations(deedlog)) == 3

    deedlog.run("stop")
    replayed = deedlog.json("replay")
    assert replayed["ok"] and not replayed["changed"] and not replayed["unknown"]
    assert {view["name"]: view["served"] for view in replayed["projections"]}["runs"] == "same"


def test_what_a_person_edited_in_between_is_left_alone_and_reported(deedlog, files):
    (files / "moved.txt").write_text("moved")
    agent = Run(deedlog)
    agent.write("plan.txt", "Monday")
    agent.write("plan.txt", "Never")
    agent.move("moved.txt", "there.txt")
    agent.write("notes.txt", "wrong")
    # It is what the first write left, but the person put it there.
    (files / "plan.txt").write_text("Monday")
    (files / "there.txt").write_text("a person's")

    assert undo(deedlog, "--record-only") == ["ready"] * 4
    assert undo(deedlog) == ["ready"] + ["changed_since"] * 3
    assert undo(deedlog, "--apply", status=1) == ["undone"] + ["changed_since"] * 3
    assert contents(files) == {"plan.txt": b"Monday", "there.txt": b"a person's", "notes.txt": b"notes"}
    assert undo(deedlog, "--record-only")[1:] == ["changed_since"] * 3 and undo_state(deedlog) == "partial"

    (files / "plan.txt").write_text("Never")
    assert undo(deedlog, "--apply", status=1) == ["undone", "changed_since", "undone", "undone"]
    assert (files / "plan.txt").read_text() == "Friday"


def test_a_secret_is_written_back_and_noticed_but_never_recorded(deedlog, files):
    (files / "keys.env").write_text(f"GITHUB={TOKEN}\n")
    agent = Run(deedlog)
    agent.write("keys.env", "emptied")
    agent.write("plan.txt", f"leaked {TOKEN}")
    agent.write("notes.txt", f"leaked {TOKEN}")
    (files / "notes.txt").write_text(f"leaked {TOKEN[:-1]}9")

    assert undo(deedlog, "--apply", status=1) == ["changed_since", "undone", "undone"]
    assert (files / "keys.env").read_text() == f"GITHUB={TOKEN}\n"
    assert (files / "plan.txt").read_text() == "Friday"
    assert TOKEN[:-1] not in json.dumps(deedlog.entries())


def test_a_snapshot_that_cannot_be_used_stops_no_call(deedlog, files):
    (files / "latin1.txt").write_bytes("café".encode("latin-1"))
    (files / "huge.txt").write_text("x" * 9_000_000)
    (files / "empty.txt").touch()
    agent = Run(deedlog)
    for name in ["new.txt", "latin1.txt", "huge.txt", "empty.txt"]:
        agent.write(name, "written")
    agent.write("new.txt", "again")
    agent.change("fs:create_directory", path="folder")
    assert agent.declare("destructive", "fs:move_file", {"source": "no", "destination": "such"})["isError"]

    plan = deedlog.json("undo", "--run", RUN, "--apply", status=1)
    assert verdicts(plan) == [
        "skipped",
        "no_inverse",
        "undone",
        "undone",
        "no_snapshot",
        "not_text",
        "no_snapshot",
    ]
    assert "16 MiB" in plan["steps"][4]["message"] and "ENOENT" in plan["steps"][6]["message"]
    after = contents(files)
    assert [after[name] for name in ["new.txt", "latin1.txt", "huge.txt"]] == [b"written"] * 3
    assert after["empty.txt"] == b""


def test_edits_are_followed_through_moves_and_other_spellings(deedlog, files):
    (files / "docs").mkdir()
    (files / "docs/a.txt").write_bytes(b"one\r\ntwo\r\n")
    before = contents(files)
    agent = Run(deedlog)
    agent.change("fs:edit_file", path="docs/a.txt", edits=[{"oldText": "two", "newText": "2"}])
    agent.move("docs", "attic")
    agent.write("./plan.txt", "Monday")
    agent.write(str(files / "plan.txt"), "Tuesday")
    agent.move("plan.txt", "b.txt")
    agent.write("b.txt", "Never")
    agent.move("notes.txt", "plan.txt")
    assert undo(deedlog) == ["ready"] * 7
    assert undo(deedlog, "--apply") == ["undone"] * 7 and contents(files) == before


def test_writes_that_race_are_undone_in_the_order_that_they_landed(deedlog, files):
    agent = Run(deedlog)
    intent = {"operation_type": "destructive"}
    calls = [{"name": "fs:write_file", "args": {"path": "plan.txt", "content": f"v{n}"}} for n in range(8)]
    begun = [
        agent.begin("tools/call", name="call_tool_destructive", arguments=call | {"intent": intent})
        for call in calls
    ]
    for request in begun:
        agent.receive(id=request)
    undos = [deedlog.spawn("undo", "--run", RUN, "--apply", stdout=subprocess.DEVNULL) for _ in range(2)]
    assert 0 in [process.wait() for process in undos]
    assert (files / "plan.txt").read_text() == "Friday" and len(compensations(deedlog)) == 8


def test_one_call_or_the_steps_since_a_time_can_be_undone(deedlog, files):
    agent = Run(deedlog)
    first = agent.write("plan.txt", "Monday")
    _ = agent.write("plan.txt", "Never")
    _ = agent.write("notes.txt", "")
    assert verdicts(deedlog.json("undo", "--call", first, "--apply", status=1)) == ["changed_since"]
    assert undo(deedlog, "--apply", "--since", deedlog.rows()[1]["timestamp"]) == ["undone"] * 2
    assert (files / "plan.txt").read_text() == "Monday" and undo_state(deedlog) == "partial"
    assert verdicts(deedlog.json("undo", "--call", first, "--apply")) == ["undone"]
    assert (files / "plan.txt").read_text() == "Friday" and undo_state(deedlog) == "undone"
    assert "is not undone" in deedlog.run("undo", "--call", deedlog.rows()[0]["id"], status=1).stderr


def test_erasure_reaches_snapshots_and_the_calls_that_restored_them(deedlog, files):
    deedlog.configure(json.loads(deedlog.config.read_text())["mcpServers"], **UNCOMPRESSED)
    (files / "plan.txt").write_text(CANARY)
    (files / "notes.txt").write_text("yakcanary")
    agent = Run(deedlog)
    restored = agent.write("plan.txt", "Monday")
    _ = agent.write("notes.txt", "")
    deedlog.run("undo", "--call", restored, "--apply")
    assert holders(deedlog.data) and holders(deedlog.data, "yakcanary")
    erase(deedlog, "--call", restored)
    assert not holders(deedlog.data)
    erase(deedlog, "--run", RUN)
    assert not holders(deedlog.data, "yakcanary")
    assert (
        undo(deedlog, "--apply", status=1) == ["erased", "undone"] and (files / "notes.txt").read_text() == ""
    )


def test_an_undo_goes_only_to_the_server_that_was_called(deedlog, files, tmp_path):
    editors = deedlog.config.rename(tmp_path / "editor.json")
    other = tmp_path / "other"
    other.mkdir()
    (other / "plan.txt").write_text("Monday")
    deedlog.configure({"fs": {"command": "mcp-server-filesystem", "args": [str(other)]}})
    Run(deedlog, "--config", editors).write("plan.txt", "Monday")
    assert undo(deedlog, "--apply", status=1) == ["other_server"]
    assert undo(deedlog, "--apply", "--config", editors) == ["undone"]
    assert (files / "plan.txt").read_text() == "Friday" and (other / "plan.txt").read_text() == "Monday"


def test_a_compensating_call_waits_for_its_approval(deedlog, files):
    agent = Run(deedlog)
    agent.write("plan.txt", "Monday")
    agent.write("plan.txt", "Never")
    agent.write("notes.txt", "")
    servers = json.loads(deedlog.config.read_text())["mcpServers"]
    deedlog.configure(servers, approval={"require_for": ["destructive"]})
    url = deedlog.serve()[1]
    reviewer = {"DEEDLOG_KEY": deedlog.key("ana", "reviewer")}
    for expected in [["held", "held", "waiting"], ["undone", "undone", "held"]]:
        damaged = contents(files)
        plan = deedlog.json("undo", "--run", RUN, "--apply", status=1)
        assert verdicts(plan) == expected and (contents(files) == damaged) == (expected[0] == "held")
        for step in plan["steps"]:
            if step["approval_id"]:
                deedlog.run("approvals", "approve", step["approval_id"], "--url", url, env=reviewer)
    assert undo(deedlog, "--apply") == ["undone"] * 3
    assert contents(files) == {"plan.txt": b"Friday", "notes.txt": b"notes"}
    assert [row["approved_by"] for row in compensations(deedlog)] == ["ana"] * 3


def test_an_edit_made_while_a_person_is_asked_is_left_alone(deedlog, files):
    (files / "third.txt").write_text("third")
    agent = Run(deedlog)
    for name in ["third.txt", "plan.txt", "notes.txt"]:
        agent.write(name, "wrong")
    servers = json.loads(deedlog.config.read_text())["mcpServers"]
    deedlog.configure(servers, approval={"require_for": ["destructive"]})
    person, terminal = pty.openpty()
    command = ["undo", "--run", RUN, "--apply", "-o", "json"]
    process = deedlog.spawn(*command, stdin=terminal, stderr=terminal, stdout=subprocess.PIPE)
    os.close(terminal)
    for answer in [b"y\n", b"y\n", b"n\n"]:
        shown = b""
        while b"[y/N]" not in shown:
            shown += os.read(person, 4096)
        (files / "notes.txt").write_text("a person's")
        os.write(person, answer)
    assert verdicts(json.loads(process.stdout.read())) == ["changed_since", "undone", "failed"]
    assert contents(files) == {"notes.txt": b"a person's", "plan.txt": b"Friday", "third.txt": b"wrong"}


def test_an_undo_shows_an_agent_nothing_that_it_may_not_read(deedlog, files):
    server = json.loads(deedlog.config.read_text())["mcpServers"]["fs"]
    deedlog.configure(
        {"fs": server | {"tools": BY_CALLS | {"read_text_file": {"agents": {"invokable": False}}}}}
    )
    agent = Run(deedlog)
    agent.write("plan.txt", "Monday")
    plans = [agent.answer("plan_undo"), agent.answer("apply_undo")]
    assert verdicts(plans[1]) == ["not_permitted"] and "Friday" not in json.dumps(plans)
    assert undo(deedlog, "--apply") == ["undone"] and (files / "plan.txt").read_text() == "Friday"


@pytest.mark.parametrize(
    "flags, status, said",
    [
        (["--run", "nothing"], 1, "there is no run nothing"),
        (["--call", "nothing"], 1, "no activity has the id"),
        (["--run", "a b"], 2, "run_id must be"),
        (["--run", RUN, "--since", "soon"], 2, "since must be"),
        (["--turn", "1", "--call", "c"], 2, "cannot be used with"),
    ],
)
def test_a_bad_request_is_named(deedlog, flags, status, said):
    assert said in deedlog.run("undo", *flags, "--apply", status=status).stderr
