"""The binary under a cap on memory and time, with each API's refusal as a `Refused`."""

import json
import sys
from functools import cached_property

import grpc
from harness import BINARY, Deedlog, eventually
from mcp_peers import FIXTURE, OLD, text
from rest import Rest
from rpc import Rpc

from . import MIB, Refused

# A process that passes either is ended, and its trial fails.
CAPS = ["prlimit", f"--data={2048 * MIB}", "--cpu=600"]


def sized_server(era=OLD, **sizes):
    args = ["-B", "-S", str(FIXTURE), "--era", era, "--tools", "sized"]
    usual = {"PAGES": 1, "TOOLS": 1, "NAME": 8, "DESCRIPTION": 8}
    return {"command": sys.executable, "args": args, "env": usual | sizes if sizes else {}}


def answer(result):
    """A tool's result, unless it is an error."""
    if result.get("isError"):
        raise Refused(text(result))
    return result.get("structuredContent", result)


class Capped(Deedlog):
    def __init__(self, root):
        super().__init__(root)
        root.mkdir(exist_ok=True)
        self.command = [*CAPS, BINARY]
        self.others = []

    def another(self, servers=None, **settings):
        """One with a directory and a config of its own, until the trial ends."""
        other = Capped(self.root / f"other{len(list(self.root.glob('other*')))}")
        other.configure(servers, **settings)
        self.others.append(other)
        return other

    def close_others(self):
        while self.others:
            self.others.pop().close()

    def start(self, *flags):
        with open(self.root / "serve.log", "w") as log:
            self.process = self.spawn("serve", "--listen", "127.0.0.1:0", *flags, stderr=log)

        def address():
            if self.process.poll() is not None:
                raise Refused((self.root / "serve.log").read_text())
            status = json.loads(self.run("status", "-o", "json", status=None).stdout or "{}")
            return status.get("listen")

        self.url = f"http://{eventually(address)}"
        return self

    @cached_property
    def admin(self):
        return self.key("the-admin", "admin")

    @cached_property
    def http(self):
        return Rest(self.url, self.admin).http

    @cached_property
    def rpc(self):
        return Rpc(self.url, self.admin)

    def ask(self, method, route, **options):
        reply = self.http.request(method, route, timeout=None, **options).json()
        if not reply["success"]:
            raise Refused(reply["error"])
        return reply["data"]

    def get(self, route, **query):
        return self.ask("GET", route, params=query)

    def post(self, route, **body):
        return self.ask("POST", route, json=body)

    def note(self, **fields):
        return self.post("/entries", events=[{"kind": "custom.note", **fields}])

    def tool(self, tool, /, **arguments):
        return answer(self.post("/call", name=tool, arguments=arguments))

    def call(self, operation, name, args=None, reason="a trial", **options):
        intent = {"operation_type": operation, "reason": reason}
        return self.tool(f"call_tool_{operation}", name=name, args=args or {}, intent=intent, **options)

    def send(self, method, message):
        """Sends these very bytes as a gRPC message."""
        try:
            method = self.rpc.channel.unary_unary(f"/deedlog.v1.{method}")
            return method(message, metadata=[("x-api-key", self.admin)])
        except grpc.RpcError as error:
            raise Refused(error.details()) from None

    def do(self, *args, **options):
        """A command's JSON. It may fail, but not die."""
        done = self.run(*args, "-o", "json", status=None, **options)
        assert done.returncode in (0, 1, 2, 3), done.stderr
        if done.returncode:
            raise Refused(done.stdout + done.stderr)
        return json.loads(done.stdout)

    def file(self, name, content):
        (self.root / name).parent.mkdir(exist_ok=True)
        (self.root / name).write_text(content)
        return self.root / name
