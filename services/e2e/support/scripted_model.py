"""A model that makes the tool calls it is given, in the two APIs that coding agents speak."""

import json
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from serving import Serving

LAST_WORDS = "That is all."


@dataclass
class Call:
    tool: str
    arguments: object
    namespace: str | None = None
    id: str = field(default_factory=lambda: f"toolu_{uuid.uuid4().hex}")


class ScriptedModel(Serving):
    """`scripts` maps a prompt to its rounds. A round is a list of calls that are made side by side."""

    def __init__(self, scripts):
        self.scripts = scripts
        self.results = {}
        self.requests = []
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Endpoint)
        self.server.model = self
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def next_round(self, said):
        """The first unanswered round of the prompt that the user said last."""
        text = json.dumps(said)
        prompt = max(self.scripts, key=text.rfind)
        waiting = (calls for calls in self.scripts[prompt] if calls[0].id not in self.results)
        return next(waiting, []) if prompt in text else []

    def messages(self, request):
        said = [message["content"] for message in request["messages"] if message["role"] == "user"]
        for block in (block for content in said if isinstance(content, list) for block in content):
            if block["type"] == "tool_result":
                self.results[block["tool_use_id"]] = block.get("content")
        calls = self.next_round(said) if request.get("tools") else []
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {
            "id": uuid.uuid4().hex,
            "type": "message",
            "role": "assistant",
            "content": [],
            "usage": usage,
        }
        yield "message_start", {"message": message | {"model": request["model"]}}
        for index, (start, delta) in enumerate(blocks(calls)):
            yield "content_block_start", {"index": index, "content_block": start}
            yield "content_block_delta", {"index": index, "delta": delta}
            yield "content_block_stop", {"index": index}
        yield "message_delta", {"delta": {"stop_reason": "tool_use" if calls else "end_turn"}, "usage": usage}
        yield "message_stop", {}

    def responses(self, request):
        self.results |= {item["call_id"]: item["output"] for item in request["input"] if "output" in item}
        calls = self.next_round([item for item in request["input"] if item.get("role") == "user"])
        closing = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": LAST_WORDS}],
        }
        response = {"response": {"id": uuid.uuid4().hex}}
        yield "response.created", response
        for item in [response_item(call) for call in calls] or [closing]:
            yield "response.output_item.done", {"item": item}
        yield "response.completed", response


def blocks(calls):
    for call in calls:
        start = {"type": "tool_use", "id": call.id, "name": call.tool, "input": {}}
        yield start, {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
    if not calls:
        yield {"type": "text", "text": ""}, {"type": "text_delta", "text": LAST_WORDS}


def response_item(call):
    named = {"call_id": call.id, "name": call.tool} | (
        {"namespace": call.namespace} if call.namespace else {}
    )
    if isinstance(call.arguments, str):
        return named | {"type": "custom_tool_call", "input": call.arguments}
    return named | {"type": "function_call", "arguments": json.dumps(call.arguments)}


class Endpoint(BaseHTTPRequestHandler):
    """It is also the clients' proxy, and refuses to be one, so that they reach nothing else."""

    def do_POST(self):
        model = self.server.model
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        api = {"/v1/messages": model.messages, "/v1/responses": model.responses}.get(
            self.path.partition("?")[0]
        )
        if not api:
            return self.send_error(404)
        model.requests.append(json.loads(body))
        events = "".join(
            f"event: {name}\ndata: {json.dumps({'type': name} | event)}\n\n"
            for name, event in api(json.loads(body))
        )
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(events.encode())

    def log_message(self, *_):
        pass
