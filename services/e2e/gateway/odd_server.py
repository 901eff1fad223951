"""A server of the older era that does what real ones do, and a specification does not foresee.

usage: odd_server.py stdio|json|events SETTINGS-FILE LOG
The settings are read anew for each request.
"""

import json
import sys
import threading
import time
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

transport, settings_file, log = sys.argv[1:]
TOOLS = ["echo", "raw", "slow"]
sessions = set()


def setting(name, default=None):
    return json.loads(Path(settings_file).read_text()).get(name, default)


def tool(name):
    return {"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}


def line(**message):
    return json.dumps({"jsonrpc": "2.0", **message}).encode()


def answer(request, send):
    params = request.get("params", {})
    if request["method"] == "ping":
        result = {}
    elif request["method"] == "initialize":
        result = {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}}
        result |= {"serverInfo": {"name": "odd"}, "instructions": setting("instructions")}
    elif request["method"] == "tools/list":
        pages = setting("pages", {"first": {"tools": [*map(tool, TOOLS), *setting("tools", [])]}})
        if (result := pages.get(params.get("cursor", "first"))) is None:
            return send(line(id=request["id"], error={"code": -32602, "message": "no such cursor"}))
    else:
        arguments = params["arguments"]
        with open(log, "a") as calls:
            print(json.dumps([params["name"], arguments]), file=calls)
        if params["name"] == "raw":
            return send(bytes.fromhex(arguments["reply"]).replace(b"ID", str(request["id"]).encode()))
        for step in range(arguments.get("steps", 0)):
            token = params["_meta"]["progressToken"]
            send(line(method="notifications/progress", params={"progressToken": token, "progress": step}))
            time.sleep(0.1)
        time.sleep(arguments.get("then_sleep", 0))
        result = {"content": [{"type": "text", "text": params["name"]}], "structuredContent": arguments}
    send(line(id=request["id"], result=result))


class Handler(BaseHTTPRequestHandler):
    def begin(self, status, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        era = setting("sessions", "first")
        session = self.headers.get("Mcp-Session-Id")
        if self.path != "/mcp/":
            return self.begin(307, Location=setting("moved_to", "/mcp/"))
        if message.get("method") == "initialize":
            sessions.add((era, session := uuid.uuid4().hex))
        elif (era, session) not in sessions:
            self.begin(setting("expired_status", 404), Content_Type="application/json")
            return self.wfile.write(line(id=None, error={"code": -32000, "message": "No valid session ID"}))
        if "id" not in message or "method" not in message:
            return self.begin(202)
        if status := message.get("params", {}).get("arguments", {}).get("status"):
            answer(message, lambda _: None)
            self.begin(status)
            return self.wfile.write(
                message["params"]["arguments"]["body"].replace("ID", str(message["id"])).encode()
            )
        kind, frame = (
            ("application/json", b"%s") if transport == "json" else ("text/event-stream", b"data: %s\n\n")
        )
        with suppress(OSError):
            self.begin(200, Content_Type=kind, Mcp_Session_Id=session)
            answer(message, lambda reply: self.wfile.write(frame % reply))

    def log_message(self, *_):
        pass


def write(reply):
    sys.stdout.buffer.write(reply + b"\n")
    sys.stdout.flush()


if transport != "stdio":
    ThreadingHTTPServer.request_queue_size = 64
    listener = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(listener.server_port, flush=True)
    listener.serve_forever()
for received in map(json.loads, sys.stdin):
    if "id" in received and "method" in received:
        threading.Thread(target=answer, args=(received, write), daemon=True).start()
