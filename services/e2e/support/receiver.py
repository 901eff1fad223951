"""A webhook's receiver, which checks each post with the library of Standard Webhooks."""

import base64
import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import eventually
from standardwebhooks import Webhook

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()
# As in a Slack address, the path is a credential.
PATH = "/services/xylopath"


class Receiver:
    def __init__(self, root):
        self.secret_file = root / "webhook.secret"
        self.secret_file.write_text(SECRET + "\n")
        self.attempts = []
        self.answer = (204, {})
        self.may_answer = threading.Event()
        self.may_answer.set()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                length = int(self.headers["Content-Length"])
                if len(sent := self.rfile.read(length)) < length:
                    return
                body = sent.decode()
                status, headers = receiver.answer
                receiver.attempts.append((status, self.path, dict(self.headers), body))
                receiver.may_answer.wait()
                self.send_response(status)
                for name, value in (headers | {"Content-Length": "0"}).items():
                    self.send_header(name, value)
                self.end_headers()

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}{PATH}"
        threading.Thread(target=self.server.serve_forever, daemon=True).start()

    def entry(self, **settings):
        return {"url": self.url, "secret_file": str(self.secret_file), **settings}

    def taken(self):
        """The headers and the body of each post that it answered with success."""
        return [(headers, body) for status, _, headers, body in self.attempts if status < 300]

    def posts(self, count):
        """Those that it has taken, once there are so many, each with its signature checked."""
        eventually(lambda: len(self.taken()) >= count)
        return [Webhook(SECRET).verify(body, headers) for headers, body in self.taken()]

    def lines(self):
        """Of batches, which the library would take for one JSON value."""
        for headers, body in self.taken():
            sent = datetime.fromtimestamp(int(headers["webhook-timestamp"]), UTC)
            assert Webhook(SECRET).sign(headers["webhook-id"], sent, body) == headers["webhook-signature"]
            yield from map(json.loads, body.splitlines())

    def close(self):
        self.may_answer.set()
        self.server.shutdown()
        self.server.server_close()
