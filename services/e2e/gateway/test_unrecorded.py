"""Whatever reaches a server is on record first, and nothing runs twice."""

import json

import pytest
from harness import eventually
from mcp_peers import NEW, OLD, Fixture, Stdio, behind, code
from undoing import RUN, Run, verdicts

FETCHES = [
    ("resources/read", {"uri": "test://static-text"}),
    ("prompts/get", {"name": "fx__test_prompt_with_arguments", "arguments": {"arg1": "a", "arg2": "b"}}),
]


@pytest.mark.parametrize("era", [OLD, NEW])
@pytest.mark.parametrize(("method", "params"), FETCHES)
def test_a_resource_or_a_prompt_is_recorded_as_a_read(deedlog, era, method, params):
    deedlog.configure({"fx": Fixture(deedlog, era, tools="conformance").entry}, surface="direct")
    assert "result" in Stdio(deedlog).request(method, **params)
    [row] = deedlog.rows()
    assert (row["server_name"], row["tool_name"]) == ("fx", method)
    assert (row["class"], row["status"]) == ("read", "success")
    kinds = [entry["kind"] for entry in deedlog.entries() if entry["stream"] == f"call/{row['id']}"]
    assert kinds == ["intent.decided", "tool.completed"]
    report = deedlog.json("replay")
    assert (report["ok"], report["not_replayable"]) == (True, 0)


def test_the_decision_to_apply_an_undo_comes_before_the_undo(deedlog, files):
    agent = Run(deedlog)
    agent.write("plan.txt", "Never")
    agent.answer("apply_undo")
    entries = deedlog.entries()
    [decided] = [entry["seq"] for entry in entries if entry["facts"].get("tool") == "apply_undo"]
    [started] = [entry["seq"] for entry in entries if entry["kind"] == "undo.started"]
    assert decided < started and (files / "plan.txt").read_text() == "Friday"


def test_an_undo_that_waits_for_a_person_holds_nobody_up(deedlog, files):
    Run(deedlog).write("plan.txt", "Never")
    config = json.loads(deedlog.config.read_text())
    deedlog.config.write_text(json.dumps(config | {"approval": {"require_for": ["fs:write_file"]}}))
    agent = Stdio(deedlog, "--run", RUN, capabilities={"elicitation": {}})
    applying = agent.begin("tools/call", name="apply_undo", arguments={})
    question = agent.receive(method="elicitation/create")

    # While the question is open, the same gateway edits the same file, and plans the same run.
    edits = [{"oldText": "Never", "newText": "Mine"}]
    edited = agent.declare(
        "destructive", "fs:edit_file", {"path": "plan.txt", "edits": edits}, agent_run_id="b"
    )
    assert not edited.get("isError")
    assert deedlog.json("undo", "--run", RUN)["steps"]
    agent.send(id=question["id"], result={"action": "accept", "content": {"allow": "yes"}})
    assert verdicts(agent.receive(id=applying)["result"]["structuredContent"]) == ["changed_since"]
    assert (files / "plan.txt").read_text() == "Mine"


def test_a_memory_command_through_call_tool_is_not_made_twice(deedlog):
    behind(deedlog, surface="compact")
    client = Stdio(deedlog)

    def command(name, key, **arguments):
        options = {"confirm_write": True, "idempotency_key": key}
        return client.call("call_tool", tool_name=f"deedlog:{name}", arguments=arguments, **options)

    command("commit_memory", "first", canonical_text="The office is in Porto")
    command("commit_memory", "second", canonical_text="Ana drinks tea")
    answers = [command("undo_memory", "once")["structuredContent"] for _ in range(2)]
    assert answers[0]["memory"]["id"] == answers[1]["memory"]["id"]
    active = deedlog.json("memory", "list", "--status", "active")["memories"]
    assert [memory["canonical_text"] for memory in active] == ["The office is in Porto"]


def test_a_key_repeated_with_another_password_is_an_error(deedlog):
    fixture = behind(deedlog)
    client = Stdio(deedlog)
    client.declare("write", "fx:save", {"password": "hunter22"}, idempotency_key="k")
    repeat = client.declare("write", "fx:save", {"password": "hunter23"}, idempotency_key="k")
    assert code(repeat) == "invalid_arguments" and len(fixture.calls()) == 1


def test_a_key_is_not_used_up_while_its_server_is_down(deedlog):
    fixture = Fixture(deedlog)
    broken = deedlog.root / "broken"
    script = f'test -e {broken} && exit 1; exec "$0" "$@"'
    args = ["-c", script, fixture.entry["command"], *fixture.entry["args"]]
    deedlog.configure({"fx": {"command": "sh", "args": args}})
    client = Stdio(deedlog)
    assert not client.declare("read", "fx:echo").get("isError")
    broken.touch()
    client.declare("write", "fx:die")

    def save():
        return client.declare("write", "fx:save", {"n": 1}, idempotency_key="k")

    assert [code(save()) for _ in range(3)] == ["upstream_unavailable"] * 3
    broken.unlink()
    eventually(lambda: not save().get("isError"))
    assert save()["_meta"]["deedlog"]["repeated"] and len(fixture.calls("save")) == 1


def test_a_repeat_that_waits_can_be_cancelled(deedlog):
    fixture = behind(deedlog)
    gate = deedlog.root / "gate"
    call = {"name": "fx:wait", "args": {"until": str(gate)}, "intent_operation_type": "read"}
    call |= {"idempotency_key": "k"}
    first = Stdio(deedlog)
    second = Stdio(deedlog)
    running = first.begin("tools/call", name="call_tool_read", arguments=call)
    eventually(fixture.calls)
    # A cancelled request gets no answer either way. But one that went on waiting would stay among the
    # gateway's 4,096 open calls, and these would fill them.
    for _ in range(42):
        waiting = [second.begin("tools/call", name="call_tool_read", arguments=call) for _ in range(100)]
        assert not second.call("get_context")["isError"]
        for request_id in waiting:
            second.send(method="notifications/cancelled", params={"requestId": request_id})
    assert not second.call("get_context")["isError"]
    gate.touch()
    assert first.receive(id=running)["result"]["structuredContent"] == {"waited": True}
    second.process.stdin.close()
    assert "waited" not in second.process.stdout.read() + json.dumps(second.unread)
    assert len(fixture.calls()) == 1


def test_a_long_plan_comes_in_pages(deedlog):
    behind(deedlog, results={"preview_over_chars": 3000})
    agent = Run(deedlog)
    for n in range(30):
        agent.declare("write", "fx:save", {"n": n})
    preview = agent.answer("plan_undo")
    page = agent.answer("read_result", call_id=preview["call_id"], offset=0, limit=3000)
    assert preview["total_chars"] > 3000 and page["text"].startswith(preview["preview"])
