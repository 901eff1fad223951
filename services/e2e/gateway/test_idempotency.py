"""A repeated idempotency key gives the first outcome, and does not call again."""

from harness import eventually
from mcp_peers import Stdio, behind, code, ends_as


def test_a_repeat_after_a_restart_gives_the_first_result(deedlog):
    fixture = behind(deedlog)
    for repeated in (None, True):
        client = Stdio(deedlog)
        result = client.declare("write", "fx:save", {"password": "hunter22"}, idempotency_key="k")
        assert result["structuredContent"] == {"password": "hunter22"}
        assert result["_meta"]["deedlog"].get("repeated") == repeated
        client.close()
        deedlog.run("stop")
    assert len(fixture.calls()) == 1
    ends_as(deedlog, "success")


def test_repeats_at_once_from_two_gateways_call_once(deedlog):
    fixture = behind(deedlog)
    gate = deedlog.root / "gate"
    call = {
        "name": "fx:wait",
        "args": {"until": str(gate)},
        "intent_operation_type": "read",
        "idempotency_key": "k",
    }
    clients = [Stdio(deedlog), Stdio(deedlog)] * 4
    begun = [
        (client, client.begin("tools/call", name="call_tool_read", arguments=call)) for client in clients
    ]
    eventually(fixture.calls)
    gate.touch()
    for client, request_id in begun:
        assert client.receive(id=request_id)["result"]["structuredContent"] == {"waited": True}
    assert len(fixture.calls()) == 1


def test_a_key_belongs_to_one_call_of_one_caller_in_one_project(deedlog):
    fixture = behind(deedlog, entry={"context": "project"})
    mine = Stdio(deedlog)
    theirs = Stdio(deedlog, "--agent", "other")

    def save(client, n, project="a", operation="write"):
        return client.declare(operation, "fx:save", {"n": n}, idempotency_key="k", project_id=project)

    assert code(save(mine, 1, operation="read")) == "annotation_mismatch"
    assert save(mine, 1)["structuredContent"] == {"n": 1}
    assert code(save(mine, 2)) == "invalid_arguments"
    assert save(mine, 1, project="b")["structuredContent"] == {"n": 1}
    assert save(theirs, 3)["structuredContent"] == {"n": 3}
    assert len(fixture.calls()) == 3


def test_a_call_whose_reply_was_lost_is_not_made_again(deedlog):
    fixture = behind(deedlog)
    client = Stdio(deedlog)
    assert [code(client.declare("write", "fx:die", idempotency_key="k")) for _ in "12"] == [
        "outcome_unknown"
    ] * 2
    assert len(fixture.calls()) == 1
