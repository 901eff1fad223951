"""Stdio and Streamable HTTP, each request on a thread of its own."""

import json
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from protocol import Json, Server


def serve_stdio(server: Server) -> None:
    lock = threading.Lock()

    def send(message: Json) -> None:
        with lock:
            print(json.dumps(message), flush=True)

    if not server.is_new:
        server.listeners.append(send)
    for line in sys.stdin:
        threading.Thread(target=server.receive, args=(json.loads(line), send, {}), daemon=True).start()


def serve_http(server: Server) -> None:
    class Handler(BaseHTTPRequestHandler):
        def begin(self, status: int, media_type: str) -> None:
            self.send_response(status)
            self.send_header("Content-Type", media_type)
            if not server.is_new:
                self.send_header("Mcp-Session-Id", "only")
            self.end_headers()

        def event(self, message: Json) -> None:
            with suppress(OSError):
                self.wfile.write(f"data: {json.dumps(message)}\n\n".encode())

        def reply(self, message: Json) -> None:
            """A lone answer goes as JSON, and anything more as a stream."""
            if not self.streaming and "method" not in message:
                unknown = server.is_new and message.get("error", {}).get("code") == -32601
                with suppress(OSError):
                    self.begin(404 if unknown else 200, "application/json")
                    self.wfile.write(json.dumps(message).encode())
                return
            if not self.streaming:
                self.streaming = True
                self.begin(200, "text/event-stream")
            self.event(message)

        def cancel_at_close(self, request_id: int | str) -> None:
            with suppress(OSError):
                self.connection.recv(1)
            server.calls[request_id].cancelled.set()

        def do_POST(self) -> None:
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.streaming = False
            if "id" not in message or "method" not in message:
                self.begin(202, "text/plain")
            elif server.is_new:
                threading.Thread(target=self.cancel_at_close, args=(message["id"],), daemon=True).start()
            server.receive(message, self.reply, {name.lower(): value for name, value in self.headers.items()})

        def do_GET(self) -> None:
            if server.is_new:
                return self.begin(405, "text/plain")
            server.listeners.append(self.event)
            self.begin(200, "text/event-stream")
            with suppress(ConnectionResetError):
                self.connection.recv(1)

        def do_DELETE(self) -> None:
            self.begin(200, "text/plain")

        def log_message(self, *_: object) -> None:
            pass

    listener = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(listener.server_port, flush=True)
    listener.serve_forever()
