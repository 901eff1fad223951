"""A tool's `agents` block: modes, time-outs and schemas."""

import json
import socket

import pytest
from harness import eventually
from mcp_peers import Http, Stdio, behind, code, ends_as, over_http, text

BOTH = {"invokable": True, "modes": ["one-way", "two-way"]}
ONE_WAY = {"tools": {"wait": {"agents": {**BOTH, "defaultMode": "one-way"}}}}


def with_manifest(deedlog, prefill, return_topic):
    fixture = behind(deedlog, entry={"tools": {"echo": {"manifest": "pptb.config.json"}}})
    manifest = {"agents": BOTH, "invocation": {"prefill": prefill, "returnTopic": return_topic}}
    (deedlog.config.parent / "pptb.config.json").write_text(json.dumps(manifest))
    return fixture


def test_one_way_answers_at_once_and_its_outcome_is_fetched_later(deedlog):
    behind(deedlog, entry=ONE_WAY)
    client = Stdio(deedlog)
    gate = deedlog.root / "gate"
    accepted = client.declare("read", "fx:wait", {"until": str(gate)})["structuredContent"]
    assert accepted == {"status": "accepted", "call_id": deedlog.rows()[0]["id"]}
    assert client.call("read_result", call_id=accepted["call_id"])["structuredContent"]["status"] == "running"
    gate.touch()
    ends_as(deedlog, "success")
    outcome = client.call("read_result", call_id=accepted["call_id"])["structuredContent"]
    assert outcome["result"]["structuredContent"] == {"waited": True}


def test_a_one_way_call_outlives_the_command(deedlog):
    behind(deedlog, entry=ONE_WAY)
    gate = deedlog.root / "gate"
    answer = deedlog.json("call", "tool-read", "fx:wait", "-j", json.dumps({"until": str(gate)}))
    assert answer["structuredContent"]["status"] == "accepted" and deedlog.rows()[0]["status"] == "running"
    gate.touch()
    ends_as(deedlog, "success")


def test_in_direct_a_one_way_call_outlives_its_client_and_is_read_as_a_resource(deedlog):
    behind(deedlog, entry=ONE_WAY, surface="direct")
    client = Stdio(deedlog)
    gate = deedlog.root / "gate"
    call_id = client.call("fx__wait", until=str(gate))["structuredContent"]["call_id"]
    client.process.stdin.close()
    gate.touch()
    ends_as(deedlog, "success")
    read = Stdio(deedlog).request("resources/read", uri=f"deedlog://results/{call_id}")
    assert read["result"]["contents"][0]["text"] == '{"waited": true}'


def test_an_unsupported_mode_gets_the_same_error_however_it_is_asked(deedlog):
    fixture = behind(deedlog)
    client = Stdio(deedlog)
    said = {
        text(client.declare("read", "fx:echo", mode="one-way")),
        text(client.declare("read", "fx:echo", {"__pptb": {"mode": "one-way"}})),
        text(deedlog.json("call", "tool-read", "fx:echo", "--mode", "one-way", status=1)),
    }
    assert said == {"Requested mode 'one-way' is not supported. Supported modes: two-way"}
    assert fixture.calls() == []


def test_a_tool_that_is_not_invokable_looks_absent(deedlog):
    fixture = behind(deedlog, entry={"tools": {"echo": {"agents": {"version": "1"}}}})
    client = Stdio(deedlog)
    assert text(client.declare("read", "fx:echo")).startswith("Unknown tool 'fx:echo'.")
    assert client.call("retrieve_tools", query="echo")["structuredContent"]["tools"] == []
    assert fixture.calls() == []


def test_a_manifests_schemas_check_the_input_and_the_output(deedlog):
    number = {"properties": {"n": {"type": "integer"}}}
    fixture = with_manifest(deedlog, {**number, "required": ["n"], "maxProperties": 2}, number)
    client = Stdio(deedlog)
    assert "/n" in text(client.declare("read", "fx:echo", {"n": "one"})) and fixture.calls() == []
    assert client.declare("read", "fx:echo", {"n": 1, "__pptb": {"mode": "two-way"}})[
        "structuredContent"
    ] == {"n": 1}
    outside = client.declare("read", "fx:echo", {"n": 1, "extra": 2, "__pptb": {}})
    assert code(outside) == "invalid_output" and "did run" in text(outside) and "extra" in text(outside)
    ends_as(deedlog, "blocked", "success", "error")


def test_a_remote_reference_in_a_schema_is_never_fetched(deedlog):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fixture = with_manifest(deedlog, {"$ref": f"http://127.0.0.1:{listener.getsockname()[1]}/s"}, {})
        assert "cannot be used" in text(Stdio(deedlog).declare("read", "fx:echo")) and fixture.calls() == []
        listener.setblocking(False)
        pytest.raises(BlockingIOError, listener.accept)


def test_a_time_out_harms_no_other_client(deedlog):
    fixture = behind(deedlog, entry={"tools": {"wait": {"agents": {"invokable": True, "timeoutMS": 100}}}})
    first = over_http(deedlog)
    second = Http(first.url.removesuffix("/mcp"), deedlog.key("second", "agent"))
    assert code(first.declare("read", "fx:wait", {"until": "/never"})) == "timeout"
    assert second.declare("read", "fx:echo", {"a": 1})["structuredContent"] == {"a": 1}
    eventually(lambda: fixture.calls("(cancelled)"))
    assert len({call["pid"] for call in fixture.calls()}) == 1
    ends_as(deedlog, "timeout", "success")
