"""A held call runs once, as it was approved, and the record says who allowed it."""

import json
import os
import pty
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from canary import CANARY, UNCOMPRESSED, erase, holders
from harness import eventually
from mcp.types import ElicitResult
from mcp_peers import NEW, OLD, Stdio, behind, code, python_client, text
from rpc import Rpc

DESTRUCTIVE = {"require_for": ["destructive"]}


def shred(client, args=None, **options):
    return client.declare("destructive", "fx:shred", args or {"path": "a"}, **options)


def held(result):
    assert code(result) == "approval_required"
    return result["structuredContent"]["approval_id"]


def row(deedlog, call_id):
    return deedlog.json("activity", "show", call_id)


def test_a_held_call_runs_once_after_approval_and_is_one_row(deedlog):
    fixture = behind(deedlog, approval=DESTRUCTIVE)
    client = Stdio(deedlog)
    assert not client.declare("write", "fx:save").get("isError")
    first = held(shred(client, {"path": "a", "force": True}))
    assert held(shred(client, {"force": True, "path": "a"})) == first
    [waiting] = deedlog.json("approvals", "list")["approvals"]
    assert (waiting["id"], waiting["arguments"]) == (first, {"path": "a", "force": True})
    assert row(deedlog, first)["status"] == "held" and fixture.calls("shred") == []

    deedlog.run("approvals", "approve", first, "--reason", "It is a copy.")
    assert deedlog.json("approvals", "list")["approvals"] == []
    deedlog.run("stop")
    assert text(shred(client, {"path": "a", "force": True})) == "shredded"
    done = row(deedlog, first)
    assert (done["status"], done["approved_by"], done["message"]) == ("success", "owner", "It is a copy.")
    assert done["arguments"] == {"path": "a", "force": True}

    reused = shred(client, {"path": "a", "force": True}, approval_id=first)
    assert held(reused) != first and "was used" in text(reused)
    assert len(fixture.calls("shred")) == 1
    assert deedlog.json("replay")["ok"]


def test_an_approval_covers_no_other_arguments_tool_or_caller(deedlog):
    fixture = behind(deedlog, approval={"require_for": ["write"]})
    client = Stdio(deedlog)
    arguments = {"path": "a", "password": "hunter2"}
    first = held(shred(client, arguments))
    deedlog.run("approvals", "approve", first)
    others = [
        shred(client, arguments | {"path": "b"}, approval_id=first),
        # Masked, these two are the same.
        shred(client, arguments | {"password": "hunter3"}, approval_id=first),
        shred(client, arguments, project_id="other", approval_id=first),
        client.declare("write", "fx:save", arguments, approval_id=first),
        shred(Stdio(deedlog, "--agent", "other"), arguments, approval_id=first),
    ]
    assert all(held(result) != first and "does not apply" in text(result) for result in others)
    assert fixture.calls() == [] and "hunter2" not in json.dumps(deedlog.entries())
    assert text(shred(client, arguments, approval_id=first)) == "shredded"


def test_gateways_that_race_for_one_approval_use_it_once(deedlog):
    fixture = behind(deedlog, approval=DESTRUCTIVE)
    clients = [Stdio(deedlog) for _ in range(4)]
    [first] = {held(shred(client)) for client in clients}
    deedlog.run("approvals", "approve", first)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(shred, reversed(clients)))
    assert sorted(bool(result.get("isError")) for result in results) == [False, True, True, True]
    assert len(fixture.calls("shred")) == 1 and row(deedlog, first)["status"] == "success"
    assert deedlog.json("replay")["ok"]


def test_a_denial_reaches_the_caller_with_its_reason_and_cannot_be_overruled(deedlog):
    fixture = behind(deedlog, approval={"require_for": ["fx:shred"]})
    client = Stdio(deedlog)
    first = held(shred(client))
    deedlog.run("approvals", "deny", first, "--reason", "Not that one.")
    assert "owner has denied it" in deedlog.run("approvals", "approve", first, status=1).stderr
    denied = shred(client)
    assert code(denied) == "approval_denied" and "Not that one." in text(denied)
    assert [(it["status"], it["code"]) for it in deedlog.rows()] == [("blocked", "approval_denied")]
    assert held(shred(client)) != first and fixture.calls() == []
    assert deedlog.json("replay")["ok"]


def test_a_held_call_and_an_unused_approval_both_expire(deedlog):
    fixture = behind(deedlog, approval={"require_for": ["fx"], "expires_after": "4s"})
    client = Stdio(deedlog)
    rpc = Rpc(deedlog.serve()[1], deedlog.key("rita", "reviewer"))
    answer = rpc.method("Approvals/Answer")
    unanswered = held(client.declare("read", "fx:echo"))
    unused = held(shred(client))
    answer(id=unused, approve=True)
    for call_id in (unanswered, unused):
        eventually(lambda call_id=call_id: row(deedlog, call_id)["code"] == "approval_expired")
    assert "expired" in deedlog.run("approvals", "approve", unanswered, status=1).stderr
    assert held(shred(client, approval_id=unused)) != unused and fixture.calls() == []


def test_nobody_approves_their_own_call_or_one_beyond_their_scope(deedlog):
    behind(deedlog, approval=DESTRUCTIVE)
    rpc = Rpc(deedlog.serve()[1], deedlog.key("root", "admin"))
    request = {"name": "fx:shred", "intent": {"operation_type": "destructive"}}
    call = {"name": "call_tool_destructive", "arguments_json": json.dumps(request)}
    first = held(json.loads(rpc("Gateway/CallTool", **call).result_json))
    answer = {"id": first, "approve": True}
    assert rpc.code("Approvals/Answer", **answer) == "PERMISSION_DENIED"
    assert rpc.code("Approvals/Answer", **answer, elicited=True) == "PERMISSION_DENIED"
    for name, *scope in [("s", "--server", "other"), ("c", "--max-class", "write"), ("p", "--project", "p")]:
        key = deedlog.key(name, "reviewer", *scope)
        assert rpc("Approvals/List", key=key).total == 0
        assert rpc.code("Approvals/Answer", key=key, **answer) == "NOT_FOUND"
    publisher = deedlog.key("pub", "publisher")
    spoiler = {"kind": "intent.decided", "stream": f"call/{first}", "facts_json": '{"decision":"allowed"}'}
    spoiler["expected_seq"] = row(deedlog, first)["seq"]
    assert rpc.code("Ledger/Append", key=publisher, events=[spoiler]) == "PERMISSION_DENIED"

    assert rpc("Approvals/Answer", key=deedlog.key("rita", "reviewer"), **answer).answered_by == "rita"
    assert text(json.loads(rpc("Gateway/CallTool", **call).result_json)) == "shredded"
    assert row(deedlog, first)["approved_by"] == "rita"


def test_an_idempotency_key_outlives_the_wait_for_approval(deedlog):
    fixture = behind(deedlog, approval=DESTRUCTIVE)
    client = Stdio(deedlog)
    deedlog.run("approvals", "deny", held(shred(client, idempotency_key="k")))
    assert code(shred(client, idempotency_key="k")) == "approval_denied"
    second = held(shred(client, idempotency_key="k"))
    deedlog.run("approvals", "approve", second)
    assert held(shred(client, idempotency_key="other")) != second
    assert [text(shred(client, idempotency_key="k")) for _ in range(2)] == ["shredded"] * 2
    assert len(fixture.calls("shred")) == 1


def test_erasing_a_held_call_takes_its_texts_and_its_approval(deedlog):
    fixture = behind(deedlog, approval=DESTRUCTIVE, **UNCOMPRESSED)
    client = Stdio(deedlog)
    first = held(shred(client, {"path": CANARY}))
    deedlog.run("approvals", "approve", first, "--reason", CANARY)
    erase(deedlog, "--call", first)
    assert holders(deedlog.data) == set() and deedlog.json("replay")["ok"]
    assert held(shred(client, {"path": CANARY})) != first and fixture.calls() == []


@pytest.mark.parametrize(("transport", "surface"), [("stdio", "intent"), ("http", "direct")])
@pytest.mark.parametrize("era", [OLD, NEW])
@pytest.mark.anyio
async def test_a_real_client_asks_its_user(deedlog, transport, surface, era):
    fixture = behind(deedlog, approval=DESTRUCTIVE, surface=surface)
    forms = iter([None, {"allow": "no"}, {"allow": "yes", "reason": "Fine."}])
    questions = []

    async def answer(_, question):
        questions.append(question.message)
        form = next(forms)
        return ElicitResult(action="accept" if form else "decline", content=form)

    async def call(path):
        arguments = {"path": path, "password": "hunter2"}
        if surface == "direct":
            return await client.call_tool("fx__shred", arguments)
        request = {"name": "fx:shred", "args": arguments, "intent": {"operation_type": "destructive"}}
        return await client.call_tool("call_tool_destructive", request)

    async with python_client(deedlog, transport, era, elicitation_callback=answer) as client:
        assert (await call("a")).structured_content["code"] == "approval_required"
        assert (await call("b")).structured_content["code"] == "approval_denied"
        assert (await call("c")).content[0].text == "shredded"
    assert [call["arguments"]["path"] for call in fixture.calls()] == ["c"]
    assert "fx:shred" in questions[2] and '"c"' in questions[2] and "hunter2" not in questions[2]
    user = "user:local" if transport == "stdio" else "user:web"
    rows = [(it["status"], it["approved_by"]) for it in deedlog.rows()]
    assert rows == [("success", user), ("blocked", None), ("held", None)]
    assert deedlog.json("replay")["ok"]


@pytest.mark.anyio
async def test_with_ask_user_off_only_a_reviewer_answers(deedlog):
    fixture = behind(deedlog, approval=DESTRUCTIVE | {"ask_user": False}, surface="direct")

    async def accept(*_):
        return ElicitResult(action="accept", content={})

    async with python_client(deedlog, "stdio", OLD, elicitation_callback=accept) as client:
        assert (await client.call_tool("fx__shred", {})).structured_content["code"] == "approval_required"
    assert fixture.calls() == []


def test_a_repeat_takes_the_place_of_an_unanswered_question(deedlog):
    behind(deedlog, approval=DESTRUCTIVE, surface="direct")
    client = Stdio(deedlog, capabilities={"elicitation": {}})
    first = client.begin("tools/call", name="fx__shred", arguments={})
    client.receive(method="elicitation/create")
    second = client.begin("tools/call", name="fx__shred", arguments={})
    held(client.receive(id=first)["result"])
    client.send(id=client.receive(method="elicitation/create")["id"], result={"action": "accept"})
    assert text(client.receive(id=second)["result"]) == "shredded"


def test_the_command_line_asks_at_a_terminal(deedlog):
    behind(deedlog, approval=DESTRUCTIVE)
    keyboard, terminal = pty.openpty()
    command = ["call", "tool-destructive", "fx:shred"]
    call = deedlog.spawn(*command, stdin=terminal, stderr=terminal, stdout=subprocess.PIPE)
    os.write(keyboard, b"y\n")
    assert call.communicate()[0] == "shredded\n" and b"Allow owner to call fx:shred" in os.read(keyboard, 999)
    assert deedlog.rows()[0]["approved_by"] == "user:owner"
    assert "deedlog approvals approve" in deedlog.run(*command, status=1).stderr


def test_a_slip_in_what_needs_approval_is_an_error(deedlog):
    behind(deedlog, approval={"require_for": ["destructve"]})
    assert 'did you mean "destructive"' in deedlog.run("doctor", status=2).stderr
    behind(deedlog, approval={"require_for": ["fx:shrd"]})
    assert "shrd" in deedlog.run("doctor", status=1).stdout
