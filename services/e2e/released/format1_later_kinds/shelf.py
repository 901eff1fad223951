"""The server that this ledger pinned: named texts, in the JSON file that SHELF names."""

import json
import os
import sys
from pathlib import Path
from typing import Any

SHELF = Path(os.environ["SHELF"])
SCHEMA = {"type": "object", "properties": {"name": {"type": "string"}, "text": {"type": "string"}}}
TOOLS = [
    {"name": "get", "description": "Reads a text.", "annotations": {"readOnlyHint": True}},
    {"name": "put", "description": "Stores a text.", "annotations": {"destructiveHint": False}},
    {"name": "drop", "description": "Drops a text for good.", "annotations": {"destructiveHint": True}},
]


def call(name: str, arguments: dict[str, str]) -> str:
    texts: dict[str, str] = json.loads(SHELF.read_text())
    if name == "get":
        return texts[arguments["name"]]
    del texts[arguments["name"]]
    if name == "put":
        texts[arguments["name"]] = arguments["text"]
    SHELF.write_text(json.dumps(texts))
    return "done"


def answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        hello = {"protocolVersion": "2025-11-25", "serverInfo": {"name": "shelf", "version": "1"}}
        return {"result": hello | {"capabilities": {"tools": {}}}}
    if method == "tools/list":
        return {"result": {"tools": [tool | {"inputSchema": SCHEMA} for tool in TOOLS]}}
    if method == "tools/call":
        return {"result": {"content": [{"type": "text", "text": call(params["name"], params["arguments"])}]}}
    return {"error": {"code": -32601, "message": "no such method"}}


for request in map(json.loads, sys.stdin):
    if "id" in request:
        reply = answer(request["method"], request.get("params", {}))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
