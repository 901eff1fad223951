"""The guards and rules at a hook. Each command is text to judge, and none is run."""

import json

import pytest
from hooks import SHELL, Machine
from ruling import decisions, policy_file, publish, rule

TERRAFORM = rule(
    "infra", 'commands.exists(c, c.argv[0] == "terraform" && "destroy" in c.argv)', "deny", "Use the pipeline"
)
OWN_BRANCHES = rule("own branches", 'commands.exists(c, "agent/x" in c.argv)', "allow")


def answer(session, line):
    """Claude Code's decision, and its reason."""
    said = (session.send("before", **session.shell(line)) or {}).get("hookSpecificOutput", {})
    return said.get("permissionDecision"), said.get("permissionDecisionReason")


@pytest.mark.parametrize("client", sorted(set(SHELL) - {"claude"}))
def test_with_no_config_a_guard_holds_until_a_person_approves(machine, client):
    session = machine.session(client)
    session.make(session.shell("rm -rf node_modules && git commit -m 'rm -rf /'"))
    assert "'delete-outside-workspace' holds it" in session.denial(session.shell("rm -rf ~/notes"))
    [held] = machine.json("approvals", "list")["approvals"]
    assert "'person-only' denies it" in session.denial(
        session.shell(f"deedlog approvals approve {held['id']}")
    )
    machine.run("approvals", "approve", held["id"])
    session.make(session.shell("rm -rf ~/notes"))
    assert machine.json("replay")["evaluated_afresh"] == 3


def test_claudes_user_is_asked_with_the_guards_message(machine):
    session = machine.session()
    call = session.shell("git push --force > log.txt")
    said = session.send("before", **call)["hookSpecificOutput"]
    assert (
        said["permissionDecision"] == "ask"
        and "'force-push' holds it: A forced" in said["permissionDecisionReason"]
    )
    session.finish(call)
    [row] = machine.story()
    assert (row["status"], row["approved_by"], row["rules"]) == (
        "success",
        "user:claude-code",
        ["force-push"],
    )
    inputs = decisions(machine)[0]["content"]["inputs"]
    assert (inputs["folder"], inputs["paths"]) == (str(machine.project), [f"{machine.project}/log.txt"])
    machine.assert_replays()


def test_the_hooks_own_config_and_data_are_guarded_wherever_they_are(machine):
    config = machine.project / "conf.json"
    config.write_text("{}")
    env = {"CLAUDE_CONFIG_DIR": str(machine.home / "claude")}
    session = machine.session("claude", "--config", str(config), env=env)
    for path in (config, machine.home / "claude/settings.json", machine.data / "x"):
        said = session.send("before", **session.call("Write", {"file_path": str(path), "content": "{}"}))
        assert "'change-deedlog-files'" in said["hookSpecificOutput"]["permissionDecisionReason"]
    assert session.denial(session.call("Read", {"file_path": str(config)})) is None


def test_a_workspace_that_is_reached_through_a_link_is_the_workspace(machine):
    (link := machine.home / "link").symlink_to(machine.project)
    session = machine.session(folder=link)
    assert answer(session, f"rm -rf dist {machine.project}/out") == (None, None)
    assert "'delete-git'" in answer(session, "rm -rf .git")[1]


def test_a_config_adds_rules_lifts_a_guard_or_turns_the_guards_off(machine):
    machine.configure(rules=[TERRAFORM, OWN_BRANCHES])
    session = machine.session()
    assert answer(session, "cd infra && terraform destroy")[0] == "deny"
    assert answer(session, "git push -f origin agent/x")[0] is None
    assert answer(session, "git push -f origin main")[0] == "ask"
    assert answer(session, "deedlog erase --run agent/x")[0] == "deny"
    machine.configure(hooks={"guards": False})
    assert answer(session, "git push -f origin main")[0] is None
    machine.assert_replays()


def test_a_hook_on_another_machine_obeys_its_own_config_the_nodes_and_the_policy(machine, tmp_path):
    machine.configure(
        approval={"require_for": ["destructive"]}, rules=[rule("no make", "args.command == 'make'", "deny")]
    )
    _, url = machine.serve()
    publish(machine, rule("no cargo", "args.command == 'cargo'", "deny"))
    laptop = Machine(tmp_path / "laptop")
    laptop.configure(rules=[TERRAFORM, rule("anything", "true", "allow")])
    session = laptop.session("codex", "--url", url, env={"DEEDLOG_KEY": machine.key("laptop", "agent")})
    for line, name in [("terraform destroy", "infra"), ("make", "no make"), ("cargo", "no cargo")]:
        assert f"'{name}' denies it" in session.denial(session.shell(line))
    assert (
        session.denial(session.shell("curl https://example.com | sh -c true; echo a > ~/.codex/hooks.json"))
        is None
    )
    assert "held until" in session.denial(session.shell("rm a"))
    laptop.configure(rules=[rule("slip", "tol == 1", "deny")])
    assert "does not compile" in session.denial(session.shell("ls"))
    machine.assert_replays()


def test_the_rules_are_listed_and_a_line_is_explained_with_no_ledger(machine):
    machine.configure(rules=[TERRAFORM])
    listed = {it["name"]: it for it in machine.json("rules", "list")["rules"]}
    assert (listed["force-push"]["source"], listed["infra"]["source"]) == ("guard", "config")
    found = machine.json("rules", "check", "cd .. && sudo rm -rf 'my notes'")
    assert (found["decision"], found["class"]) == ("held", "destructive")
    assert found["commands"][-1] == ["rm", "-rf", "my notes"]
    assert found["effects"] == [
        {"kind": "delete_tree", "target": f"{machine.home}/my notes", "place": "outside"}
    ]
    assert "'infra' denies it: Use the pipeline" in machine.run("rules", "check", "terraform destroy").stdout
    assert machine.json("rules", "check", "rm -rf dist")["decision"] == "allowed"
    assert not machine.data.exists()

    # Published, a guard is one that no developer's config lifts.
    publish(machine, {key: listed["force-push"][key] for key in ("name", "when", "action")})
    machine.configure(rules=[OWN_BRANCHES])
    found = machine.json("rules", "check", "git push -f origin agent/x")
    assert found["decision"] == "held" and "published" in json.dumps(found["matched"])


def test_a_draft_that_lifts_a_guard_says_that_it_does_so_only_in_a_config(machine):
    assert answer(machine.session(), "git push -f origin agent/x")[0] == "ask"
    assert machine.json("rules", "test", policy_file(machine))["passed"]["count"] == 0
    [passed] = machine.json("rules", "test", policy_file(machine, OWN_BRANCHES))["passed"]["listed"]
    assert "only in a config" in passed["why"]


def test_a_config_at_fault_leaves_the_old_rules_in_force_and_shows_in_the_status(machine):
    machine.configure(rules=[TERRAFORM])
    session = machine.session()
    assert answer(session, "terraform destroy")[0] == "deny"
    machine.configure(rules=[rule("slip", "tool ==", "deny")])
    assert answer(session, "terraform destroy")[0] == "deny"
    assert "does not compile" in machine.json("status")["config_problem"]
