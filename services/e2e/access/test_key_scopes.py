"""A key's scopes hold in every API, and what lies outside them is not even hinted at."""

import json

from harness import fetch, published_call
from mcp_peers import Fixture, Http, code
from rpc import Rpc


def two_servers(deedlog, **settings):
    """`open` and `vault` have the same tools; `broken` does not start."""
    entry = Fixture(deedlog).entry
    deedlog.configure({"open": entry, "vault": entry, "broken": {"command": "false"}}, **settings)
    return deedlog.serve()[1]


def test_no_search_count_or_error_shows_a_tool_outside_the_catalog(deedlog):
    url = two_servers(deedlog)
    key = deedlog.key("ana", "agent", "--server", "open", "--max-class", "read")
    client = Http(url, key)
    everything = client.call("retrieve_tools", query="*", limit=100)
    context = client.call("get_context")
    shown = [
        everything,
        context,
        client.call("retrieve_tools", query="save shred die"),
        client.declare("read", "open:shre"),
        client.declare("read", "open:sav"),
        client.declare("read", "vaul:echo"),
    ]
    assert not [word for word in ("vault", "broken", "shred", ":save") if word in json.dumps(shown)]
    found = everything["structuredContent"]["tools"]
    totals = context["structuredContent"]["totals"]
    assert totals == {"servers": 1, "tools": len(found), "read": len(found), "write": 0, "destructive": 0}
    assert context["structuredContent"]["servers"][0]["tools"] == len(found) > 0

    for hidden, absent in [("vault:echo", "fault:echo"), ("broken:echo", "brokem:echo")]:
        answers = [client.declare("read", name)["structuredContent"] for name in (hidden, absent)]
        assert json.dumps(answers[0]).replace(hidden, absent) == json.dumps(answers[1])
    own = client.call("list_activity", status="blocked")["structuredContent"]["activities"]
    assert {(row["code"], row["class"]) for row in own} == {("unknown_tool", None)}


def test_the_direct_surface_lists_and_calls_only_the_catalog(deedlog):
    url = two_servers(deedlog, surface="direct")
    client = Http(url, deedlog.key("ana", "agent", "--server", "open", "--max-class", "read"))
    assert {name.split("__")[0] for name in client.tools()} == {"open"} and "open__save" not in client.tools()
    # `name` wants its argument in a header too, which only a tool that exists could object to.
    assert (
        code(client.call("vault__name", name="x"))
        == code(client.call("fault__name", name="x"))
        == "unknown_tool"
    )


def test_the_highest_class_holds_for_memory_over_grpc_as_over_mcp(deedlog):
    _, url = deedlog.serve()
    keys = {
        limit: deedlog.key(limit, "agent", "--max-class", limit) for limit in ("read", "write", "destructive")
    }
    rpc = Rpc(url, keys["write"])
    memory_id = rpc("Memory/Commit", canonical_text="The release train leaves on Friday.").memory.id
    for method, tool, request, allowed in [
        ("Memory/ContextPack", "context_pack", {"query": "train"}, {"read", "write", "destructive"}),
        ("Memory/Commit", "commit_memory", {"canonical_text": "Builds use mold."}, {"write", "destructive"}),
        ("Memory/Forget", "forget_memory", {"memory_id": memory_id}, {"destructive"}),
    ]:
        by_grpc = {
            name for name, key in keys.items() if rpc.code(method, key=key, **request) != "PERMISSION_DENIED"
        }
        answers = {
            name: Http(url, key).call(tool, **request)["structuredContent"] for name, key in keys.items()
        }
        by_mcp = {name for name, answer in answers.items() if answer.get("code") != "not_permitted"}
        assert by_grpc == by_mcp == allowed, method


def test_a_reader_with_scopes_sees_the_calls_within_them_and_not_the_whole_ledger(deedlog):
    _, url = deedlog.serve()
    deedlog.append(
        published_call("a", server="fs", project_id="red", run_id="r", **{"class": "read"})
        + published_call("b", server="git", project_id="red", run_id="r", **{"class": "write"})
        + published_call("c", server="git", organization_id="acme", run_id="r", **{"class": "read"})
    )
    for role, flag, value, sees in [
        ("auditor", "--server", "fs", "a"),
        ("viewer", "--project", "red", "ab"),
        ("reviewer", "--organization", "acme", "c"),
        ("auditor", "--max-class", "read", "ac"),
    ]:
        key = deedlog.key(value, role, flag, value)
        rpc = Rpc(url, key)
        for rows in (rpc("Activity/List").activities, rpc("Activity/Export")):
            assert sorted(row.id for row in rows) == list(sees), flag
        assert rpc("Activity/Summarize").total == len(sees)
        assert next(rpc("Activity/Watch", from_seq=1)).id == sees[0]
        assert [call for call in "abc" if fetch(f"{url}/api/v1/activity/{call}", key)[0] == 200] == list(sees)
        assert not rpc("Runs/List").runs
        assert {rpc.code(method) for method in ("Ledger/Read", "Ledger/Subscribe")} == {"PERMISSION_DENIED"}


def test_a_gateway_pins_only_the_servers_within_its_scopes(deedlog):
    _, url = deedlog.serve()
    rpc = Rpc(url, deedlog.key("edge", "gateway", "--server", "ours"))
    for server in ("ours", "theirs"):
        rpc(
            "Tools/Observe",
            server_name=server,
            server_id="s",
            tools=[{"name": "t", "digest": "d", "definition": "{}"}],
        )
    assert [tool["name"] for tool in deedlog.json("tools", "list")["tools"]] == ["ours:t"]


def test_a_scope_that_the_role_has_no_use_for_is_pointed_out(deedlog):
    create = ["keys", "create", "--server", "fs"]
    assert "--user" in deedlog.run(*create, "a", "--role", "publisher", "--user", "ana").stderr
    assert "can make keys" in deedlog.run(*create, "b", "--role", "admin").stderr
    assert "warning" not in deedlog.run(*create, "c", "--role", "agent").stderr
