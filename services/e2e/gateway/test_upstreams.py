"""Servers that hang, die and change cost only their own tools, and leave nothing behind."""

import shlex
from pathlib import Path

import pytest
from harness import eventually
from mcp_peers import NEW, OLD, Fixture, Stdio, behind, code, ends_as, text

every_kind = pytest.mark.parametrize(
    ("era", "transport"), [(era, transport) for era in (OLD, NEW) for transport in ("stdio", "http")]
)


def in_shell(entry, before):
    return {
        "command": "sh",
        "args": ["-c", f"{before} exec {shlex.join([entry['command'], *entry['args']])}"],
    }


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] != "Z"
    except OSError:
        return False


def test_a_good_server_works_while_others_fail_or_hang(deedlog):
    bad = {"fails": {"command": "false"}, "hangs": {"command": "sleep", "args": ["999"]}}
    deedlog.configure({**bad, "fx": in_shell(Fixture(deedlog).entry, "echo a banner, not JSON;")})
    client = Stdio(deedlog)
    assert text(client.declare("read", "fx:name", {"name": "n"})) == "n"
    found = client.call("retrieve_tools", query="echo")["structuredContent"]
    assert found["tools"][0]["name"] == "fx:echo"
    assert {each["name"]: each["status"] for each in found["unavailable_servers"]} == {
        "fails": "failed",
        "hangs": "starting",
    }


def test_doctor_says_which_server_fails_and_why(deedlog):
    gone = Fixture(deedlog, transport="http")
    gone.process.kill()
    gone.process.wait()
    failing = {
        "missing": ({"command": "no-such-program"}, "cannot start no-such-program"),
        "crashes": ({"command": "sh", "args": ["-c", "echo no database >&2; exit 3"]}, "no database"),
        "unset": ({"command": "x", "env": {"A": "${NOT_SET_ANYWHERE}"}}, "NOT_SET_ANYWHERE is not set"),
        "socket": ({"type": "ws", **gone.entry}, "WebSocket"),
        "down": (gone.entry, "refused"),
        "slip": (Fixture(deedlog).entry | {"tools": {"shredd": {"agents": {}}}}, '"shredd"'),
    }
    good = {"good": Fixture(deedlog).entry}
    deedlog.configure(good | {name: entry for name, (entry, _) in failing.items()})
    report = {server["name"]: server for server in deedlog.json("doctor", status=1)["servers"]}
    assert report["good"] == {"name": "good", "status": "ready", "tools": 16}
    for name, (_, why) in failing.items():
        assert why in report[name]["problem"]
    deedlog.configure(good)
    assert "ready" in deedlog.run("doctor").stdout


@pytest.mark.parametrize("era", [OLD, NEW])
def test_a_tool_that_dies_before_it_replies_ran_once_and_the_next_call_works(deedlog, era):
    fixture = behind(deedlog, era)
    client = Stdio(deedlog)
    assert code(client.declare("write", "fx:die")) == "outcome_unknown"
    assert text(client.declare("read", "fx:name", {"name": "n"})) == "n"
    assert [call["name"] for call in fixture.calls()] == ["die", "name"]
    ends_as(deedlog, "unknown", "success")


@pytest.mark.parametrize("era", [OLD, NEW])
@pytest.mark.parametrize("tool", ["wait", "count"], ids=["before its reply", "within its stream"])
def test_an_http_server_that_dies_in_a_call_leaves_it_unknown(deedlog, era, tool):
    fixture = behind(deedlog, era, "http", surface="direct")
    client = Stdio(deedlog)
    call = client.begin(
        "tools/call", name=f"fx__{tool}", arguments={"until": "/never"}, _meta={"progressToken": 1}
    )
    eventually(fixture.calls) if tool == "wait" else client.receive(method="notifications/progress")
    fixture.process.kill()
    assert code(client.receive(id=call)["result"]) == "outcome_unknown"
    assert client.call("fx__echo")["isError"]
    assert deedlog.rows()[-1]["status"] == "unknown" and len(fixture.calls()) == 1


@pytest.mark.parametrize(("ending", "restarts"), [("close", 20), ("kill", 0)])
def test_no_process_is_left_after_reconnects_or_the_gateways_end(deedlog, ending, restarts):
    fixture = Fixture(deedlog)
    pids = deedlog.root / "pids"
    deedlog.configure({"fx": in_shell(fixture.entry, f"sleep 999 & echo $! $$ >>{pids};")})
    client = Stdio(deedlog)
    for _ in range(restarts):
        assert code(client.declare("write", "fx:die")) == "outcome_unknown"
    client.declare("read", "fx:echo")
    started = pids.read_text().split()
    assert len(started) == 2 * (restarts + 1)
    eventually(lambda: list(filter(is_running, started)) == started[-2:])
    client.close() if ending == "close" else client.process.kill()
    eventually(lambda: not any(map(is_running, started)))


@every_kind
def test_a_changing_tool_list_is_followed_and_announced(deedlog, era, transport):
    behind(deedlog, era, transport, surface="direct")
    client = Stdio(deedlog)
    assert "fx__fresh" not in client.tools()
    client.unread.clear()
    client.call("fx__add_tool", name="fresh")
    client.receive(method="notifications/tools/list_changed")
    eventually(lambda: "fx__fresh" in client.tools())
    assert text(client.call("fx__fresh")) == "new"
    client.call("fx__drop_tool", name="fresh")
    eventually(lambda: "fx__fresh" not in client.tools())
    assert code(client.call("fx__fresh")) == "unknown_tool"


@every_kind
def test_a_cancellation_reaches_the_server_and_the_record(deedlog, era, transport):
    fixture = behind(deedlog, era, transport, surface="direct")
    client = Stdio(deedlog)
    call = client.begin("tools/call", name="fx__wait", arguments={"until": "/never"})
    eventually(fixture.calls)
    client.send(method="notifications/cancelled", params={"requestId": call})
    eventually(lambda: fixture.calls("(cancelled)"))
    assert text(client.call("fx__name", name="next")) == "next"
    ends_as(deedlog, "cancelled", "success")


def test_a_call_cancelled_while_its_server_starts_is_never_sent(deedlog):
    fixture = Fixture(deedlog)
    gate = deedlog.root / "gate"
    deedlog.configure(
        {"fx": in_shell(fixture.entry, f"until [ -e {gate} ]; do sleep 0.05; done;")}, surface="direct"
    )
    client = Stdio(deedlog)
    call = client.begin("tools/call", name="fx__save", arguments={})
    client.send(method="notifications/cancelled", params={"requestId": call})
    client.request("ping")
    gate.touch()
    ends_as(deedlog, "cancelled")
    client.call("fx__echo")
    assert [call["name"] for call in fixture.calls()] == ["echo"]


@pytest.mark.parametrize(("ending", "status"), [("close", "cancelled"), ("kill", "unknown")])
def test_a_call_gets_an_outcome_when_its_client_or_gateway_goes(deedlog, ending, status):
    fixture = behind(deedlog, surface="direct")
    client = Stdio(deedlog)
    client.begin("tools/call", name="fx__wait", arguments={"until": "/never"})
    eventually(fixture.calls)
    client.close() if ending == "close" else client.process.kill()
    ends_as(deedlog, status)
