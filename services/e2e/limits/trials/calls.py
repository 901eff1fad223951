"""Calls, servers, approvals and pins."""

import json
from concurrent.futures import ThreadPoolExecutor

from harness import eventually
from mcp_peers import HTTP, NEW, Http, Stdio, text

from . import KIB, MIB, Refused, elsewhere, keeps, refuses
from .capped import answer, sized_server

READ = {"name": "fx:read", "intent": {"operation_type": "read"}}
HELD = {"approval": {"require_for": ["destructive"]}}


def over_mcp(node, args="{}", arguments=None):
    """A call on /mcp. `args` is the text of the tool's arguments, or `arguments` that of the whole call's."""
    arguments = arguments or json.dumps(READ | {"args": "ARGS"}).replace('"ARGS"', args)
    meta = {"protocolVersion": NEW, "clientCapabilities": {}}
    meta = {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}
    params = {"name": "call_tool_read", "arguments": "ARGS", "_meta": meta}
    message = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    headers = {"X-API-Key": node.admin, "Accept": "application/json, text/event-stream"}
    headers |= {"Content-Type": "application/json", "MCP-Protocol-Version": NEW}
    headers |= {"Mcp-Method": "tools/call", "Mcp-Name": "call_tool_read"}
    reply = HTTP.post(f"{node.url}/mcp", content=message.replace('"ARGS"', arguments), headers=headers)
    said = reply.is_success and json.loads(reply.text.strip().split("\n")[-1].removeprefix("data:"))
    if not said or "error" in said:
        raise Refused(reply.text)
    answer(said["result"])


def over_rest(node, args):
    call = json.dumps({"name": "call_tool_read", "arguments": READ | {"args": "ARGS"}})
    answer(node.ask("POST", "/call", content=call.replace('"ARGS"', args)))


def over_both_apis(node, args):
    refusals = []
    for call in (over_mcp, over_rest):
        try:
            call(node, args)
        except Refused as refusal:
            refusals.append(refusal)
    assert len(refusals) != 1, refusals
    if refusals:
        raise Refused(refusals)


def hold(node, client=None, **args):
    """Makes a call that is held, and gives its approval's id."""
    result = (
        client or Http(node.url, node.key(f"asker{len(node.json('keys', 'list')['keys'])}", "agent"))
    ).declare("destructive", "fx:shred", args)
    if "approval_id" not in result["structuredContent"]:
        raise Refused(text(result))
    return result["structuredContent"]["approval_id"]


def with_changed_tools(node, count):
    node = node.another({"fx": sized_server(TOOLS=count)})
    node.do("tools", "list")
    node.configure({"fx": sized_server(TOOLS=count, DESCRIPTION=9)})
    return node


@refuses("an MCP request", "limit of 16842752 bytes", slack=65 * KIB)
def _(node, size):
    over_both_apis(node, '{"a":1' + " " * size + "}")


@refuses("JSON values in a call that comes by a port", "at most 500000", slack=100, far=8_000_000)
def _(node, count):
    over_both_apis(node, '{"text":"\\"' + "," * 1000 + '","list":[' + "0," * count + "0]}")


@refuses("the depth of a call's arguments", "recursion limit", slack=8, far=100_000)
def _(node, depth):
    over_both_apis(node, '{"a":' + "[" * depth + "]" * depth + "}")


elsewhere(
    "a tool's result",
    "services/e2e/gateway/test_large_results.py",
    "test_16_mib_pass_and_more_is_a_recorded_error_that_says_the_tool_ran",
)


@keeps("a gateway's open calls")
def _(node, count):
    node = node.another({"fx": sized_server() | {"timeout": 3_600_000}}, surface="direct")
    client = Stdio(node)
    client.call("fx__read")

    def running():
        return node.json("activity", "summary", "--status", "running")["total"]

    # In waves: a call that waits too long for the ledger is refused, which is another limit.
    for begun in range(1, count):
        client.begin("tools/call", name="fx__hang", arguments={})
        if begun % 256 == 0 or begun == count - 1:
            eventually(lambda begun=begun: running() == begun)
    assert client.call("fx__hang")["structuredContent"]["code"] == "overloaded"
    return running()


@refuses("a call's reason", "1,000 characters")
def _(node, size):
    node.call("read", "fx:read", reason="é" * size)


@refuses("an idempotency key", "256 bytes")
def _(node, size):
    node.call("read", "fx:read", idempotency_key="k" * size)


@refuses("a run's, project's or organization's id", "128 bytes")
def _(node, size):
    node.call("read", "fx:read", agent_run_id="r" * size)


@refuses("a server's rounds of questions, for a client older than 2026-07-28", "after 10 rounds")
def _(node, rounds):
    client = Stdio(node.another({"fx": sized_server(NEW)}, surface="direct"))
    reply = client.request("tools/call", name="fx__pester", arguments={"rounds": rounds})
    if "error" in reply:
        raise Refused(reply["error"])
    assert text(reply["result"]) == "answered"


@keeps("a client's subscriptions to resources")
def _(node, count):
    client = Stdio(node.another({"fx": sized_server()}, surface="direct"))
    replies = [client.request("resources/subscribe", uri=f"test://{n}") for n in range(count)]
    assert "at most 1000" in replies[-1]["error"]["message"]
    return sum("result" in reply for reply in replies)


@refuses("pages in a server's list", "over 1000 pages")
def _(node, pages):
    node.another({"fx": sized_server(PAGES=pages)}).do("doctor")


@refuses("a tool's name", "no tools")
def _(node, size):
    if not Stdio(node.another({"fx": sized_server(NAME=size)}, surface="direct")).tools():
        raise Refused("no tools")


@refuses("one server's tool definitions", "33554432", works=MIB)
def _(node, size):
    server = sized_server(PAGES=128, DESCRIPTION=size // 128)
    node.another({"fx": server}).do("call", "tool-read", "fx:t1_0_xxx")


@keeps("a caller's held calls")
def _(node, count):
    node = node.another({"fx": sized_server()}, **HELD)
    client = Stdio(node)
    results = [client.declare("destructive", "fx:shred", {"n": n}) for n in range(count)]
    assert results[-1]["structuredContent"]["code"] == "too_many_held_calls" and "1000" in text(results[-1])
    assert node.rows("--status", "blocked")[0]["code"] == "too_many_held_calls"
    return sum("approval_id" in result["structuredContent"] for result in results)


@refuses("an answer's reason", "1,000 characters")
def _(node, size):
    node.post(f"/approvals/{hold(node, size=size)}/deny", reason="é" * size)


@keeps("a list of held calls, or of changed tools' differences")
def _(node, count):
    client = Http(node.url, node.key("many-held", "agent"))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: hold(node, client, n=n), range(count)))
    held = node.get("/approvals")
    changed = with_changed_tools(node, count).do("tools", "diff")
    assert held["total"] >= count and changed["total"] == count
    assert len(held["approvals"]) == len(changed["changes"])
    return len(held["approvals"])


@refuses("arguments in a list of held calls", "left out")
def _(node, size):
    node = node.another({"fx": sized_server()}, **HELD)
    hold(node, Stdio(node), a=" " * (size - len('{"a":""}')))
    if "arguments" not in node.do("approvals", "list")["approvals"][0]:
        raise Refused("left out")


@keeps("arguments in a question to the user")
def _(node, size):
    client = Stdio(node.another({"fx": sized_server()}, **HELD), capabilities={"elicitation": {"form": {}}})
    call = {"name": "fx:shred", "args": {"a": "é" * size}, "intent": {"operation_type": "destructive"}}
    client.begin("tools/call", name="call_tool_destructive", arguments=call)
    question = client.receive(method="elicitation/create")["params"]["message"]
    return question.index("…\n(cut short") - question.index("{")


@keeps("changed tools named in a search or in `status`")
def _(node, count):
    node = with_changed_tools(node, count)
    found = answer(Stdio(node).call("retrieve_tools", query="t1"))
    assert len(found["changed_tools"]) == len(node.do("status")["changed_tools"])
    return len(found["changed_tools"])
