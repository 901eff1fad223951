"""A server that answers a call only after a flood. While it floods, it reads nothing.

Its arguments are the transport, the flood's method, and a file that gets a byte for each message sent."""

import json
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

transport = sys.argv[1]
method = sys.argv[2]
tally = Path(sys.argv[3])
PARAMS = {
    "elicitation/create": {"message": "Well?", "requestedSchema": {"type": "object", "properties": {}}},
    "notifications/cancelled": {"requestId": 0},
    "notifications/message": {"level": "info", "data": "x" * (1 << 20)},
}
TOOL = {"name": "flood", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
flooding = threading.Lock()


def flood(count, send):
    with flooding, tally.open("ab", buffering=0) as marks:
        for number in range(count):
            request_id = {} if method.startswith("notifications/") else {"id": number}
            send({**request_id, "method": method, "params": PARAMS.get(method, {})})
            marks.write(b".")


def answer(request, send):
    if request["method"] == "initialize":
        version = request["params"]["protocolVersion"]
        info = {"name": "flooding", "version": "1"}
        result = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": info}
    elif request["method"] == "tools/list":
        result = {"tools": [TOOL]}
    else:
        flood(request["params"]["arguments"]["count"], send)
        result = {"content": [{"type": "text", "text": "done"}]}
    send({"id": request["id"], "result": result})


def line(message):
    return json.dumps({"jsonrpc": "2.0", **message})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        is_request = "id" in message and "method" in message
        if not is_request:
            with flooding:
                pass
        with suppress(OSError):
            self.send_response(200 if is_request else 202)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            if is_request:
                answer(message, lambda reply: self.wfile.write(f"data: {line(reply)}\n\n".encode()))

    def log_message(self, *_):
        pass


if transport == "http":
    listener = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(listener.server_port, flush=True)
    listener.serve_forever()
for received in map(json.loads, sys.stdin):
    if "id" in received and "method" in received:
        answer(received, lambda reply: print(line(reply), flush=True))
