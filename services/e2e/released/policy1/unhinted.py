"""The server that this ledger called: tools with no hints or half of one. CALLS names its log."""

import json
import os
import sys
from typing import Any

TOOLS: list[dict[str, Any]] = [
    {"name": "execute_sql"},
    {"name": "list_tables"},
    {"name": "save", "annotations": {"readOnlyHint": False}},
    {"name": "drop_table"},
]


def answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        hello = {"protocolVersion": "2025-11-25", "serverInfo": {"name": "unhinted", "version": "1"}}
        return {"result": hello | {"capabilities": {"tools": {}}}}
    if method == "tools/list":
        return {"result": {"tools": [tool | {"inputSchema": {"type": "object"}} for tool in TOOLS]}}
    if method == "tools/call":
        with open(os.environ["CALLS"], "a") as log:
            print(params["name"], file=log)
        return {"result": {"content": [{"type": "text", "text": "done"}]}}
    return {"error": {"code": -32601, "message": "no such method"}}


for request in map(json.loads, sys.stdin):
    if "id" in request:
        reply = answer(request["method"], request.get("params", {}))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
