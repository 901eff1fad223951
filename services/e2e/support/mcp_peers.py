"""The two sides of a gateway under test: the fixture server, and clients that send exactly what is given."""

import itertools
import json
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
from harness import eventually
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

OLDEST = "2025-06-18"
OLD = "2025-11-25"
NEW = "2026-07-28"
FIXTURE = Path(__file__).parent / "mcp_fixture"
# Making a client is slow. This one keeps no connection, since servers come and go.
HTTP = httpx2.Client(timeout=None, trust_env=False, limits=httpx2.Limits(max_keepalive_connections=0))


class Fixture:
    """The fixture server: its entry for a config, and what it has been sent."""

    def __init__(self, deedlog, era=OLD, transport="stdio", tools="everyday"):
        self.log = deedlog.root / f"fixture-{era}-{transport}.jsonl"
        self.log.touch()
        args = ["-B", "-S", str(FIXTURE), "--era", era, "--tools", tools, "--log", str(self.log)]
        self.entry = {"command": sys.executable, "args": args}
        if transport == "http":
            self.process = subprocess.Popen([sys.executable, *args, "--http"], stdout=subprocess.PIPE)
            deedlog.processes.append(self.process)
            self.entry = {"url": f"http://127.0.0.1:{int(self.process.stdout.readline())}/mcp"}

    def calls(self, name=None):
        lines = self.log.read_text().split("\n")[:-1]
        return [call for call in map(json.loads, lines) if name in (None, call["name"])]


def behind(deedlog, era=OLD, transport="stdio", entry=None, **settings):
    """Configures the fixture as the one server, `fx`, with the keys of `entry` added."""
    fixture = Fixture(deedlog, era, transport)
    deedlog.configure({"fx": fixture.entry | (entry or {})}, **settings)
    return fixture


class Calls:
    def call(self, tool, /, **arguments):
        return self.request("tools/call", name=tool, arguments=arguments)["result"]

    def declare(self, operation, name, args=None, **options):
        """Calls an upstream tool on the intent surface."""
        intent = {"operation_type": operation}
        return self.call(f"call_tool_{operation}", name=name, args=args or {}, intent=intent, **options)

    def tools(self):
        return {tool["name"]: tool for tool in self.request("tools/list")["result"]["tools"]}


class Stdio(Calls):
    """A client of `deedlog mcp`, in the older era."""

    def __init__(self, deedlog, *flags, era=OLD, capabilities=None, **options):
        self.process = deedlog.spawn("mcp", *flags, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        # Apart from the ids of the gateway's own requests.
        self.ids = itertools.count(1000)
        self.unread = []
        info = {"name": "test", "version": "1"}
        hello = {"protocolVersion": era, "capabilities": capabilities or {}, "clientInfo": info}
        self.hello = self.request("initialize", **hello)
        self.send(method="notifications/initialized")

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def begin(self, method, **params):
        self.send(id=(request_id := next(self.ids)), method=method, params=params)
        return request_id

    def receive(self, **wanted):
        """The first message that has these members."""
        while not (found := [each for each in self.unread if wanted.items() <= each.items()]):
            self.unread.append(json.loads(self.process.stdout.readline()))
        self.unread.remove(found[0])
        return found[0]

    def request(self, method, **params):
        return self.receive(id=self.begin(method, **params))

    def close(self):
        self.process.stdin.close()
        assert self.process.wait() == 0


class Http(Calls):
    """A client of /mcp, in the newer era. Every request has the id 1."""

    def __init__(self, url, key):
        self.url = f"{url}/mcp"
        self.key = key

    def request(self, method, **params):
        meta = {"protocolVersion": NEW, "clientCapabilities": {}}
        params["_meta"] = {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}
        headers = {"X-API-Key": self.key, "Accept": "application/json, text/event-stream"}
        headers |= {"MCP-Protocol-Version": NEW, "Mcp-Method": method}
        if name := params.get("name", params.get("uri")):
            headers["Mcp-Name"] = name
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        body = HTTP.post(self.url, json=message, headers=headers).text
        return json.loads(body.strip().split("\n")[-1].removeprefix("data:"))


def over_http(deedlog, *scopes):
    """Starts a node, and gives a client with an agent's key."""
    _, url = deedlog.serve()
    return Http(url, deedlog.key("web", "agent", *scopes))


@asynccontextmanager
async def python_client(deedlog, transport, era, **options):
    """The official Python client."""
    options["mode"] = era if era == NEW else "legacy"
    if transport == "stdio":
        async with deedlog.mcp(**options) as client:
            yield client
        return
    endpoint = over_http(deedlog, "--ask-user")
    headers = {"Authorization": f"Bearer {endpoint.key}"}
    async with httpx2.AsyncClient(headers=headers, timeout=None, trust_env=False) as http:
        async with Client(streamable_http_client(endpoint.url, http_client=http), **options) as client:
            yield client


def code(result):
    """The code of a refusal or a failure."""
    assert result["isError"], result
    assert result["structuredContent"]["code"] == result["_meta"]["deedlog"]["code"]
    return result["structuredContent"]["code"]


def text(result):
    return "".join(block["text"] for block in result["content"] if block["type"] == "text")


def statuses(deedlog):
    """Those of the upstream calls, oldest first."""
    return [row["status"] for row in reversed(deedlog.rows("--type", "tool_call"))]


def ends_as(deedlog, *expected):
    eventually(lambda: len(found := statuses(deedlog)) >= len(expected) and "running" not in found)
    assert statuses(deedlog) == list(expected)
