"""A gateway node holds no truth: it knows its callers from the ledger, and acts there as them."""

import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from gateway_node import GatewayNode
from harness import eventually, fetch, mcp_over_http, published_call
from mcp_peers import Http, behind, code, ends_as, text
from memory_tools import Memory
from open_streams import mcp_session
from rpc import Rpc


@pytest.fixture
def dead_url():
    """A port of ours on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def start(deedlog, *scopes):
    node, url = deedlog.serve()
    return node, url, GatewayNode(deedlog, [url], deedlog.key("edge", "gateway", *scopes))


def test_a_call_is_recorded_as_its_callers_and_replays(deedlog, dead_url):
    fixture = behind(deedlog)
    _, url = deedlog.serve()
    gateway = GatewayNode(deedlog, [dead_url, url], deedlog.key("edge", "gateway"))
    key = deedlog.key("ana", "agent", "--max-class", "read")
    client = Http(gateway.url, key)
    assert client.declare("read", "fx:echo", {"a": 1})["structuredContent"] == {"a": 1}
    assert code(client.declare("write", "fx:save")) == "unknown_tool"
    deedlog.run("call", "tool-read", "fx:echo", "--url", gateway.url, env={"DEEDLOG_KEY": key})

    assert [call["name"] for call in fixture.calls()] == ["echo", "echo"]
    ends_as(deedlog, "success", "blocked", "success")
    entries = deedlog.entries()
    decisions = [entry for entry in entries if entry["kind"] == "intent.decided"]
    assert {entry["actor"] for entry in decisions} == {"ana"}
    assert {entries[entry["facts"]["rules"] - 1]["actor"] for entry in decisions} == {"edge"}
    assert deedlog.json("replay")["changed"] == []
    assert not (gateway.data / "ledger").exists()


@pytest.mark.anyio
async def test_memory_is_each_callers_own(deedlog):
    _, url, gateway = start(deedlog)
    ana, bea = (deedlog.key(name, "agent", "--user", name) for name in ("ana", "bea"))
    async with mcp_over_http(gateway.url, ana) as client:
        await Memory(client).stored("The release train leaves on Friday.")
    for endpoint, key, found in [(gateway.url, ana, 1), (url, ana, 1), (gateway.url, bea, 0)]:
        async with mcp_over_http(endpoint, key) as client:
            assert len(await Memory(client).recall("release train")) == found


def test_a_gateway_key_gives_its_callers_no_more_than_it_has(deedlog):
    behind(deedlog)
    _, _, gateway = start(deedlog, "--server", "fx", "--max-class", "write")
    admin = Http(gateway.url, deedlog.key("root", "admin"))
    context = admin.call("get_context")["structuredContent"]
    assert context["caller"]["role"] == "agent"
    assert context["permissions"] == {"max_class": "write", "memory_profile": "trusted_local_agent"}
    assert code(admin.declare("destructive", "fx:shred")) == "unknown_tool"
    for key in (deedlog.key("other", "agent", "--server", "git"), deedlog.key("judge", "reviewer")):
        status, body = fetch(f"{gateway.url}/mcp", key, b"{}")
        assert status == 401 and "serves agents" in body["error"]


def test_the_ledger_goes_by_its_own_record_of_a_caller_and_not_by_the_gateways_word(deedlog):
    _, url = deedlog.serve()
    edge = deedlog.key("edge", "gateway")
    ana = deedlog.key("ana", "agent")
    for name, role in [("root", "admin"), ("judge", "reviewer"), ("gone", "agent")]:
        deedlog.key(name, role)
    deedlog.run("keys", "revoke", "gone")
    deedlog.append(published_call("theirs", "running"))
    rpc = Rpc(url, edge)

    def as_admin(name, method, key=edge, **request):
        claim = {"name": name, "grant": {"role": "admin", "profile": "admin_agent"}}
        return rpc.code(method, key=key, metadata=[("deedlog-principal", json.dumps(claim))], **request)

    for name in ("ana", "root", "oauth:someone"):
        assert as_admin(name, "Memory/List") == "OK"
        for method in ("Admin/ListKeys", "Ledger/Read", "Gateway/CallTool"):
            assert as_admin(name, method) == "PERMISSION_DENIED", (name, method)
    for name in ("owner", "node", "agent:local", "judge", "gone", "nobody"):
        assert as_admin(name, "Memory/List") == "PERMISSION_DENIED", name
    assert as_admin("root", "Memory/List", key=ana) == "PERMISSION_DENIED"
    outcome = {"kind": "tool.completed", "stream": "call/theirs", "facts_json": '{"status":"success"}'}
    assert as_admin("ana", "Ledger/Append", events=[outcome]) == "PERMISSION_DENIED"
    assert as_admin("gone", "Ledger/Append", events=[{"kind": "custom.note"}]) == "PERMISSION_DENIED"


def test_a_call_that_a_revocation_cuts_off_still_gets_its_outcome(deedlog):
    fixture = behind(deedlog)
    _, _, gateway = start(deedlog)
    client = Http(gateway.url, deedlog.key("ana", "agent"))
    with ThreadPoolExecutor() as pool:
        never = {"name": "fx:wait", "args": {"until": str(deedlog.root / "never")}}
        arguments = {**never, "intent": {"operation_type": "read"}}
        answer = pool.submit(client.request, "tools/call", name="call_tool_read", arguments=arguments)
        eventually(fixture.calls)
        deedlog.run("keys", "revoke", "ana")
        assert "revoked" in answer.result()["error"]
    ends_as(deedlog, "cancelled")


def test_with_no_ledger_in_reach_calls_are_refused_until_it_is_back(deedlog, dead_url):
    fixture = behind(deedlog)
    node, url = deedlog.serve()
    edge = deedlog.key("edge", "gateway")
    ana = deedlog.key("ana", "agent")
    running = GatewayNode(deedlog, [url, dead_url], edge)
    assert not Http(running.url, ana).declare("read", "fx:echo").get("isError")
    node.kill()
    node.wait()

    refusal = Http(running.url, ana).declare("read", "fx:echo")
    assert code(refusal) == "ledger_unavailable" and url in text(refusal) and dead_url in text(refusal)
    late = GatewayNode(deedlog, [url], edge)
    status, body = fetch(f"{late.url}/mcp", ana, b"{}")
    assert status == 503 and "the ledger is not in reach" in body["error"]
    for gateway in (running, late):
        eventually(lambda url=gateway.url: fetch(f"{url}/readyz")[0] == 503)
        assert fetch(f"{gateway.url}/healthz")[0] == 200
    assert len(fixture.calls()) == 1

    deedlog.spawn("serve", "--listen", url.removeprefix("http://"))
    for gateway in (running, late):
        eventually(lambda url=gateway.url: fetch(f"{url}/readyz")[0] == 200)
        assert not Http(gateway.url, ana).declare("read", "fx:echo").get("isError")
    ends_as(deedlog, "success", "success", "success")


def test_a_ledger_that_hangs_is_out_of_reach_too_yet_known_keys_need_no_word_from_it(deedlog, dead_url):
    fixture = behind(deedlog)
    node, url = deedlog.serve()
    gateway = GatewayNode(deedlog, [url, dead_url], deedlog.key("edge", "gateway"))
    client = Http(gateway.url, deedlog.key("ana", "agent"))
    wait_for_end = mcp_session(gateway.url, client.key)
    node.send_signal(signal.SIGSTOP)
    assert "call_tool_read" in client.tools()
    with ThreadPoolExecutor() as pool:
        refusals = pool.map(lambda _: code(client.declare("read", "fx:echo")), range(3))
        assert set(refusals) == {"ledger_unavailable"}
    assert fixture.calls() == []

    # Once a revocation may have been missed, what would leave no record is refused too.
    wait_for_end()
    assert "not in reach" in client.request("resources/list")["error"]
    assert "not in reach" in client.request("tools/list")["error"]
    node.send_signal(signal.SIGCONT)
    assert not client.declare("read", "fx:echo").get("isError")


def test_erasure_reaches_the_results_that_a_gateway_stores(deedlog):
    behind(deedlog, results={"preview_over_chars": 100})
    _, _, gateway = start(deedlog)
    client = Http(gateway.url, deedlog.key("ana", "agent"))
    previews = [client.declare("read", "fx:repeat", {"text": word, "times": 100}) for word in ("go", "stay")]
    erased, kept = (preview["structuredContent"]["call_id"] for preview in previews)
    assert client.call("read_result", call_id=erased)["structuredContent"]["text"] == "go" * 100
    deedlog.run("erase", "--call", erased, "--reason", "asked for", "--yes")
    eventually(lambda: [file.name for file in (gateway.data / "results").iterdir()] == [kept])


def test_a_gateway_whose_own_key_is_no_good_serves_nobody(deedlog):
    _, url, gateway = start(deedlog)
    ana = deedlog.key("ana", "agent")
    assert Http(gateway.url, ana).tools()
    deedlog.run("keys", "revoke", "edge")
    eventually(lambda: fetch(f"{gateway.url}/mcp", ana, b"{}")[0] == 503)

    command = ["gateway", "--url", url, "--listen", "127.0.0.1:0"]
    assert "may not act as a gateway" in deedlog.run(*command, env={"DEEDLOG_KEY": ana}, status=1).stderr
    assert "DEEDLOG_KEY" in deedlog.run(*command, status=2).stderr


def test_commands_take_several_urls_too(deedlog, dead_url):
    _, url = deedlog.serve()
    env = {"DEEDLOG_KEY": deedlog.key("root", "admin")}
    deedlog.run("keys", "create", "new", "--role", "viewer", "--url", f"{dead_url}, {url}", env=env)
    assert deedlog.json("status", "--url", url, "--url", dead_url, env=env)["size"] == 2
    assert dead_url in deedlog.run("log", "--url", f"{dead_url},{dead_url}", env=env, status=3).stderr
    assert (
        "unknown"
        in deedlog.run("log", "--url", f"{dead_url},{url}", env={"DEEDLOG_KEY": "x"}, status=1).stderr
    )
    deedlog.run("log", "--url", f"{url},{url.removeprefix('http://')}", env=env, status=2)
