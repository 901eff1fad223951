"""A running gateway takes up a changed config, and no call suffers for it."""

import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import eventually
from mcp_peers import Fixture, Http, Stdio, behind, code, statuses, text
from observing import Log, Scrape, start, start_gateway

HOLD = {"require_for": ["destructive"]}
RELOADED = "the config was reloaded"
REFUSED = "the config is refused"


def reload(deedlog, log, servers, **settings):
    return log.after(RELOADED, lambda: deedlog.configure(servers, **settings))


def on_stdio(deedlog):
    log = Log(deedlog.root / "mcp.log")
    with log.path.open("w") as file:
        return Stdio(deedlog, "--log-format", "json", stderr=file), log


def runs(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("command", ["serve", "gateway", "mcp"])
def test_new_rules_and_servers_count_and_an_unchanged_server_keeps_its_process(deedlog, command):
    fixture = behind(deedlog)
    if command == "mcp":
        client, log = on_stdio(deedlog)
    else:
        _, url, log = start(deedlog, "serve")
        if command == "gateway":
            _, url, log = start_gateway(deedlog, url)
        client = Http(url, deedlog.key("web", "agent"))
    assert text(client.declare("destructive", "fx:shred")) == "shredded"

    stricter = fixture.entry | {"tools": {"echo": {"class": "write"}}}
    line = reload(
        deedlog, log, {"fx": stricter, "new": Fixture(deedlog, transport="http").entry}, approval=HOLD
    )
    assert (line["added"], line.get("removed"), line.get("restarted")) == ("new", None, None)
    assert code(client.declare("destructive", "fx:shred")) == "approval_required"
    assert code(client.declare("read", "fx:echo")) == "annotation_mismatch"
    assert not client.declare("write", "fx:echo").get("isError")
    assert not client.declare("read", "new:echo").get("isError")
    assert "new:echo" in text(client.call("retrieve_tools", query="echo"))

    assert len({call["pid"] for call in fixture.calls()}) == 1
    assert [entry["kind"] for entry in deedlog.entries()].count("rules.declared") == 2
    assert deedlog.json("replay")["ok"]


@pytest.mark.parametrize("change", ["removed", "restarted"])
def test_a_call_under_way_ends_on_its_old_server_which_then_stops(deedlog, change):
    fixture = behind(deedlog)
    go = deedlog.root / "go"
    client, log = on_stdio(deedlog)
    arguments = {"name": "fx:wait", "args": {"until": str(go)}, "intent": {"operation_type": "read"}}
    waiting = client.begin("tools/call", name="call_tool_read", arguments=arguments)
    old = eventually(lambda: fixture.calls("wait"))[0]["pid"]

    servers = {"fx": fixture.entry | {"env": {"MOOD": "new"}}} if change == "restarted" else {}
    assert reload(deedlog, log, servers)[change] == "fx"
    after = client.declare("read", "fx:environment")["structuredContent"]
    assert after["MOOD"] == "new" if servers else after["code"] == "unknown_tool"
    assert runs(old) and statuses(deedlog)[0] == "running"

    go.touch()
    assert client.receive(id=waiting)["result"]["structuredContent"] == {"waited": True}
    eventually(lambda: not runs(old))
    assert statuses(deedlog)[0] == "success"
    assert "call.abandoned" not in [entry["kind"] for entry in deedlog.entries()]


def test_no_call_fails_while_its_server_is_replaced_again_and_again(deedlog):
    fixture = behind(deedlog)
    done = threading.Event()
    node, url, log = start(deedlog, "serve")
    client = Http(url, deedlog.key("web", "agent"))

    def keep_calling(_):
        answers = []
        while len(answers) < 240 and not done.wait(0.02):
            answers.append(client.declare("read", "fx:environment")["structuredContent"].get("ROUND"))
        return answers

    def replace(number):
        staged = deedlog.root / "staged.json"
        staged.write_text(json.dumps({"mcpServers": {"fx": fixture.entry | {"env": {"ROUND": number}}}}))
        staged.replace(deedlog.config)
        node.send_signal(signal.SIGHUP)

    log.after(RELOADED, lambda: replace(0))
    with ThreadPoolExecutor(4) as pool:
        callers = pool.map(keep_calling, range(4))
        try:
            for number in range(1, 7):
                eventually(lambda seen=number: len({call["pid"] for call in fixture.calls()}) >= seen)
                log.after(RELOADED, lambda number=number: replace(number))
        finally:
            done.set()
        callers = list(callers)

    assert all(None not in answers and answers == sorted(answers) for answers in callers)
    assert statuses(deedlog) == ["success"] * sum(map(len, callers)) == ["success"] * len(fixture.calls())
    eventually(lambda: sum(map(runs, {call["pid"] for call in fixture.calls()})) <= 1)


def test_a_bad_config_leaves_the_old_one_in_force_and_says_why(deedlog):
    fixture = behind(deedlog, approval=HOLD)
    _, url, log = start(deedlog, "serve")
    client = Http(url, deedlog.key("web", "agent"))
    viewer = deedlog.key("prometheus", "viewer")
    faults = {
        '{\n"mcpServers": {\n': "deedlog.json:2: ",
        '{\n\n"approval": {"require_fro": []}}': 'deedlog.json:3: unknown key "require_fro"',
        "": "deedlog.json: it is empty",
        None: "deedlog.json: it is gone",
    }
    for written, why in faults.items():
        spoil = deedlog.config.unlink if written is None else lambda it=written: deedlog.config.write_text(it)
        assert why in log.after(REFUSED, spoil)["error"]
        assert code(client.declare("destructive", "fx:shred")) == "approval_required"
        assert Scrape(url, viewer)("config_refused") == 1

    reload(deedlog, log, {"fx": fixture.entry})
    assert text(client.declare("destructive", "fx:shred", {"path": "other"})) == "shredded"
    assert Scrape(url, viewer)("config_refused") == 0


def test_what_needs_a_restart_is_named_and_the_rest_is_taken_up(deedlog):
    servers = {"fx": behind(deedlog).entry}
    _, url, log = start(deedlog, "serve")
    client = Http(url, deedlog.key("web", "agent"))
    viewer = deedlog.key("prometheus", "viewer")
    for _ in range(2):
        reload(deedlog, log, servers, surface="direct", retention={"max_age": "90d"}, approval=HOLD)
        assert Scrape(url, viewer)("config_needs_restart") == 2
    assert {line["settings"] for line in log.lines("until a restart")} == {"surface, retention"}
    assert code(client.declare("destructive", "fx:shred")) == "approval_required"

    reload(deedlog, log, servers)
    assert Scrape(url, viewer)("config_needs_restart") == 0


def test_a_hang_up_reads_the_files_that_the_config_names_and_their_secrets_are_masked(deedlog):
    variables = deedlog.root / "server.env"
    variables.write_text("TOKEN=first-of-two-values\n")
    behind(deedlog, entry={"envFile": str(variables)})
    client, log = on_stdio(deedlog)
    variables.write_text("TOKEN=second-of-two-values\n")
    assert log.after(RELOADED, lambda: client.process.send_signal(signal.SIGHUP))["restarted"] == "fx"

    assert client.declare("read", "fx:environment")["structuredContent"]["TOKEN"] == "second-of-two-values"
    client.declare("read", "fx:echo", {"text": "first-of-two-values, second-of-two-values"})
    assert "of-two-values" not in json.dumps(deedlog.entries())


def test_a_client_of_the_direct_surface_is_told_to_list_again(deedlog):
    entry = behind(deedlog, surface="direct").entry
    client, log = on_stdio(deedlog)
    assert "fx__echo" in client.tools()
    client.unread.clear()
    reload(deedlog, log, {"renamed": entry}, surface="direct")
    client.receive(method="notifications/tools/list_changed")
    assert {name.partition("__")[0] for name in client.tools() if "__" in name} == {"renamed"}


def test_a_reload_does_not_release_a_changed_tool(deedlog):
    entry = behind(deedlog, pins="hold").entry
    client, log = on_stdio(deedlog)
    client.declare("read", "fx:echo")
    client.declare("write", "fx:add_tool", {"name": "save"})
    eventually(lambda: log.lines("not as pinned"))
    reload(deedlog, log, {"fx": entry}, pins="hold", approval=HOLD)
    assert code(client.declare("write", "fx:save")) == "tool_changed"
