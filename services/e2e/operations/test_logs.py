"""The log is JSON on request, and holds no content or secret even at its most verbose."""

import json
import sys

import pytest
from canary import CANARY
from harness import eventually, fetch
from mcp_peers import Fixture, Http, Stdio, code
from observing import Log, start, start_gateway
from rest import Rest

# It opens no session, and says why in its own words.
RUDE = f"""
import json, sys
for line in sys.stdin:
    error = {{"code": -32000, "message": "{CANARY}"}}
    print(json.dumps({{"jsonrpc": "2.0", "id": json.loads(line).get("id"), "error": error}}), flush=True)
"""
BROKEN = {
    "dying": {"command": "sh", "args": ["-c", f"echo {CANARY}; echo {CANARY} >&2; exit 3"]},
    "rude": {"command": sys.executable, "args": ["-c", RUDE]},
    "one-line": {"command": f"absent --token {CANARY}"},
    "mistyped": {"command": "true", "env": f"TOKEN={CANARY}"},
}


def configure(deedlog, **settings):
    deedlog.env["DEEDLOG_LOG"] = "trace"
    web = Fixture(deedlog, transport="http").entry["url"]
    servers = {
        "fx": Fixture(deedlog).entry | {"env": {"TOKEN": f"{CANARY}-env"}},
        "web": {"url": f"{web}?token={CANARY}-url", "headers": {"Authorization": f"Bearer {CANARY}-header"}},
    }
    deedlog.configure(servers | BROKEN, approval={"require_for": ["destructive"]}, **settings)


def talk(client):
    """Puts the word wherever a caller or a server can write one."""
    for server in ("fx", "web"):
        intent = {"operation_type": "read", "reason": CANARY}
        echoed = client.call("call_tool_read", name=f"{server}:echo", args={CANARY: CANARY}, intent=intent)
        assert echoed["structuredContent"] == {CANARY: CANARY}
    failure = {"isError": True, "content": [{"type": "text", "text": CANARY}]}
    assert client.declare("read", "fx:answer", {"result": failure})["isError"]
    client.declare("read", "fx:answer", {"result": {"content": CANARY}})
    client.declare("read", "fx:repeat", {"text": CANARY, "times": 6000}, idempotency_key=CANARY)
    assert code(client.declare("destructive", "fx:shred", {"path": CANARY})) == "approval_required"
    assert code(client.declare("read", f"fx:{CANARY}")) == "unknown_tool"
    assert client.declare(CANARY, "fx:echo")["isError"]
    client.call("retrieve_tools", query=CANARY)
    assert not client.call("commit_memory", canonical_text=f"The user likes {CANARY}").get("isError")
    client.call("context_pack", query=CANARY)
    assert "error" in client.request(f"{CANARY}/list")
    assert "error" in client.request("resources/read", uri=f"file:///{CANARY}")
    assert client.declare("write", "fx:die", {"why": CANARY})["isError"]


def assert_clean(log, *secrets):
    assert not [word for word in (CANARY, *secrets) if word in log.path.read_text()]
    assert all({"timestamp", "level", "target"} <= set(line) for line in log.lines())


def assert_tells_of_calls(log):
    decided = log.lines("a call was decided")
    assert {"fx:echo", "web:echo", "fx:shred"} <= {line.get("tool") for line in decided}
    assert {line["decision"] for line in decided} == {"allowed", "denied", "held"}
    first_allowed = next(line for line in decided if line["decision"] == "allowed")
    assert log.lines("a call ended")[0]["call_id"] == first_allowed["call_id"]
    eventually(lambda: {line.get("server") for line in log.lines("a server is")} >= set(BROKEN))


def test_a_node_and_a_gateway_node_log_no_content_or_secret(deedlog, broker):
    configure(deedlog, nats={"url": broker.url.replace("//", f"//user:{CANARY}@")})
    node, url, node_log = start(deedlog, "serve")
    gateway, gateway_url, gateway_log = start_gateway(deedlog, url)
    agents = [deedlog.key(name, "agent") for name in ("near", "far")]
    admin = deedlog.key("admin", "admin")
    for at, agent in zip((url, gateway_url), agents, strict=True):
        talk(Http(at, agent))
        assert fetch(f"{at}/mcp?key={CANARY}", CANARY, b"{}")[0] == 401
        assert fetch(f"{at}/mcp", agent, CANARY.encode())[0] >= 400
    rest = Rest(url, admin)
    rest.post("/entries", events=[{"kind": "custom.note", "content": {"text": CANARY}}])
    rest.post("/entries", 400, events=CANARY)
    assert rest.get("/activity", grep=CANARY)["activities"]
    broker.stop()
    eventually(lambda: node_log.lines("not relaying"))
    node_log.after("is refused", lambda: deedlog.configure(nats=f"nats://user:{CANARY}@127.0.0.1"))

    for process, log in ((gateway, gateway_log), (node, node_log)):
        assert_tells_of_calls(log)
        eventually(lambda log=log: log.lines("sign-ins failed"))
        process.terminate()
        assert process.wait() == 0 and log.lines("stopped")
        assert_clean(log, *agents, admin)


def test_a_gateway_on_stdio_and_its_background_node_log_none_either(deedlog):
    configure(deedlog)
    deedlog.env["DEEDLOG_LOG_FORMAT"] = "json"
    log = Log(deedlog.root / "mcp.log")
    with log.path.open("w") as file:
        client = Stdio(deedlog, stderr=file)
    print(f"{CANARY} is no JSON", file=client.process.stdin, flush=True)
    talk(client)
    assert_tells_of_calls(log)
    client.close()
    assert_clean(log)
    background = (deedlog.data / "node.log").read_text()
    assert "listening on" in background and CANARY not in background

    unopened = deedlog.run("mcp", stdin=json.dumps({"jsonrpc": "2.0", "method": CANARY}) + "\n").stderr
    assert "no MCP session began" in unopened and CANARY not in unopened


@pytest.mark.parametrize("level", ["info", "off"])
def test_why_a_start_failed_is_a_line_of_json_too(deedlog, level):
    deedlog.configure(pins="hodl")
    failed = deedlog.run("serve", "--log-format", "json", status=2, env={"DEEDLOG_LOG": level})
    line = json.loads(failed.stderr)
    assert line["level"] == "ERROR" and 'deedlog.json:1: "pins"' in line["message"]


def test_a_bad_filter_is_named(deedlog):
    assert "DEEDLOG_LOG" in deedlog.run("status", status=2, env={"DEEDLOG_LOG": "deedlog=loud"}).stderr
