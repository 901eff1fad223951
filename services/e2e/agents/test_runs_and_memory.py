"""A conversation as a run, and the memories of its project."""

import json
import re

import pytest
from hooks import EVENTS, TOKEN


def converse(machine, **options):
    session = machine.session(**options)
    session.send("start")
    session.send("prompt", prompt=f"Fix the build\nwith {TOKEN}")
    session.make(session.shell("cargo build"))
    session.send("SessionEnd")
    session.send("start", source="resume")
    session.send("prompt", prompt="Now the docs")
    session.make(session.call("Edit", {"file_path": f"{session.folder}/README.md"}))
    return session


def test_a_resumed_run_reads_as_one_story(machine):
    session = converse(machine)
    [run] = machine.json("runs", "list")["runs"]
    assert (run["id"], run["client"], run["folder"]) == (session.id, "claude", str(machine.project))
    assert (run["turns"], run["calls"], run["first_prompt"]) == (2, 2, "Fix the build\nwith [masked]")
    assert "Fix the build" in machine.run("runs", "list").stdout
    story = machine.run("runs", "show", "last").stdout
    assert re.search(
        r"Turn 1.*> Fix the build.*Bash.*cargo build.*Turn 2.*> Now the docs.*Edit.*README", story, re.S
    )
    page = machine.json("runs", "show", session.id, "--limit", 1)
    assert ([turn["number"] for turn in page["turns"]], page["timeline"][0]["turn"]) == ([2], 2)


def test_a_run_is_named_by_a_prefix_or_as_the_last_in_this_folder(machine):
    converse(machine, id="abc-1")
    converse(machine, id="abc-12")
    converse(machine, id="other", folder=machine.home / "blog")
    machine.session().send("start")
    (machine.project / "src").mkdir()

    def meant(name, **options):
        return machine.json("runs", "show", name, **options)["run"]["id"]

    assert [meant("abc-1"), meant("ot"), meant("last", cwd=machine.project / "src")] == [
        "abc-1",
        "other",
        "abc-12",
    ]
    assert "abc-1 or abc-12" in machine.run("runs", "show", "abc", status=2).stderr
    assert (
        "no run was made in this folder"
        in machine.run("undo", "--run", "last", status=1, cwd=machine.home).stderr
    )
    assert {row["run_id"] for row in machine.rows("--run", "last")} == {"abc-12"}
    assert machine.json("undo", "--run", "ot")["run_id"] == "other"


def test_prompts_and_folders_are_content(machine):
    converse(machine, id="secret-plans")
    _, url = machine.serve()
    viewer = {"DEEDLOG_KEY": machine.key("viewer", "viewer")}
    assert "build" not in json.dumps(machine.json("runs", "show", "secret", "--url", url, env=viewer))
    hold = machine.json("holds", "add", "--run", "secret", "--reason", "audit")
    prompt = next(entry for entry in machine.entries() if entry["kind"] == "run.prompted")
    machine.run("erase", "--seq", prompt["seq"], "--reason", "asked", "--yes", status=1)
    machine.run("holds", "release", hold["id"], "--reason", "done")
    machine.run("erase", "--run", "last", "--reason", "asked", "--yes")
    assert not re.search("Fix the|the docs|shop", json.dumps(machine.entries()))
    assert machine.json("runs", "show", "secret-plans")["run"]["turns"] == 2


@pytest.mark.parametrize("client", EVENTS)
def test_a_run_starts_with_its_projects_memories_and_the_trace_knows(machine, client):
    blog = machine.home / "blog"
    blog.mkdir()
    assert not machine.session(client).send("start")
    assert machine.rows() == []
    memory = machine.json("memory", "add", "This project uses pnpm")["memory"]
    machine.run("memory", "add", "Posts are in Markdown", cwd=blog)
    machine.run("memory", "add", "Answers are short", "--all-projects")
    session = machine.session(client, folder=machine.project / "src")
    handed = json.dumps(session.send("start"))
    assert ("pnpm" in handed, "short" in handed, "Markdown" in handed) == (True, True, False)
    assert [run["run_id"] for run in machine.json("trace", "--memory", memory["id"])["runs"]] == [session.id]
    at_home = json.dumps(machine.session(client, folder=machine.home).send("start"))
    assert ("pnpm" in at_home, "short" in at_home) == (False, True)


@pytest.mark.anyio
async def test_what_an_agent_commits_belongs_to_its_project_unless_it_says_otherwise(machine, monkeypatch):
    monkeypatch.chdir(machine.project)
    async with machine.mcp("--agent", "codex") as agent:
        assert "commit_memory" in agent.instructions
        await agent.call_tool("commit_memory", {"canonical_text": "This project uses pnpm"})
        await agent.call_tool("commit_memory", {"canonical_text": "Ana prefers pnpm", "all_projects": True})
    (machine.home / "blog").mkdir()
    monkeypatch.chdir(machine.home / "blog")
    async with machine.mcp("--agent", "codex") as agent:
        pack = (await agent.call_tool("context_pack", {"query": "pnpm"})).structured_content
    assert [memory["canonical_text"] for memory in pack["relevant_memories"]] == ["Ana prefers pnpm"]
    assert "This project uses pnpm" in json.dumps(machine.session().send("start"))
