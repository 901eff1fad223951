"""An undo that is killed is finished by the next, which repeats nothing."""

import subprocess
import sys
from pathlib import Path

import pytest
from harness import eventually
from undoing import BY_CALLS, RUN, Run, contents, undo, undo_state

STALL = Path(__file__).parent / "stall.py"


def stalling(deedlog, files, **entry):
    args = ["-B", "-S", str(STALL), str(deedlog.root), "mcp-server-filesystem", str(files)]
    deedlog.configure({"fs": {"command": sys.executable, "args": args, **entry}})


def stall_an_undo(deedlog, when, *flags):
    (deedlog.root / "stall").write_text(when)
    process = deedlog.spawn("undo", "--run", RUN, "--apply", *flags, stdout=subprocess.DEVNULL)
    eventually((deedlog.root / "stalled").exists)
    (deedlog.root / "stalled").unlink()
    return process


@pytest.mark.parametrize("killed", ["the command", "the node"])
def test_an_undo_killed_before_and_after_each_call_is_finished(deedlog, files, tmp_path, killed):
    stalling(deedlog, files, tools=BY_CALLS)
    before = contents(files)
    agent = Run(deedlog)
    memory = Run(deedlog, run="earlier").remember("The launch is on Friday")
    # The file comes back to a state that it had, so its state alone does not tell how far an undo got.
    agent.write("plan.txt", "Monday")
    agent.write("plan.txt", "Friday")
    agent.move("notes.txt", "old")
    agent.correct(memory, "The launch is cancelled")
    agent.close()
    (tmp_path / "passed").unlink()
    (tmp_path / "none.json").write_text("{}")

    for when in ["before", "after"] * 3:
        if killed == "the node":
            node, _ = deedlog.serve()
            process = stall_an_undo(deedlog, when, "--config", tmp_path / "none.json")
            node.kill()
            assert process.wait() == 3
        else:
            process = stall_an_undo(deedlog, when)
            process.kill()
            process.wait()
    assert undo_state(deedlog) == "started"

    assert undo(deedlog, "--apply") == ["undone"] * 4
    assert (tmp_path / "passed").read_text().split() == ["move_file", "write_file", "write_file"]
    assert contents(files) == before and undo_state(deedlog) == "undone"
    revisions = deedlog.json("memory", "show", memory)["revisions"]
    assert [revision["operation"] for revision in revisions] == ["commit", "correct", "undo"]
    assert deedlog.json("replay")["ok"]


def test_with_no_read_to_tell_by_a_lost_call_is_not_made_again(deedlog, files, tmp_path):
    back = {"source": {"$from": "/arguments/destination"}, "destination": {"$from": "/arguments/source"}}
    stalling(deedlog, files, tools={"move_file": {"undo": {"tool": "move_file", "arguments": back}}})
    Run(deedlog).move("notes.txt", "old")
    first = stall_an_undo(deedlog, "after")
    assert "another undo" in deedlog.run("undo", "--run", RUN, "--apply", status=1).stderr
    first.kill()
    assert undo(deedlog, "--apply", status=1) == ["outcome_unknown"]
    assert (tmp_path / "passed").read_text().split() == ["move_file"] * 2


def test_a_call_whose_outcome_is_unknown_is_not_undone(deedlog, files, tmp_path):
    stalling(deedlog, files, tools=BY_CALLS)
    agent = Run(deedlog)
    (tmp_path / "stall").write_text("after")
    call = {"name": "fs:write_file", "args": {"path": "plan.txt", "content": "Monday"}}
    agent.begin(
        "tools/call", name="call_tool_destructive", arguments=call | {"intent_operation_type": "destructive"}
    )
    eventually((tmp_path / "stalled").exists)
    agent.process.kill()
    assert (
        undo(deedlog, "--apply", status=1) == ["outcome_unknown"]
        and (files / "plan.txt").read_text() == "Monday"
    )
    snapshots = [entry["content"] for entry in deedlog.entries() if entry["kind"] == "tool.snapshot"]
    assert [snapshot["response"]["content"][0]["text"] for snapshot in snapshots] == ["Friday"]
