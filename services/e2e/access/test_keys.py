"""No key, no access; and a key does what its role allows."""

import grpc
import pytest
from harness import fetch, intent_call, mcp_over_http, notes, published_call
from rpc import Rpc

ROLES = ["agent", "publisher", "gateway", "viewer", "auditor", "reviewer", "admin"]


def test_no_method_or_route_answers_without_a_live_key(deedlog):
    _, url = deedlog.serve()
    rpc = Rpc(url, deedlog.key("admin", "admin"))
    revoked = deedlog.key("gone", "admin")
    assert fetch(f"{url}/api/v1/activity", revoked)[0] == 200
    deedlog.run("keys", "revoke", "gone")
    services = [
        rpc.pool.FindServiceByName(name) for name in rpc.reflection.get_services() if "reflection" not in name
    ]
    methods = [f"{service.full_name}/{method.name}" for service in services for method in service.methods]
    assert "deedlog.v1.Ledger/Append" in methods
    for key in (None, "dl_wrong", revoked):
        assert {rpc.code(method, key=key) for method in methods} == {"UNAUTHENTICATED"}
        for path in ("/api/v1/activity", "/api/v1/activity/summary", "/api/v1/activity/a", "/mcp"):
            assert fetch(url + path, key)[0] == fetch(url + path, key, b"{}")[0] == 401
        assert (
            "key"
            in deedlog.run("log", "--url", url, env={"DEEDLOG_KEY": key} if key else {}, status=1).stderr
        )
    with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
        Rpc(url, revoked).reflection.get_services()
    assert (fetch(f"{url}/healthz")[0], fetch(f"{url}/readyz")[0]) == (200, 200)


def test_each_role_may_do_just_its_own_work(deedlog):
    _, url = deedlog.serve()
    keys = {role: deedlog.key(role, role) for role in ROLES}
    rpc = Rpc(url, keys["admin"])
    readers = {"viewer", "auditor", "reviewer", "admin"}
    for method, request, allowed in [
        ("Ledger/Append", {"events": [{"kind": "custom.note"}]}, {"publisher", "gateway", "admin"}),
        ("Ledger/Read", {}, readers),
        ("Ledger/Subscribe", {}, readers),
        ("Gateway/Attach", {"gateway_id": "g"}, {"gateway", "admin"}),
        ("Admin/ListKeys", {}, {"admin"}),
        ("Admin/Status", {}, set(ROLES)),
    ]:
        codes = {role: rpc.code(method, key=key, **request) for role, key in keys.items()}
        assert codes == {role: "OK" if role in allowed else "PERMISSION_DENIED" for role in ROLES}, method
    for role in ROLES[:-1]:
        remote = {"env": {"DEEDLOG_KEY": keys[role]}, "status": 1}
        for command in (["stop"], ["keys", "revoke", "admin"], ["keys", "create", "x", "--role", "admin"]):
            assert "may not administer" in deedlog.run(*command, "--url", url, **remote).stderr


def test_content_is_for_auditors_and_a_viewer_sees_facts(deedlog):
    _, url = deedlog.serve()
    deedlog.append(published_call("a", content={"reason": "canary", "arguments": {"q": "canary"}}))
    for role, sees_row, sees_content in [
        ("auditor", True, True),
        ("viewer", True, False),
        ("agent", False, False),
    ]:
        key = deedlog.key(role, role)
        answers = [fetch(f"{url}/api/v1/activity{path}", key) for path in ("", "/a")]
        assert (answers[0][1]["data"]["total"], answers[1][0]) == ((1, 200) if sees_row else (0, 404))
        log = deedlog.run("log", "--url", url, env={"DEEDLOG_KEY": key}, status=0 if sees_row else 1).stdout
        assert ["canary" in str(answer) for answer in (*answers, log)] == [sees_content] * 3
        assert fetch(f"{url}/api/v1/activity?grep=canary", key)[0] == (403 if role == "viewer" else 200)


@pytest.mark.anyio
async def test_scopes_confine_an_agents_key_on_mcp(deedlog, work):
    _, url = deedlog.serve()
    for name, role, scope, may_read in [
        ("reader", "agent", ["--max-class", "read"], True),
        ("elsewhere", "agent", ["--server", "git"], False),
        ("auditor", "auditor", [], False),
    ]:
        async with mcp_over_http(url, deedlog.key(name, role, *scope)) as client:
            read = await intent_call(client, "read", "fs:read_text_file", path="plan.txt")
            write = await intent_call(client, "destructive", "fs:write_file", path="plan.txt", content="")
        assert (not read.is_error, write.is_error) == (may_read, True), name
    assert (work / "plan.txt").read_text() == "Friday"


def test_revoking_ends_a_keys_streams_and_holds_across_a_restart(deedlog):
    _, url = deedlog.serve()
    kept = deedlog.key("kept", "viewer")
    key = deedlog.key("feed", "auditor")
    feed = Rpc(url, key)("Ledger/Subscribe")
    assert next(feed).seq == 1
    deedlog.run("keys", "revoke", "feed")
    deedlog.append(notes(1))
    with pytest.raises(grpc.RpcError, match="revoked"):
        for entry in feed:
            assert entry.kind != "custom.note"

    deedlog.run("stop")
    _, url = deedlog.serve()
    listed = deedlog.json("keys", "list")["keys"]
    assert {key["name"]: bool(key.get("revoked_at")) for key in listed} == {"kept": False, "feed": True}
    renewed = deedlog.key("feed", "auditor")
    assert [fetch(f"{url}/api/v1/activity", key)[0] for key in (kept, key, renewed)] == [200, 401, 200]


def test_a_key_is_kept_only_as_a_hash_and_bad_ones_are_not_made(deedlog):
    deedlog.configure(storage={"compression": False})
    key = deedlog.key("one", "viewer")
    assert not any(key.encode() in file.read_bytes() for file in deedlog.data.rglob("*") if file.is_file())
    for name, role, status in [
        ("one", "viewer", 1),
        ("owner", "admin", 2),
        ("a b", "agent", 2),
        ("x", "root", 2),
    ]:
        deedlog.run("keys", "create", name, "--role", role, status=status)
    assert len(deedlog.entries()) == 1


def test_other_sites_are_refused_unless_the_config_admits_them(deedlog):
    deedlog.configure(allowed_origins=["https://dashboard.example"], allowed_hosts=["ledger.example"])
    (_, url) = deedlog.serve()
    key = deedlog.key("viewer", "viewer")
    for headers, status in [
        ({"Origin": url}, 200),
        ({"Origin": "https://dashboard.example"}, 200),
        ({"Origin": "https://other.example"}, 403),
        ({"Host": "ledger.example"}, 200),
        ({"Host": "other.example"}, 403),
    ]:
        assert fetch(f"{url}/api/v1/activity", key, **headers)[0] == status, headers
