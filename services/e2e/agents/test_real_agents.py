"""The real coding agents, set up by `init`, with a scripted model."""

import json

import pytest
from coding_agents import AGENTS
from scripted_model import Call
from workspace import GIT, picture, sh


def set_up(machine, name, **config):
    machine.configure(**config)
    agent = AGENTS[name](machine.home, machine.project)
    (machine.project / "plan.txt").write_text("Friday\n")
    machine.run("init", "--client", name, "--write")
    if name == "codex":
        agent.trust_hooks()
    machine.run("doctor")
    return agent


@pytest.mark.parametrize("name", AGENTS)
def test_from_init_to_revert(machine, name):
    agent = set_up(machine, name, approval={"require_for": ["destructive"], "ask_user": False})
    machine.run("memory", "add", "The shop closes on Sundays")
    model = agent.run(
        "Move the launch",
        [agent.shell("echo twin"), agent.shell("echo twin")],
        agent.read("plan.txt"),
        agent.edit("plan.txt", "Friday", "Monday"),
        agent.shell("cat missing.txt"),
        agent.shell("rm plan.txt", "Tidy up"),
        agent.mcp("deedlog", "commit_memory", canonical_text="The launch is on a Monday"),
    )
    assert (machine.project / "plan.txt").read_text() == "Monday\n"
    handed, *rows = machine.story("--run", "last")
    assert handed["tool_name"] == "context_pack"
    assert [(row["class"], row["status"]) for row in rows] == [
        *[("read", "success")] * 3,
        ("write", "success"),
        ("read", "error"),
        ("destructive", "held"),
        ("write", "success"),
    ]
    assert [row["server_name"] for row in rows] == [name] * 6 + ["deedlog"]
    assert all(memory["project"].startswith("shop-") for memory in machine.json("memory", "list")["memories"])
    if name != "gemini":
        assert "closes on Sundays" in json.dumps(model.requests)
        assert f"approvals approve {rows[5]['id']}" in json.dumps(model.results)

    machine.run("approvals", "approve", rows[5]["id"])
    agent.run("It is approved now", agent.shell("rm plan.txt", "Try again"), resume=True)
    assert not (machine.project / "plan.txt").exists()
    assert machine.json("activity", "show", rows[5]["id"])["status"] == "success"
    if name != "copilot":
        assert machine.json("import", "--client", name)["imported"] == 0
    [run] = machine.json("runs", "list")["runs"]
    assert (run["turns"], run["first_prompt"], run["calls"]) == (2, "Move the launch", 6)
    machine.assert_replays()

    machine.run("init", "--revert")
    recorded = len(machine.entries())
    agent.run("Go on alone", agent.shell("touch unseen"))
    assert (machine.project / "unseen").exists()
    assert len(machine.entries()) == recorded


@pytest.mark.parametrize("name", AGENTS)
def test_with_no_ledger_no_call_runs_and_the_conversation_goes_on(machine, name):
    agent = set_up(machine, name)
    machine.run("stop")
    (machine.data / "ledger/CURRENT").write_text("broken")
    agent.run("Make a file", agent.shell("touch made"))
    assert not (machine.project / "made").exists()


@pytest.mark.parametrize("name", AGENTS)
def test_what_its_commands_and_edits_did_is_undone(machine, name):
    agent = set_up(machine, name)
    sh(
        machine,
        f"mkdir docs; seq 9 | tee docs/a list tool old; {GIT} init -q; git add .; {GIT} commit -qm first",
    )
    sh(machine, "echo uncommitted >> list; echo A=1 > .env; echo .env > .gitignore")
    before = picture(machine.project)
    commands = [
        "git checkout .",
        "rm -r docs .env",
        "sed -i s/3/three/ list",
        "mv old new",
        "chmod +x tool && false",
    ]
    agent.run(
        "Tidy up",
        *map(agent.shell, commands),
        agent.read("plan.txt"),
        agent.edit("plan.txt", "Friday", "Monday"),
    )
    after = picture(machine.project)
    changed = {name for name, _ in before.items() ^ after.items()}
    assert changed == {".env", "docs", "docs/a", "list", "new", "old", "plan.txt", "tool"}
    assert "-uncommitted" in machine.run("diff", "--turn", 1).stdout
    assert len(machine.rows("--file", "list")) == 2
    machine.run("undo", "--apply")
    assert picture(machine.project) == before
    machine.run("undo", "--redo", "--apply")
    assert picture(machine.project) == after


def test_claudes_subagents_and_a_question_that_nobody_answers(machine):
    agent = set_up(machine, "claude", approval={"require_for": ["destructive"]})
    task = {"description": "Look", "prompt": "Look around", "subagent_type": "general-purpose"}
    calls = [Call("Agent", task | {"run_in_background": False}), agent.shell("rm plan.txt")]
    agent.run("Delegate", *calls, others={"Look around": [[agent.shell("ls")]]})
    assert (machine.project / "plan.txt").exists()
    expected = [("Agent", None, "success"), ("Bash", "general-purpose", "success"), ("Bash", None, "blocked")]
    assert [(row["tool_name"], row.get("subagent"), row["status"]) for row in machine.story()] == expected
    assert machine.json("import", "--client", "claude")["imported"] == 0
    assert [run["turns"] for run in machine.json("runs", "list")["runs"]] == [1]


def test_copilots_subagents_belong_to_the_run(machine):
    agent = set_up(machine, "copilot")
    task = {"description": "Look", "name": "helper", "prompt": "Look around", "agent_type": "general-purpose"}
    agent.run("Delegate", Call("task", task), others={"Look around": [[agent.shell("ls")]]})
    assert [(row.get("subagent"), row["status"]) for row in machine.story("--run", "last")] == [
        (None, "success"),
        ("general-purpose", "success"),
    ]
    assert [run["turns"] for run in machine.json("runs", "list")["runs"]] == [1]


def test_a_patch_of_codex_that_fails_ends_as_its_transcript_says(machine):
    agent = set_up(machine, "codex")
    agent.run("Patch it", agent.edit("plan.txt", "not there", "new"))
    [row] = machine.rows()
    assert row["status"] == "error" and "verification failed" in row["message"]
