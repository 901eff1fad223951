"""An undo that names its plan does that, or nothing."""

from hooks import TOKEN
from mcp_peers import Stdio
from rest import Rest
from story import files_of, run, two_turns
from undoing import BY_CALLS, RUN, Run, contents, undo


def test_the_command_line_refuses_a_plan_that_a_call_or_a_person_has_overtaken(machine):
    agent = two_turns(machine)
    for change in (
        lambda: run(agent, "touch new"),
        lambda: (machine.project / "plan.txt").write_text("mine"),
    ):
        shown = machine.json("undo", "--force")["digest"]
        assert f"--plan {shown}" in machine.run("undo", "--force").stderr
        change()
        done = files_of(machine)
        assert "has changed" in machine.run("undo", "--force", "--apply", "--plan", shown, status=1).stderr
        assert files_of(machine) == done
    shown = machine.json("undo", "--force")["digest"]
    run(agent, "cat plan.txt")
    machine.run("undo", "--force", "--apply", "--plan", shown)
    assert sorted(files_of(machine)) == ["old.txt", "plan.txt"]


def test_an_agent_names_its_plan_too(deedlog, files):
    before = contents(files)
    agent = Run(deedlog)
    agent.write("plan.txt", "Never")
    shown = agent.answer("plan_undo")["digest"]
    memory = agent.remember("We never ship")
    assert agent.call("apply_undo", plan=shown)["isError"]
    assert (
        contents(files) != before and deedlog.json("memory", "show", memory)["memory"]["status"] == "active"
    )
    agent.answer("apply_undo", plan=agent.answer("plan_undo")["digest"])
    assert contents(files) == before


def test_a_step_that_comes_while_the_user_is_asked_is_not_undone(deedlog, files):
    Run(deedlog).write("plan.txt", "Never")
    other = Run(deedlog)
    other.answer("get_run")
    strict = deedlog.config.with_name("strict.json")
    strict.write_text(deedlog.config.read_text()[:-1] + ', "approval": {"require_for": ["destructive"]}}')
    asked = Stdio(deedlog, "--run", RUN, "--config", strict, capabilities={"elicitation": {}})
    undoing = asked.begin("tools/call", name="apply_undo", arguments={})
    question = asked.receive(method="elicitation/create")
    memory = other.remember("We never ship")
    asked.send(id=question["id"], result={"action": "accept", "content": {"allow": "yes"}})
    assert not asked.receive(id=undoing)["result"]["isError"]
    assert (files / "plan.txt").read_text() == "Friday"
    assert deedlog.json("memory", "show", memory)["memory"]["status"] == "active"


def test_a_plan_foresees_what_policy_makes_of_its_calls_and_a_key_cannot_approve_its_own(deedlog, files):
    agent = Run(deedlog)
    agent.write("plan.txt", "Never")
    agent.move("notes.txt", "old.txt")
    agent.close()
    deedlog.run("stop")
    rules = [{"name": "no-moves", "when": 'tool == "move_file"', "action": "deny"}]
    deedlog.configure(
        {"fs": deedlog.filesystem()[1] | {"tools": BY_CALLS}},
        rules=rules,
        approval={"require_for": ["fs:write_file"]},
    )
    assert undo(deedlog) == ["not_permitted", "held"]
    assert deedlog.json("approvals", "list")["total"] == 0

    admin = Rest(deedlog.serve()[1], deedlog.key("boss", "admin"))
    plan = admin.get("/undo", run_id=RUN)
    assert not plan["steps"][1]["may_approve"]
    assert "plan" in admin.post("/undo", 400, run_id=RUN, approve=True)
    assert admin.post("/undo", run_id=RUN, plan=plan["digest"], approve=True)["steps"][1]["status"] == "held"
    assert (files / "plan.txt").read_text() == "Never"


def test_a_diff_by_the_api_masks_secrets_and_says_what_stands(machine):
    agent = two_turns(machine)
    run(agent, f"echo {TOKEN} > token.txt")
    machine.run("undo", "--file", "notes.txt", "--apply")
    auditor = Rest(machine.serve()[1], machine.key("eyes", "auditor"))
    files = auditor.get("/diff", run_id=agent.id)["files"]
    assert {file["path"]: (file["undoable"], file["redoable"]) for file in files} == {
        "notes.txt": (False, True),
        "old.txt": (True, False),
        "plan.txt": (True, False),
        "token.txt": (True, False),
    }
    assert TOKEN not in str(files) and files[3]["added"] == 1
    page = auditor.get("/diff", run_id=agent.id, turn=1, offset=1)
    assert (page["total"], [file["path"] for file in page["files"]]) == (2, ["plan.txt"])
