"""One published policy, and suspensions, for every gateway and hook of a ledger."""

import json
import shutil
import signal

import pytest
from gateway_node import GatewayNode
from harness import fetch
from hooks import TOKEN
from mcp_peers import Http, Stdio, behind, text
from ruling import NO_SHREDDING, REFUNDS, decisions, outcome, policy_file, publish, rule, save, shred


@pytest.fixture
def gateways(deedlog):
    """Clients of the node's own gateway, of a gateway node and of `deedlog mcp`. Each has made a call."""
    behind(deedlog)
    _, url = deedlog.serve()
    key = deedlog.key("bot", "agent")
    edge = GatewayNode(deedlog, [url], deedlog.key("edge", "gateway"))
    clients = [Http(url, key), Http(edge.url, key), Stdio(deedlog, "--agent", "bot")]
    assert outcomes(clients) == ["ran"] * 3
    return edge, clients


def outcomes(clients, **options):
    return [outcome(shred(client, **options)) for client in clients]


def test_every_gateway_obeys_from_the_next_call_and_names_the_version(deedlog, gateways):
    _, clients = gateways
    assert publish(deedlog, NO_SHREDDING) == publish(deedlog, NO_SHREDDING) == 1
    assert outcomes(clients) == ["rule_denied"] * 3
    assert publish(deedlog, require_for=["fx:shred"]) == 2
    assert outcomes(clients) == ["approval_required"] * 3
    assert publish(deedlog) == 3
    assert outcomes(clients) == ["ran"] * 3
    assert [it["facts"].get("policy") for it in decisions(deedlog)] == [None] * 3 + [1] * 3 + [2] * 3 + [
        3
    ] * 3
    assert deedlog.rows()[0]["policy"] == deedlog.json("status")["policy"] == 3
    bundle = deedlog.root / "facts.bundle"
    deedlog.run("export", "--to", bundle, "--no-content")
    assert deedlog.json("replay")["ok"] and deedlog.json("replay", "--bundle", bundle)["ok"]


def test_a_gateway_that_is_behind_shows_and_makes_no_call_under_the_old_policy(deedlog, gateways):
    edge, clients = gateways
    edge.process.send_signal(signal.SIGSTOP)
    said = deedlog.run("rules", "publish", policy_file(deedlog, NO_SHREDDING)).stderr
    named = f"edge, process {edge.process.pid}"
    assert named in said and named in deedlog.json("status")["gateways_behind"]
    assert "GATEWAY BEHIND" in deedlog.run("status").stdout
    old = decisions(deedlog)[0]
    stale = {"kind": "intent.decided", "stream": "call/stale", "facts": old["facts"]}
    assert "has changed since" in deedlog.run("append", stdin=json.dumps(stale), status=1).stderr
    edge.process.send_signal(signal.SIGCONT)
    assert outcome(shred(clients[1])) == "rule_denied"
    assert named not in deedlog.json("status")["gateways_behind"]


def test_the_stricter_of_the_published_and_the_local_policy_wins(deedlog):
    lowered = {"tools": {"shred": {"class": "read"}}}
    anything = rule("anything", "true", "allow")
    behind(deedlog, entry=lowered, rules=[anything, REFUNDS])
    client = Stdio(deedlog, capabilities={"elicitation": {}})
    assert outcome(client.declare("read", "fx:shred")) == "ran"
    publish(
        deedlog,
        rule("saving", 'tool == "save"', "allow"),
        require_for=["write"],
        ask_user=False,
        expires_after="2h",
    )
    assert outcome(client.declare("read", "fx:shred")) == "approval_required"
    facts = decisions(deedlog)[-1]["facts"]
    assert (facts["class"], facts["held"]["ask_user"], facts["held"]["wait_ms"]) == (
        "destructive",
        False,
        7_200_000,
    )
    assert outcome(save(client, amount=1)) == "ran"
    assert outcome(save(Stdio(deedlog), amount=900)) == "approval_required"
    assert deedlog.json("replay")["ok"]


@pytest.mark.parametrize(
    "policy, problem",
    [
        ({"rules": [rule("r", f'args.a == "{TOKEN}"', "deny")]}, "holds a secret"),
        ({"rules": [rule("r", "true", "deny", f"Use {TOKEN}")]}, "holds a secret"),
        ({"approval": {"require_for": [TOKEN]}}, "holds a secret"),
        ({"rules": [rule("r", "true", "block")]}, "unknown value"),
        ({"rules": [rule("r", "true", "deny")] * 2}, "two rules"),
        ({"rule": [NO_SHREDDING], "approval": {}}, 'did you mean "rules"'),
        ({"approval": {"require_for": ["destructve"]}}, 'did you mean "destructive"'),
        ({"rules": [{"when": "true", "action": "deny"}]}, 'the key "name" is missing'),
        ({}, "an empty policy is"),
    ],
)
def test_a_policy_at_fault_is_not_published(deedlog, policy, problem):
    (path := deedlog.root / "policy.json").write_text(json.dumps(policy))
    said = deedlog.run("rules", "publish", path, status=2).stderr
    assert problem in said and TOKEN not in said and deedlog.entries() == []


def test_the_node_itself_refuses_a_secret_and_a_policy_cannot_be_erased(deedlog):
    _, url = deedlog.serve()
    body = json.dumps({"rules": [rule("r", f'args.a == "{TOKEN}"', "deny")]}).encode()
    status, answer = fetch(
        f"{url}/api/v1/policy", deedlog.key("root", "admin"), body, **{"Content-Type": "application/json"}
    )
    assert status == 400 and "holds a secret" in answer["error"]
    publish(deedlog, NO_SHREDDING)
    deedlog.run("erase", "--seq", deedlog.entries()[-1]["seq"], "--reason", "no", "--yes", status=None)
    assert deedlog.entries()[1]["content"]["rules"] == [NO_SHREDDING]


@pytest.mark.parametrize("whom", [["bot"], ["--run", "wild"], ["--all"]])
def test_a_suspension_refuses_the_next_call_everywhere_on_record(deedlog, gateways, whom):
    _, clients = gateways
    deedlog.run("suspend", *whom, "--reason", "It loops")
    refused = shred(clients[1], agent_run_id="wild")
    assert "owner has suspended" in text(refused) and "It loops" in text(refused)
    assert outcomes(clients, agent_run_id="wild") == ["suspended"] * 3
    assert outcome(shred(Stdio(deedlog, "--agent", "other"))) == ("suspended" if whom == ["--all"] else "ran")
    assert len([row for row in deedlog.rows("--status", "blocked") if row["code"] == "suspended"]) >= 4
    assert "It loops" in deedlog.run("status").stdout
    deedlog.run("resume", *whom)
    assert outcomes(clients, agent_run_id="wild") == ["ran"] * 3
    assert deedlog.json("replay")["ok"]


def test_a_suspended_hook_stays_so_across_a_restart_and_its_run_can_be_undone(machine):
    session = machine.session()
    call = session.call("Write", {"file_path": str(machine.project / "a"), "content": "a"})
    assert session.denial(call) is None
    (machine.project / "a").write_text("a")
    session.finish(call)
    assert "no call of that name" in machine.run("suspend", "claude").stderr
    assert "warning" not in machine.run("suspend", "--run", "last").stderr
    machine.run("stop")
    assert "has suspended the run" in session.denial(session.shell("ls"))
    assert machine.session().denial(session.shell("ls")) is None
    machine.run("undo", "--run", session.id, "--apply")
    assert not (machine.project / "a").exists()
    assert "say whom" in machine.run("resume", status=2).stderr
    machine.run("resume", "claude")
    machine.run("resume")
    assert session.denial(session.shell("ls")) is None
    assert "nobody is suspended" in machine.run("resume", status=1).stderr


def test_an_admin_undoes_a_run_that_is_suspended_and_over_its_count(deedlog, files):
    arguments = {"path": str(files / "plan.txt"), "content": "Never"}
    client = Stdio(deedlog)
    client.declare("destructive", "fs:write_file", arguments, agent_run_id="wild")
    publish(deedlog, rule("runaway", "run.destructive >= 1", "deny"))
    deedlog.run("suspend", "--all")
    assert outcome(client.call("apply_undo", run_id="wild")) == "suspended"
    deedlog.run("undo", "--run", "wild", "--apply")
    assert (files / "plan.txt").read_text() == "Friday" and deedlog.json("replay")["ok"]


def test_a_suspended_agent_changes_no_memory_by_any_way(deedlog):
    _, url = deedlog.serve()
    key = deedlog.key("bot", "agent")
    deedlog.run("suspend", "bot")
    memory = {"title": "Tea", "canonical_text": "The team drinks tea."}
    assert outcome(Http(url, key).call("commit_memory", **memory)) == "suspended"
    status, answer = fetch(
        f"{url}/api/v1/memory", key, json.dumps(memory).encode(), **{"Content-Type": "application/json"}
    )
    assert status == 403 and "suspended" in answer["error"]
    assert fetch(f"{url}/api/v1/controls", deedlog.key("other", "agent"))[1]["data"]["suspensions"] == []


def test_a_restore_lifts_no_suspension_and_no_policy(deedlog):
    publish(deedlog)
    deedlog.run("backup", "--to", deedlog.root / "backup")
    publish(deedlog, NO_SHREDDING)
    for command in (["suspend", "wild"], ["suspend", "tame"], ["resume", "tame"], ["stop"]):
        deedlog.run(*command)
    shutil.rmtree(deedlog.data)
    repeated = deedlog.json("restore", "--from", deedlog.root / "backup")["repeated"]
    assert (repeated["suspended"], repeated["published"], repeated["doubt"]) == (1, True, None)
    assert deedlog.json("rules", "list")["policy"]["rules"] == [NO_SHREDDING]
    assert [it["agent"] for it in deedlog.json("status")["suspensions"]] == ["wild"]
