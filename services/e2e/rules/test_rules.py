"""Rules in the config, at a gateway: what they stop, what is recorded, and what a replay makes of it."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hooks import TOKEN
from mcp_peers import Stdio, behind, over_http, text
from ruling import NO_SHREDDING, REFUNDS, decisions, outcome, policy_file, rule, save, shred


def test_a_rule_holds_by_an_argument_and_the_approved_call_runs(deedlog):
    fixture = behind(deedlog, rules=[REFUNDS])
    client = Stdio(deedlog)
    assert outcome(save(client, amount=500)) == "ran"
    held = save(client, amount=500.5)
    assert outcome(held) == "approval_required"
    assert "The rule 'big refunds' holds it: Finance approves these." in text(held)
    [waiting] = deedlog.json("approvals", "list")["approvals"]
    assert waiting["rules"] == ["big refunds"] and "Finance" in waiting["message"]
    assert len(fixture.calls()) == 1

    deedlog.run("approvals", "approve", waiting["id"])
    assert outcome(save(client, amount=500.5)) == "ran"
    row = deedlog.json("activity", "show", waiting["id"])
    assert (row["status"], row["rules"]) == ("success", ["big refunds"])
    assert deedlog.json("replay")["evaluated_afresh"] == 2


def test_deny_beats_hold_and_allow_lifts_only_require_for(deedlog):
    rules = [
        rule("all is well", "true", "allow"),
        rule("wait", 'tool == "shred"', "hold"),
        NO_SHREDDING,
        REFUNDS,
    ]
    fixture = behind(deedlog, rules=rules, approval={"require_for": ["write"]})
    client = Stdio(deedlog)
    denied = shred(client)
    assert outcome(denied) == "rule_denied" and "'no shredding' denies it: Nothing is shredded" in text(
        denied
    )
    assert outcome(save(client, amount=900)) == "approval_required"
    assert outcome(save(client, amount=9)) == "ran"
    assert outcome(save(over_http(deedlog, "--max-class", "read"), amount=9)) == "unknown_tool"
    assert len(fixture.calls()) == 1 and deedlog.json("replay")["ok"]


def test_a_rule_that_fails_holds_the_call_and_says_why(deedlog):
    behind(deedlog, rules=[rule("limit", "args.amount > 500", "deny")])
    client = Stdio(deedlog)
    held = save(client, amount="9,000")
    assert outcome(held) == "approval_required" and "> does not take (string, int)" in text(held)
    assert 'there is no key "amount"' in text(save(client))
    assert outcome(client.call("retrieve_tools", query="save")) == "ran"
    assert deedlog.json("replay")["ok"]


@pytest.mark.parametrize("when", ['tool == "é\t" && && 1', 'tool == "a" ||\n  toool == "b"'])
def test_a_rule_that_does_not_compile_is_a_config_error_with_its_place(deedlog, when):
    written = f'   "when": {json.dumps(when)}}}]}}'
    deedlog.configure()
    deedlog.config.write_text('{"rules": [\n  {"name": "slip", "action": "deny",\n' + written)
    column = 1 + max(written.rfind("&& 1"), written.rfind("toool"))
    said = deedlog.run("rules", "list", status=2).stderr
    assert 'deedlog.json:3: the rule "slip" does not compile' in said and f"(line 3, column {column})" in said


def test_rules_see_secrets_and_the_record_does_not(deedlog):
    secret = rule("tokens", 'has(args.note) && args.note.startsWith("ghp_a")', "deny")
    behind(deedlog, rules=[secret, rule("none", 'paths.exists(p, p == "/")', "deny")])
    client = Stdio(deedlog)
    assert outcome(save(client, note=TOKEN)) == "rule_denied"
    assert outcome(save(client, command="sshpass -p xy/lo.secret9 ssh host cat a.txt")) == "ran"
    record = json.dumps(deedlog.entries())
    assert TOKEN not in record and "lo.secret9" not in record
    replayed = deedlog.json("replay")
    assert (replayed["ok"], replayed["decisions"], replayed["evaluated_afresh"]) == (True, 2, 0)


def test_a_path_is_judged_as_its_server_reads_it(deedlog):
    folder, server = deedlog.filesystem()
    (folder / "keys").mkdir()
    deedlog.configure(
        {"fs": server}, rules=[rule("keys", f'paths.exists(p, p.startsWith("{folder}/keys/"))', "deny")]
    )
    client = Stdio(deedlog)
    for path in ("keys/a", f"{folder}/x/../keys/a"):
        assert (
            outcome(client.declare("destructive", "fs:write_file", {"path": path, "content": ""}))
            == "rule_denied"
        )
    inputs = decisions(deedlog)[0]["content"]["inputs"]
    assert (inputs["folder"], inputs["paths"]) == (str(folder), [f"{folder}/keys/a"])


def test_a_runs_count_spans_gateways_and_holds_against_calls_side_by_side(deedlog):
    fixture = behind(
        deedlog, rules=[rule("runaway", 'class == "destructive" && run.destructive >= 5', "deny")]
    )
    web = over_http(deedlog)
    assert [outcome(shred(Stdio(deedlog), agent_run_id="r")) for _ in range(2)] == ["ran"] * 2
    with ThreadPoolExecutor(8) as pool:
        outcomes = list(pool.map(lambda _: outcome(shred(web, agent_run_id="r")), range(8)))
    assert (outcomes.count("ran"), outcomes.count("rule_denied"), len(fixture.calls())) == (3, 5, 5)
    assert outcome(shred(web, agent_run_id="another")) == "ran"
    assert decisions(deedlog)[-2]["facts"]["inputs"]["run"] == {"read": 0, "write": 0, "destructive": 5}
    assert deedlog.json("replay")["ok"]


def test_a_decision_replays_after_erasure_and_a_forged_one_does_not(deedlog):
    behind(deedlog, rules=[REFUNDS | {"action": "deny"}])
    client = Stdio(deedlog)
    ran, denied = save(client, amount=1), save(client, amount=900)
    deedlog.run("erase", "--call", denied["_meta"]["deedlog"]["call_id"], "--reason", "asked", "--yes")
    replayed = deedlog.json("replay")
    assert (replayed["ok"], replayed["decisions"], replayed["evaluated_afresh"]) == (True, 2, 1)

    honest = decisions(deedlog)[0]
    assert outcome(ran) == "ran"
    invented = {"matched": [{"name": "made up", "source": "config", "action": "allow"}]}
    forgeries = [
        (honest["facts"], honest["content"] | {"arguments": {"amount": 900}}),
        (honest["facts"] | {"inputs": honest["facts"]["inputs"] | invented}, None),
    ]
    deedlog.append(
        {"kind": "intent.decided", "stream": f"call/forged{number}", "facts": facts, "content": content}
        for number, (facts, content) in enumerate(forgeries)
    )
    assert [found["replayed"] for found in deedlog.json("replay", status=1)["changed"]] == [
        "other rules match it: [big refunds]",
        "it names a rule that its rules do not have",
    ]


def test_a_draft_is_tried_on_the_past(deedlog):
    behind(deedlog, rules=[NO_SHREDDING])
    client = Stdio(deedlog)
    calls = [save(client, amount=1), save(client, amount=900), shred(client)]
    calls += [
        save(client, amount=900, note=TOKEN),
        save(client, amount=2),
        client.declare("read", "fx:echo", {"a": TOKEN}),
    ]
    _, large, shredding, masked, erased, last = [call["_meta"]["deedlog"]["call_id"] for call in calls]
    deedlog.run("erase", "--call", erased, "--reason", "asked", "--yes")

    def tried(*rules, since=()):
        found = deedlog.json("rules", "test", policy_file(deedlog, *rules), *since)
        return [
            [(it["id"], it["why"]) for it in found[kind]["listed"]]
            for kind in ("stopped", "passed", "unjudged")
        ]

    unjudged = [(masked, "its arguments were masked"), (erased, "its arguments were erased")]
    assert tried(REFUNDS) == [[(large, None)], [(shredding, None)], unjudged]
    assert "It cannot judge: 2" in deedlog.run("rules", "test", deedlog.root / "policy.json").stdout
    since = ("--since", deedlog.json("activity", "show", last)["timestamp"])
    assert tried(rule("busy", "run.write >= 4", "hold"), since=since) == [[(last, None)], [], []]

    other = deedlog.root / "other.json"
    other.write_text(json.dumps({"rules": [REFUNDS]}))
    assert [found["id"] for found in deedlog.json("replay", "--with-config", other)["changed"]] == [
        large,
        shredding,
    ]
