"""JSON-RPC and MCP's methods, apart from any transport."""

import json
import os
import queue
import threading
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]
Send = Callable[[Json], None]
NEW_ERA = "2026-07-28"
META = "io.modelcontextprotocol/"
CHANGING = {"listChanged": True}
CAPABILITIES = {
    "tools": CHANGING,
    "prompts": CHANGING,
    "resources": {**CHANGING, "subscribe": True},
    "logging": {},
    "completions": {},
}
INFO = {"name": "fixture", "version": "1"}
PAGE = 7


class Refusal(Exception):
    def __init__(self, code: int, message: str, data: Json | None = None) -> None:
        self.error = {"code": code, "message": message, **({"data": data} if data else {})}


def text(*texts: str) -> Json:
    return {"content": [{"type": "text", "text": each} for each in texts]}


def structured(value: Json) -> Json:
    return {**text(json.dumps(value)), "structuredContent": value}


@dataclass
class Call:
    server: "Server"
    id: int | str
    params: Json
    send: Send
    headers: dict[str, str]
    cancelled: threading.Event = field(default_factory=threading.Event)

    def __getitem__(self, name: str) -> Any:
        return self.params["arguments"][name]

    def meta(self, key: str) -> Any:
        return self.params.get("_meta", {}).get(key)

    def notify(self, method: str, **params: Any) -> None:
        self.send({"jsonrpc": "2.0", "method": f"notifications/{method}", "params": params})

    def ask(self, question: Json) -> Json:
        """Puts a question to the client in the middle of the call, as the older era does."""
        key = uuid.uuid4().hex
        self.server.answers[key] = queue.Queue()
        self.send({"jsonrpc": "2.0", "id": key, **question})
        answer = self.server.answers[key].get()
        if "error" in answer:
            raise Refusal(-32603, answer["error"]["message"])
        return answer["result"]


Handler = Callable[[Call], Json]


class Server:
    def __init__(self, era: str, log: str | None) -> None:
        self.era = era
        self.log = log
        self.is_new = era == NEW_ERA
        self.tools: dict[str, tuple[Json, Handler]] = {}
        self.prompts: dict[str, tuple[Json, Handler]] = {}
        self.methods: dict[str, Handler] = {
            "tools/list": lambda call: self.page(call, "tools", self.tools),
            "prompts/list": lambda call: self.page(call, "prompts", self.prompts),
            "tools/call": lambda call: self.run(call, self.tools),
            "prompts/get": lambda call: self.run(call, self.prompts),
        }
        if self.is_new:
            found = {"supportedVersions": [era], "capabilities": CAPABILITIES, "ttlMs": 0}
            found |= {"cacheScope": "private", "_meta": {f"{META}serverInfo": INFO}}
            self.methods |= {"server/discover": lambda _: found, "subscriptions/listen": self.listen}
        else:
            hello = {"protocolVersion": era, "capabilities": CAPABILITIES, "serverInfo": INFO}
            self.methods["initialize"] = lambda _: hello
            for method in ["ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe"]:
                self.methods[method] = lambda _: {}
        self.answers: dict[str, queue.Queue[Json]] = {}
        self.calls: dict[int | str, Call] = {}
        self.listeners: list[Send] = []

    def tool(self, name: str, handler: Handler, **definition: Any) -> None:
        listed = {"name": name, "description": name.replace("_", " "), "inputSchema": {"type": "object"}}
        self.tools[name] = (listed | definition, handler)

    def prompt(self, name: str, handler: Handler) -> None:
        self.prompts[name] = ({"name": name, "description": name.replace("_", " ")}, handler)

    def announce(self, what: str) -> Json:
        for send in self.listeners:
            send({"jsonrpc": "2.0", "method": f"notifications/{what}/list_changed"})
        return text("announced")

    def note(self, **event: Any) -> None:
        if self.log:
            with open(self.log, "a") as file:
                file.write(json.dumps({**event, "pid": os.getpid()}) + "\n")

    def page(self, call: Call, key: str, items: dict[str, tuple[Json, Handler]]) -> Json:
        start = int(call.params.get("cursor", 0))
        more = {"nextCursor": str(start + PAGE)} if start + PAGE < len(items) else {}
        return {key: [listed for listed, _ in items.values()][start : start + PAGE], **more}

    def run(self, call: Call, items: dict[str, tuple[Json, Handler]]) -> Json:
        carried = {"headers": call.headers, "meta": call.params.get("_meta", {})}
        self.note(name=call.params["name"], arguments=call.params.get("arguments"), **carried)
        if call.params["name"] not in items:
            raise Refusal(-32602, "no such name")
        return items[call.params["name"]][1](call)

    def listen(self, call: Call) -> Json:
        tag = {"_meta": {f"{META}subscriptionId": call.id}}
        self.listeners.append(lambda message: call.send({**message, "params": tag}))
        call.notify("subscriptions/acknowledged", notifications=call.params["notifications"], **tag)
        call.cancelled.wait()
        return {}

    def receive(self, message: Json, send: Send, headers: dict[str, str]) -> None:
        method = message.get("method")
        params = message.get("params") or {}
        if method is None:
            self.answers[message["id"]].put(message)
        elif method == "notifications/cancelled" and params["requestId"] in self.calls:
            self.calls[params["requestId"]].cancelled.set()
        elif "id" in message:
            call = self.calls[message["id"]] = Call(self, message["id"], params, send, headers)
            try:
                if method not in self.methods:
                    raise Refusal(-32601, "no such method")
                if self.is_new and call.meta(f"{META}protocolVersion") != self.era:
                    raise Refusal(-32602, "the request names no protocol version")
                kind = {"resultType": "complete"} if self.is_new else {}
                answer = {"result": kind | self.methods[method](call)}
            except Refusal as refusal:
                answer = {"error": refusal.error}
            send({"jsonrpc": "2.0", "id": message["id"], **answer})
