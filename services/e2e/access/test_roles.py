"""Every role against every RPC, route and tool, as roles.txt says. One with no row there fails."""

import json
import re
from pathlib import Path

import grpc
import httpx2
import pytest
from gateway_node import GatewayNode
from harness import fetch
from issuer import Issuer
from mcp_peers import Http, behind
from rpc import Rpc

CALLERS = ["none", "agent", "publisher", "gateway", "viewer", "auditor", "reviewer", "relayed", "admin"]
CLAIM = {"name": "admin", "grant": {"role": "admin", "profile": "admin_agent"}}
# The routes that openapi.json does not describe.
UNDESCRIBED = {
    "GET /",
    "GET /.well-known/oauth-protected-resource",
    "GET /api/v1/openapi.json",
    "GET /healthz",
    "GET /metrics",
    "GET /readyz",
    "POST /mcp",
}


def table(section):
    """By name, in the file's order: the callers who are let through, and the request."""
    lines = Path(__file__).with_name("roles.txt").read_text().split(f"[{section}]\n")[1].split("\n\n")[0]
    rows = [re.fullmatch(r"(.+?) +((?:[x.] ?){9})(\{.*)?", line).groups() for line in lines.splitlines()]
    return {
        name: (
            {caller for caller, cell in zip(CALLERS, cells.split(), strict=True) if cell == "x"},
            json.loads(request or "{}"),
        )
        for name, cells, request in rows
    }


def check(rows, lets_through):
    """Tries every cell, and names all those that differ."""
    wrong = [
        f"{name}: {caller} is {'refused' if caller in allowed else 'let through'}"
        for name, (allowed, request) in rows.items()
        for caller in CALLERS
        if lets_through(name, caller, request) != (caller in allowed)
    ]
    assert not wrong, "\n".join(wrong)


def tool_lets_through(result):
    code = result["structuredContent"]["code"] if result.get("isError") else None
    assert code != "ledger_unavailable", result
    return code not in ("not_permitted", "unknown_tool")


def start(deedlog, **settings):
    """A node's URL, and each role's key."""
    behind(deedlog, **settings)
    return deedlog.serve()[1], {
        role: deedlog.key(role, role) for role in CALLERS if role not in ("none", "relayed")
    }


def headers(keys, caller):
    if caller == "relayed":
        return {"x-api-key": keys["gateway"], "deedlog-principal": json.dumps(CLAIM)}
    return {"x-api-key": keys[caller]} if caller in keys else {}


def test_every_role_against_every_rpc(deedlog):
    url, keys = start(deedlog)
    rpc = Rpc(url, keys["admin"])
    rows = table("rpc")
    services = [rpc.pool.FindServiceByName(name) for name in rpc.reflection.get_services()]
    methods = {
        f"{service.full_name.removeprefix('deedlog.v1.')}/{method.name}": method
        for service in services
        for method in service.methods
    }
    # Each version of reflection lists only itself.
    twin = "grpc.reflection.v1.ServerReflection/ServerReflectionInfo"
    methods[twin] = methods[twin.replace("v1", "v1alpha")]
    assert set(methods) == set(rows)
    sends = {name: rpc.method(name) for name in rows if name != twin}
    sends[twin] = lambda _, key, metadata: rpc.channel.unary_stream(f"/{twin}")(b"", metadata=metadata)

    def lets_through(name, caller, request):
        try:
            answer = sends[name](request, key=None, metadata=list(headers(keys, caller).items()))
            # A stream that is refused has no headers of its own.
            if methods[name].server_streaming and not answer.initial_metadata():
                list(answer)
        except grpc.RpcError as error:
            status = error.code().name
            assert status not in ("UNIMPLEMENTED", "UNAVAILABLE", "INTERNAL"), (name, caller, error)
            return status != ("UNAUTHENTICATED" if caller == "none" else "PERMISSION_DENIED")
        if methods[name].server_streaming:
            answer.cancel()
        return name != "Gateway/CallTool" or tool_lets_through(json.loads(answer.result_json))

    check(rows, lets_through)


def test_every_role_against_every_route(deedlog):
    issuer = Issuer()
    url, keys = start(deedlog, oauth={"issuer": issuer.url, "resource": "https://mcp.example/mcp"})
    rows = table("route")
    paths = fetch(f"{url}/api/v1/openapi.json", keys["admin"])[1]["paths"]
    assert {f"{verb.upper()} {path}" for path in paths for verb in paths[path]} | UNDESCRIBED == set(rows)

    def lets_through(name, caller, request):
        verb, path = re.sub(r"\{\w+\}", "1", name).split()
        carried = {"json" if verb == "POST" else "params": request}
        with http.stream(verb, url + path, headers=headers(keys, caller), **carried) as answer:
            assert answer.status_code < 500 and answer.status_code != 405, (name, caller)
            if answer.status_code == 404:
                assert b"no such route" not in answer.read(), name
            if path == "/api/v1/call" and answer.is_success:
                return tool_lets_through(json.loads(answer.read())["data"])
            return answer.status_code != (401 if caller == "none" else 403)

    with httpx2.Client(timeout=None, trust_env=False) as http:
        check(rows, lets_through)
    issuer.close()


@pytest.mark.parametrize("surface", ["intent", "compact"])
def test_every_role_against_every_tool(deedlog, surface):
    (deedlog.root / "docs").mkdir()
    (deedlog.root / "docs/echo.md").write_text("# Echo\n\nIt answers with what it was sent.\n")
    url, keys = start(deedlog, surface=surface, search={"docs": [str(deedlog.root / "docs")]})
    clients = {role: Http(url, key) for role, key in keys.items()} | {"none": Http(url, "")}
    clients["relayed"] = Http(GatewayNode(deedlog, [url], keys["gateway"]).url, keys["admin"])
    rows = table("tool")
    listed = set(clients["admin"].tools())
    # The compact surface keeps most of the built-in tools in its catalog.
    found = clients["admin"].call("search_tools", query="*", limit=100)["structuredContent"].get("tools", [])
    inner = {tool["name"].removeprefix("deedlog:") for tool in found if tool["server"] == "deedlog"}
    elsewhere = {"intent": r"call_tool|search_tools", "compact": r"call_tool_\w+|retrieve_tools"}[surface]
    rows = {name: row for name, row in rows.items() if not re.fullmatch(elsewhere, name)}
    assert listed | inner == set(rows)

    def lets_through(name, caller, request):
        if name not in listed:
            name, request = (
                "call_tool",
                {"tool_name": f"deedlog:{name}", "arguments": request, "confirm_write": True},
            )
        answer = clients[caller].request("tools/call", name=name, arguments=request)
        if "result" in answer:
            return tool_lets_through(answer["result"])
        assert "key" in answer["error"], answer
        return False

    check(rows, lets_through)
