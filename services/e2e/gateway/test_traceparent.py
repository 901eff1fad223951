"""A caller's trace context is on the record, and reaches the server."""

import json

import pytest
from canary import CANARY
from gateway_node import GatewayNode
from harness import fetch
from mcp_peers import NEW, OLD, Stdio, behind
from rpc import Rpc

TRACE = "5e1f" * 8
SPAN = "7a0b" * 4
PARENT = f"00-{TRACE}-{SPAN}-01"
CONTEXT = {"traceparent": PARENT, "tracestate": f"vendor={CANARY}"}
ECHO = {"name": "fx:echo", "intent": {"operation_type": "read"}}


def context(carrier):
    return {name: carrier[name] for name in CONTEXT if name in carrier}


def recorded(deedlog):
    return [row.get("traceparent") for row in reversed(deedlog.rows("--type", "tool_call"))]


@pytest.mark.parametrize(("era", "transport"), [(OLD, "stdio"), (OLD, "http"), (NEW, "http")])
def test_that_of_a_calls_meta_is_recorded_and_passed_on_for_that_call_alone(deedlog, era, transport):
    fixture = behind(deedlog, era, transport)
    client = Stdio(deedlog)
    client.request("tools/call", name="call_tool_read", arguments=ECHO, _meta=CONTEXT)
    client.declare("read", "fx:echo")
    refused = ECHO | {"name": "fx:shred"}
    client.request("tools/call", name="call_tool_read", arguments=refused, _meta=CONTEXT)

    assert [context(call["meta"]) for call in fixture.calls()] == [CONTEXT, {}]
    assert [context(call["headers"]) for call in fixture.calls()] == [
        CONTEXT if transport == "http" else {},
        {},
    ]
    assert recorded(deedlog) == [PARENT, None, PARENT]
    assert PARENT in deedlog.run("activity", "show", deedlog.rows()[0]["id"]).stdout
    assert CANARY not in json.dumps(deedlog.entries())
    assert deedlog.json("replay")["ok"]


def test_a_header_counts_on_mcp_rest_and_grpc(deedlog):
    fixture = behind(deedlog, transport="http")
    url = deedlog.serve()[1]
    key = deedlog.key("web", "agent")
    gateway = GatewayNode(deedlog, [url], deedlog.key("edge", "gateway")).url
    call = {"name": "call_tool_read", "arguments": ECHO}
    headers = CONTEXT | {"Content-Type": "application/json"}

    assert fetch(f"{url}/api/v1/call", key, json.dumps(call).encode(), **headers)[0] == 200
    send = Rpc(url, key).method("Gateway/CallTool")
    send(name=call["name"], arguments_json=json.dumps(ECHO), metadata=CONTEXT.items())
    meta = {"io.modelcontextprotocol/protocolVersion": NEW, "io.modelcontextprotocol/clientCapabilities": {}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call | {"_meta": meta}}
    headers |= {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": NEW}
    headers |= {"Mcp-Method": "tools/call", "Mcp-Name": call["name"]}
    for at in (url, gateway):
        assert fetch(f"{at}/mcp", key, json.dumps(message).encode(), **headers)[0] == 200

    assert [context(call["headers"]) for call in fixture.calls()] == [CONTEXT] * 4
    assert recorded(deedlog) == [PARENT] * 4


def test_a_malformed_one_is_dropped_and_the_call_goes_on(deedlog):
    fixture = behind(deedlog, surface="direct")
    client = Stdio(deedlog)
    malformed = [CANARY, 7, "", PARENT.upper(), PARENT[:-1], f"{PARENT}-{CANARY}", f"ff{PARENT[2:]}"]
    malformed += [PARENT.replace(TRACE, "0" * 32), PARENT.replace(SPAN, "0" * 16)]
    cases = [(CONTEXT | {"traceparent": parent}, {}) for parent in malformed]
    cases += [({"traceparent": f"01{PARENT[2:]}-{CANARY}"}, {"traceparent": PARENT})]
    cases += [(CONTEXT | {"tracestate": state}, {"traceparent": PARENT}) for state in ("a=b\nc", "a" * 513)]
    for sent, _ in cases:
        assert not client.request("tools/call", name="fx__echo", arguments={}, _meta=sent)["result"].get(
            "isError"
        )

    assert [context(call["meta"]) for call in fixture.calls()] == [passed for _, passed in cases]
    assert recorded(deedlog) == [passed.get("traceparent") for _, passed in cases]
    assert CANARY not in json.dumps(deedlog.entries())
