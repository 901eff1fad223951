"""Runs the real binary against real peers. `make test` builds it and installs them."""

import json
import os
import subprocess
import time
import urllib.error
import urllib.request
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

ROOT = Path(__file__).parents[3]
BINARY = Path(os.environ.get("DEEDLOG_BINARY") or f"{os.environ['CARGO_TARGET_DIR']}/debug/deedlog")
CACHE = Path(os.environ["DEEDLOG_CACHE"])


def eventually(probe, seconds=60):
    """The first true value of `probe`."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return value


def fetch(url, key=None, body=None, **headers):
    """The status and the body of an HTTP request, decoded where it is JSON."""
    request = urllib.request.Request(url, body, {**({"X-API-Key": key} if key else {}), **headers})
    try:
        response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
    except urllib.error.HTTPError as refusal:
        response = refusal
    with response:
        is_json = response.headers.get_content_type() == "application/json"
        return response.status, json.load(response) if is_json else response.read().decode()


@asynccontextmanager
async def mcp_over_http(url, key, **options):
    """The official Python client, on a node's /mcp."""
    headers = {"Authorization": f"Bearer {key}"}
    async with httpx2.AsyncClient(headers=headers, timeout=None, trust_env=False) as http:
        async with Client(streamable_http_client(f"{url}/mcp", http_client=http), **options) as client:
            yield client


def intent_call(client, operation, tool, reason="a test", **arguments):
    """Calls an upstream tool through the variant of its declared operation."""
    intent = {"operation_type": operation, "reason": reason}
    request = {"name": tool, "args_json": json.dumps(arguments), "intent": intent}
    return client.call_tool(f"call_tool_{operation}", request)


def notes(count, start=0):
    """Events with ids n0, n1 and so on."""
    numbers = range(start, start + count)
    return [{"kind": "custom.note", "id": f"n{n}", "content": {"text": f"note {n}"}} for n in numbers]


def published_call(call_id, status="success", content=None, **facts):
    """The events of a call as another gateway would publish them."""
    stream = f"call/{call_id}"
    decision = "denied" if status == "blocked" else "allowed"
    decided = {"kind": "intent.decided", "stream": stream, "facts": {"decision": decision, **facts}}
    completed = {"kind": "tool.completed", "stream": stream, "facts": {"status": status}}
    return [{**decided, "content": content}] + [completed] * (status not in ("blocked", "running"))


class Deedlog:
    def __init__(self, root):
        self.root = root
        self.data = root / "data"
        self.config = root / "config/deedlog/deedlog.json"
        self.env = {
            **{name: value for name, value in os.environ.items() if not name.startswith("DEEDLOG_")},
            "DEEDLOG_DATA": str(self.data),
            "XDG_CONFIG_HOME": str(root / "config"),
            "XDG_STATE_HOME": str(root / "state"),
        }
        self.command = [BINARY]
        self.processes = []

    def configure(self, servers=None, **settings):
        """Writes the default config."""
        self.config.parent.mkdir(parents=True, exist_ok=True)
        self.config.write_text(json.dumps({"mcpServers": servers or {}, **settings}))

    def filesystem(self):
        """A scratch folder, and the entry of the real filesystem server on it."""
        folder = self.root / "work"
        folder.mkdir(exist_ok=True)
        return folder, {"command": "mcp-server-filesystem", "args": [str(folder)]}

    def run(self, *args, status=0, stdin=None, env=None, cwd=None):
        """Runs a command to its end. `status=None` accepts any."""
        command = [*self.command, *map(str, args)]
        env = {**self.env, **(env or {})}
        done = subprocess.run(
            command,
            input=stdin or "",
            env=env,
            cwd=cwd,
            capture_output=True,
            text=True,
            errors="surrogateescape",
        )
        assert status in (None, done.returncode), (args, done.returncode, done.stdout, done.stderr)
        return done

    def json(self, *args, **options):
        return json.loads(self.run(*args, "-o", "json", **options).stdout)

    def spawn(self, *args, **options):
        """Starts a command, which is killed when the test ends."""
        process = subprocess.Popen([*self.command, *map(str, args)], env=self.env, text=True, **options)
        self.processes.append(process)
        return process

    def serve(self, *args):
        """Starts a node on a free loopback port. Gives its process and its URL."""
        process = self.spawn("serve", "--listen", "127.0.0.1:0", *args)

        def its_status():
            assert process.poll() is None, "serve ended"
            status = json.loads(self.run("status", "-o", "json", status=None).stdout or "{}")
            return status.get("pid") == process.pid and status

        return process, f"http://{eventually(its_status)['listen']}"

    def key(self, name, role, *scopes):
        return self.json("keys", "create", name, "--role", role, *scopes)["key"]

    def append(self, events, **options):
        return self.json("append", stdin="".join(json.dumps(event) + "\n" for event in events), **options)

    def rows(self, *filters):
        return self.json("activity", "list", "--limit", 1000, *filters)["activities"]

    def entries(self):
        return [json.loads(line) for line in self.run("log", "-o", "json").stdout.splitlines()]

    @asynccontextmanager
    async def mcp(self, *flags, **options):
        """The official Python client, on `deedlog mcp`."""
        server = StdioServerParameters(command=str(BINARY), args=["mcp", *flags], env=self.env)
        async with Client(server, **options) as client:
            yield client

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
        self.run("stop", status=None)
