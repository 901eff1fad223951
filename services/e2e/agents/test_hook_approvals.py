"""A hook's call that needs a person."""

import pytest
from hooks import Machine


@pytest.fixture(autouse=True)
def holds(machine):
    machine.configure(approval={"require_for": ["destructive"]})


def held(machine):
    return [approval["id"] for approval in machine.json("approvals", "list")["approvals"]]


def is_asked(session, call):
    return session.send("before", **call)["hookSpecificOutput"]["permissionDecision"] == "ask"


@pytest.mark.parametrize("client", ["codex", "gemini", "cursor", "copilot"])
def test_it_is_denied_until_a_person_approves_and_then_runs_once(machine, client):
    session = machine.session(client)
    why = session.denial(session.shell("rm -r build", description="Clean up"))
    [approval] = held(machine)
    assert f"deedlog approvals approve {approval}" in why
    session.send("stop")
    machine.run("approvals", "approve", approval)
    assert session.denial(session.shell("rm -r src"))
    assert machine.session(client, folder=machine.home).denial(session.shell("rm -r build"))
    session.make(session.shell("rm -r build", description="Now that it is approved"))
    row = machine.story()[0]
    assert (row["id"], row["approved_by"]) == (approval, "owner")
    assert row["status"] == ("unknown" if client == "codex" else "success")
    assert session.denial(session.shell("rm -r build"))
    assert machine.statuses()[1:] == ["held"] * 3
    machine.assert_replays()


def test_claude_asks_its_user_and_it_is_approved_only_once_it_has_run(machine):
    session = machine.session()
    agreed, declined = session.shell("rm a"), session.shell("rm b")
    assert is_asked(session, agreed)
    assert [(row["status"], row["approved_by"]) for row in machine.story()] == [("held", None)]
    session.finish(agreed)
    assert is_asked(session, declined)
    session.send("stop")
    assert [(row["status"], row["approved_by"], row["code"]) for row in machine.story()] == [
        ("success", "user:claude-code", None),
        ("blocked", None, "not_approved"),
    ]
    assert held(machine) == []
    assert is_asked(session, session.shell("rm b"))
    machine.assert_replays()


def test_a_call_that_ran_against_a_reviewers_word_is_on_record_as_having_run(machine):
    session = machine.session()
    call = session.shell("rm a")
    assert is_asked(session, call)
    machine.run("approvals", "deny", *held(machine))
    session.finish(call)
    assert [(row["status"], row["imported"]) for row in machine.story()] == [
        ("blocked", False),
        ("success", True),
    ]


def test_the_config_that_the_hook_names_decides_from_the_next_call_on(machine):
    other = machine.root / "other.json"
    other.write_text('{"approval": {"require_for": ["claude:Read"], "ask_user": false}}')
    session = machine.session("claude", "--config", other)
    read = {"file_path": "a"}
    assert session.denial(session.call("Read", read))
    assert session.denial(session.shell("rm a")) is None
    other.write_text("{}")
    assert session.denial(session.call("Read", read)) is None
    machine.assert_replays()


def test_on_a_teams_ledger_both_configs_hold_and_a_key_keeps_to_its_scopes(machine, tmp_path):
    _, url = machine.serve()
    laptop = Machine(tmp_path / "laptop")
    laptop.configure(approval={"require_for": ["claude:Write"]}, hooks={"record_prompts": False})

    def session(name, role, *scopes):
        return laptop.session("claude", "--url", url, env={"DEEDLOG_KEY": machine.key(name, role, *scopes)})

    ana = session("ana", "agent")
    ana.send("prompt", prompt="Between us")
    ana.make(ana.shell("ls"))
    assert "approvals approve" in ana.denial(ana.shell("rm a"))
    assert "approvals approve" in ana.denial(ana.call("Write", {"file_path": "a"}))
    assert "no further than read" in session("bo", "agent", "--max-class", "read").denial(
        ana.shell("touch a")
    )
    assert "outside this key's servers" in session("cy", "agent", "--server", "fs").denial(ana.shell("ls"))
    assert "may not record" in session("di", "viewer").denial(ana.shell("ls"))
    assert [(row["agent"], row["status"]) for row in machine.story()] == [
        ("ana", "success"),
        ("ana", "held"),
        ("ana", "held"),
        ("bo", "blocked"),
        ("cy", "blocked"),
    ]
    assert machine.json("runs", "show", ana.id)["run"]["turns"] == 1
    assert "Between us" not in str(machine.entries())
    assert not (laptop.data / "ledger").exists()
    machine.assert_replays()
