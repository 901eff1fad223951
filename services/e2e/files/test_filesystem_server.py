"""The filesystem server's calls are undone from the same store."""

import json
import os

import pytest
from undoing import RUN, Run, compensations, undo, verdicts
from workspace import picture


@pytest.fixture
def folder(deedlog):
    folder, server = deedlog.filesystem()
    (folder / "plan.txt").write_text("Friday")
    deedlog.configure({"fs": server | {"recipes": "filesystem"}})
    return folder


def test_large_binary_and_new_files_and_moved_folders_come_back_with_memory(deedlog, folder):
    (folder / "docs").mkdir()
    (folder / "docs/latin1.txt").write_bytes("café".encode("latin-1"))
    (folder / "huge.bin").write_bytes(os.urandom(9_000_000))
    before = picture(folder)
    agent = Run(deedlog)
    for name in ["new.txt", "docs/latin1.txt", str(folder / "huge.bin")]:
        agent.write(name, "written")
    agent.change("fs:edit_file", path="plan.txt", edits=[{"oldText": "Friday", "newText": "Never"}])
    agent.change("fs:create_directory", path="attic")
    agent.move("docs", "attic/docs")
    agent.remember("The plan is off")
    after = picture(folder)
    assert "+Never" in deedlog.run("diff", "--run", RUN, "--file", folder / "plan.txt").stdout

    assert verdicts(agent.answer("plan_undo")) == ["ready"] * 7
    applied = agent.answer("apply_undo")
    assert verdicts(applied) == ["undone"] * 7 and all(step["undoable"] for step in applied["steps"])
    for _ in range(2):
        assert picture(folder) == before and not agent.recall("plan")
        assert undo(deedlog, "--redo", "--apply") == ["redone"] * 7
        assert picture(folder) == after and agent.recall("plan") == ["The plan is off"]
        assert undo(deedlog, "--apply") == ["undone"] * 7
    assert deedlog.json("replay")["ok"]


def test_writes_that_race_are_all_taken_back(deedlog, folder):
    agent = Run(deedlog)
    calls = [{"name": "fs:write_file", "args": {"path": "plan.txt", "content": f"v{n}"}} for n in range(8)]
    intent = {"intent": {"operation_type": "destructive"}}
    for request in [
        agent.begin("tools/call", name="call_tool_destructive", arguments=it | intent) for it in calls
    ]:
        agent.receive(id=request)
    undo(deedlog, "--apply")
    assert (folder / "plan.txt").read_text() == "Friday"


def test_an_agent_gets_round_neither_the_servers_folders_nor_an_approval(deedlog, folder):
    (deedlog.root / "private").write_text("private")
    (folder / "link").symlink_to(deedlog.root / "private")
    agent = Run(deedlog)
    for path in ["../private", "link"]:
        assert agent.declare("destructive", "fs:write_file", {"path": path, "content": ""})["isError"]
    assert not (deedlog.data / "files").exists()
    agent.write("plan.txt", "Never")
    config = json.loads(deedlog.config.read_text())
    deedlog.config.write_text(json.dumps(config | {"approval": {"require_for": ["fs:write_file"]}}))
    assert verdicts(Run(deedlog).answer("apply_undo"))[0] == "not_permitted"
    assert (folder / "plan.txt").read_text() == "Never" and undo(deedlog, "--apply")[0] == "undone"


def test_a_server_in_a_container_is_undone_by_its_own_calls(deedlog, folder):
    docker = deedlog.root / "docker"
    docker.write_text('#!/bin/sh\nexec mcp-server-filesystem "$@"\n')
    docker.chmod(0o755)
    deedlog.configure({"fs": {"command": str(docker), "args": [str(folder)], "recipes": "filesystem"}})
    Run(deedlog).write("plan.txt", "Never")
    assert undo(deedlog, "--apply") == ["undone"] and (folder / "plan.txt").read_text() == "Friday"
    assert len(compensations(deedlog)) == 1 and not (deedlog.data / "files").exists()
    assert undo(deedlog, "--redo", "--apply", status=1) == ["no_inverse"]
