"""A key that is revoked, or expires, opens nothing more anywhere, and its use is recorded."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from gateway_node import GatewayNode
from harness import eventually, fetch
from mcp_peers import behind
from open_streams import MCP_STREAMS, NODE_STREAMS, begin_session, ping, send


def failed_sign_ins(deedlog):
    return [entry for entry in deedlog.entries() if entry["kind"] == "key.sign_ins_failed"]


def counts(deedlog):
    totals = {}
    for entry in failed_sign_ins(deedlog):
        kind = (entry["actor"], entry["facts"]["reason"], entry["facts"].get("name"))
        totals[kind] = totals.get(kind, 0) + entry["facts"]["count"]
    return totals


@pytest.mark.parametrize("how", ["revoked", "expired"])
def test_a_lapse_ends_every_open_stream_on_the_node_and_its_gateways(deedlog, how):
    behind(deedlog, surface="direct")
    _, url = deedlog.serve()
    gateway = GatewayNode(deedlog, [url], deedlog.key("edge", "gateway"))
    key = deedlog.key("ana", "admin", *(["--expires", "10s"] if how == "expired" else []))
    ends = [begin(url, key) for begin in NODE_STREAMS] + [begin(gateway.url, key) for begin in MCP_STREAMS]
    if how == "revoked":
        deedlog.run("keys", "revoke", "ana")
    for wait_for_end in ends:
        wait_for_end()
    for endpoint in (url, gateway.url):
        status, body = fetch(f"{endpoint}/mcp", key, b"{}")
        assert status == 401 and how in body["error"]
    eventually(lambda: counts(deedlog) == {(actor, f"{how}_key", "ana"): 1 for actor in ("node", "edge")})


def test_an_expiry_is_a_time_a_date_or_a_length_and_outlasts_a_restart(deedlog):
    def expiry(name, given):
        made = deedlog.json("keys", "create", name, "--role", "viewer", "--expires", given)
        return datetime.fromisoformat(made["expires_at"])

    before = datetime.now(UTC)
    assert before <= expiry("a", "90d") - timedelta(days=90) <= datetime.now(UTC)
    assert (
        expiry("b", "2099-01-31")
        == expiry("c", "2099-01-31T01:00:00+01:00")
        == datetime(2099, 1, 31, tzinfo=UTC)
    )
    for given, says in [("2020-01-01", "in the future"), ("-2h", "in the future"), ("soon", "RFC 3339")]:
        assert (
            says
            in deedlog.run("keys", "create", "x", "--role", "viewer", f"--expires={given}", status=2).stderr
        )

    brief = deedlog.key("brief", "viewer", "--expires", "2s")
    lasting = deedlog.key("d", "viewer", "--expires", "1h")
    _, url = deedlog.serve()
    eventually(lambda: fetch(f"{url}/api/v1/activity", brief)[0] == 401)
    renewed = deedlog.key("brief", "viewer")
    assert [fetch(f"{url}/api/v1/activity", key)[0] for key in (brief, lasting, renewed)] == [401, 200, 200]
    assert "2099-01-31" in deedlog.run("keys", "list").stdout


def test_a_key_that_revokes_itself_gets_its_answer(deedlog):
    _, url = deedlog.serve()
    remote = {"env": {"DEEDLOG_KEY": deedlog.key("root", "admin")}}
    assert deedlog.json("keys", "revoke", "root", "--url", url, **remote)["revoked_at"]


def test_an_mcp_session_serves_only_the_key_that_began_it(deedlog):
    _, url = deedlog.serve()
    ana = deedlog.key("ana", "agent")
    bea = deedlog.key("bea", "agent")
    session = begin_session(url, ana)
    assert [send(method, f"{url}/mcp", bea, session).status_code for method in ("GET", "DELETE")] == [
        404,
        404,
    ]
    assert (ping(url, bea, session), ping(url, ana, session)) == (404, 200)
    deedlog.run("keys", "revoke", "ana")
    narrower = deedlog.key("ana", "agent", "--server", "fs")
    assert (ping(url, ana, session), ping(url, narrower, session)) == (401, 404)


def test_a_flood_of_bad_keys_is_counted_in_few_entries_and_hides_no_revoked_key(deedlog):
    _, url = deedlog.serve()
    gone = deedlog.key("gone", "viewer")
    deedlog.run("keys", "revoke", "gone")
    keys = [gone if number == 150 else f"dl_guess{number}" for number in range(301)] + [None]
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda key: fetch(f"{url}/api/v1/activity", key)[0], keys)) == {401}
    expected = {("node", "unknown_key", None): 300, ("node", "revoked_key", "gone"): 1}
    eventually(lambda: counts(deedlog) == expected, seconds=120)
    # The pause between entries doubles, so even a flood that took a minute makes no more.
    assert len(recorded := failed_sign_ins(deedlog)) <= 9
    assert recorded[0]["content"] == {"from": "127.0.0.1"} and "guess" not in str(recorded)
    assert deedlog.json("replay")["ok"]
