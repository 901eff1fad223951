"""A key's identity is not its name: a later key of the same name inherits nothing."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from gateway_node import GatewayNode
from harness import eventually, fetch
from mcp_peers import Http, behind, code
from rest import Rest


def endpoints(deedlog):
    _, url = deedlog.serve()
    return url, GatewayNode(deedlog, [url], deedlog.key("edge", "gateway")).url


@pytest.mark.parametrize(
    ("how", "through_gateway"), [("revoked", False), ("revoked", True), ("expired", False)]
)
def test_a_later_key_has_none_of_the_calls_approvals_or_repeats(deedlog, how, through_gateway):
    fixture = behind(deedlog, approval={"require_for": ["destructive"]})
    url, gateway_url = endpoints(deedlog)
    endpoint = gateway_url if through_gateway else url
    old = deedlog.key("bot", "agent", *(["--expires", "8s"] if how == "expired" else []))
    client = Http(endpoint, old)
    client.declare("write", "fx:save", idempotency_key="once")
    approval = client.declare("destructive", "fx:shred", {"path": "a"})["structuredContent"]["approval_id"]
    deedlog.run("approvals", "approve", approval)
    if how == "revoked":
        deedlog.run("keys", "revoke", "bot")
    eventually(lambda: fetch(f"{url}/api/v1/me", old)[0] == 401)

    new = deedlog.key("bot", "agent")
    assert Rest(url, new).get("/activity")["total"] == 0
    Rest(url, new).get(f"/activity/{approval}", 404)
    client = Http(endpoint, new)
    assert code(client.declare("destructive", "fx:shred", {"path": "a"})) == "approval_required"
    client.declare("destructive", "fx:shred", {"path": "a"}, approval_id=approval)
    client.declare("write", "fx:save", idempotency_key="once")
    assert [call["name"] for call in fixture.calls()] == ["save", "save"]
    rows = deedlog.rows("--type", "tool_call")
    assert {(row["principal"], row["agent"]) for row in rows} == {("bot", "bot"), ("bot#2", "bot")}
    assert deedlog.json("replay")["ok"]


def test_a_gateway_still_records_the_outcome_of_a_replaced_keys_call(deedlog):
    fixture = behind(deedlog)
    _, gateway_url = endpoints(deedlog)
    client = Http(gateway_url, deedlog.key("bot", "agent", "--expires", "6s"))
    gate = deedlog.root / "gate"
    with ThreadPoolExecutor() as pool:
        arguments = {"name": "fx:wait", "args": {"until": str(gate)}, "intent": {"operation_type": "read"}}
        pool.submit(client.request, "tools/call", name="call_tool_read", arguments=arguments)
        eventually(fixture.calls)
        eventually(
            lambda: deedlog.run("keys", "create", "bot", "--role", "agent", status=None).returncode == 0
        )
        gate.touch()
    [outcome] = eventually(lambda: [it for it in deedlog.entries() if it["kind"] == "tool.completed"])
    assert outcome["actor"] == "bot"


def test_the_use_of_a_later_key_that_was_revoked_is_recorded(deedlog):
    _, url = deedlog.serve()
    for _ in range(2):
        key = deedlog.key("bot", "viewer")
        deedlog.run("keys", "revoke", "bot")
    assert fetch(f"{url}/api/v1/me", key)[0] == 401
    eventually(lambda: deedlog.entries()[-1]["facts"] == {"reason": "revoked_key", "name": "bot", "count": 1})


def test_ask_user_is_on_record_only_for_a_key_that_was_given_it(deedlog):
    deedlog.key("desk", "agent", "--ask-user")
    deedlog.key("robot", "agent")
    assert [entry["facts"]["grant"].get("ask_user") for entry in deedlog.entries()] == [True, None]
    assert [key["ask_user"] for key in deedlog.json("keys", "list")["keys"]] == [True, False]
