"""The tools, prompts and resources that the official conformance suite asks for by name."""

import base64
import json
import time
from typing import Any

from protocol import META, Call, Handler, Json, Refusal, Server, text

BYTES = base64.b64encode(b"any bytes will do").decode()
IMAGE = {"type": "image", "data": BYTES, "mimeType": "image/png"}
STRING = {"type": "string"}
ROOTS = {"method": "roots/list", "params": {}}
DEFAULTS = {
    "name": {"type": "string", "default": "John Doe"},
    "age": {"type": "integer", "default": 30},
    "score": {"type": "number", "default": 95.5},
    "status": {"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
    "verified": {"type": "boolean", "default": True},
}
PLAIN = {"type": "string", "enum": ["option1", "option2", "option3"]}
TITLED = [{"const": f"value{number}", "title": f"Value {number}"} for number in (1, 2, 3)]
ENUMS = {
    "untitledSingle": PLAIN,
    "titledSingle": {"type": "string", "oneOf": TITLED},
    "legacyEnum": {"type": "string", "enum": ["opt1", "opt2", "opt3"], "enumNames": ["1", "2", "3"]},
    "untitledMulti": {"type": "array", "items": PLAIN},
    "titledMulti": {"type": "array", "items": {"anyOf": TITLED}},
}
RESOURCES = {
    "test://static-text": {"mimeType": "text/plain", "text": "Static text."},
    "test://static-binary": {"mimeType": "image/png", "blob": BYTES},
    "test://watched-resource": {"mimeType": "text/plain", "text": "Watched."},
}


def embedded(uri: str) -> Json:
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "Embedded."}}


def messages(*blocks: Json) -> Json:
    return {"messages": [{"role": "user", "content": block} for block in blocks]}


def said(words: str) -> Json:
    return {"type": "text", "text": words}


def elicit(**properties: Json) -> Json:
    schema = {"type": "object", "properties": properties}
    return {"method": "elicitation/create", "params": {"message": "Fill this in", "requestedSchema": schema}}


def sample(prompt: str) -> Json:
    return {"method": "sampling/createMessage", "params": {**messages(said(prompt)), "maxTokens": 100}}


def asking(question: Json) -> Handler:
    return lambda call: text(json.dumps(call.ask(question)))


def in_rounds(*rounds: dict[str, Json], done: Json | None = None) -> Handler:
    """Ends each call with the next round's questions, as the newer era does."""
    states = [f"round-{number}" for number in range(len(rounds))]

    def handle(call: Call) -> Json:
        state = call.params.get("requestState", states[0])
        answers = call.params.get("inputResponses", {})
        if state not in states:
            raise Refusal(-32602, "the requestState was altered")
        at = states.index(state)
        at += all(isinstance(answers.get(key), dict) for key in rounds[at])
        if at == len(rounds):
            return done or text(f"state-ok {json.dumps(answers)}")
        return {"resultType": "input_required", "inputRequests": rounds[at], "requestState": states[at]}

    return handle


def within_capabilities(call: Call) -> Json:
    questions = {"elicitation": elicit(name=STRING), "sampling": sample("Hello")}
    declared = call.meta(f"{META}clientCapabilities")
    return in_rounds({key: question for key, question in questions.items() if key in declared})(call)


def needs_sampling(call: Call) -> Json:
    if "sampling" not in call.meta(f"{META}clientCapabilities"):
        raise Refusal(-32021, "it needs sampling", {"requiredCapabilities": {"sampling": {}}})
    return text("done")


def notifying(call: Call, method: str, *each: dict[str, Any]) -> Json:
    for params in each:
        call.notify(method, **params)
        time.sleep(0.05)
    return text("done")


def with_logging(call: Call) -> Json:
    return notifying(call, "message", *({"level": "info", "data": f"step {step}"} for step in (1, 2, 3)))


def with_progress(call: Call) -> Json:
    token = {"progressToken": call.meta("progressToken"), "total": 100}
    return notifying(call, "progress", *({**token, "progress": step} for step in (0, 50, 100)))


def change_tools(call: Call) -> Json:
    call.server.tool(f"added_{len(call.server.tools)}", lambda _: text("added"))
    return call.server.announce("tools")


def read_resource(call: Call) -> Json:
    uri = call.params["uri"]
    if uri.startswith("test://template/"):
        return {"contents": [{"uri": uri, "text": json.dumps({"id": uri.split("/")[3]})}]}
    if uri not in RESOURCES:
        raise Refusal(-32602 if call.server.is_new else -32002, "no such resource", {"uri": uri})
    return {"contents": [{"uri": uri, **RESOURCES[uri]}]}


def install(server: Server) -> None:
    name = {"user_name": elicit(name=STRING)}
    confirm = {"confirm": elicit(ok={"type": "boolean"})}
    tools: dict[str, Handler] = {
        "simple_text": lambda _: text("Simple text."),
        "image_content": lambda _: {"content": [IMAGE]},
        "audio_content": lambda _: {"content": [{"type": "audio", "data": BYTES, "mimeType": "audio/wav"}]},
        "embedded_resource": lambda _: {"content": [embedded("test://embedded-resource")]},
        "multiple_content_types": lambda _: {"content": [said("Mixed."), IMAGE, embedded("test://mixed")]},
        "error_handling": lambda _: {**text("It failed."), "isError": True},
        "tool_with_logging": with_logging,
        "logging_tool": lambda call: notifying(call, "message", {"level": "info", "data": "unasked"}),
        "tool_with_progress": with_progress,
        "sampling": lambda call: asking(sample(call["prompt"]))(call),
        "elicitation": asking(elicit(username=STRING, email=STRING)),
        "elicitation_sep1034_defaults": asking(elicit(**DEFAULTS)),
        "elicitation_sep1330_enums": asking(elicit(**ENUMS)),
        "missing_capability": needs_sampling,
        "streaming_elicitation": in_rounds(name),
        "trigger_tool_change": change_tools,
        "trigger_prompt_change": lambda _: server.announce("prompts"),
        "input_required_result_elicitation": in_rounds(name),
        "input_required_result_sampling": in_rounds({"capital_question": sample("A capital?")}),
        "input_required_result_list_roots": in_rounds({"client_roots": ROOTS}),
        "input_required_result_request_state": in_rounds(confirm),
        "input_required_result_tampered_state": in_rounds(confirm),
        "input_required_result_capabilities": within_capabilities,
        "input_required_result_multiple_inputs": in_rounds(
            {**name, "greeting": sample("Greet me"), "client_roots": ROOTS}
        ),
        "input_required_result_multi_round": in_rounds(
            {"step1": elicit(name=STRING)}, {"step2": elicit(color=STRING)}
        ),
    }
    prompts: dict[str, Handler] = {
        "simple_prompt": lambda _: messages(said("A simple prompt.")),
        "prompt_with_arguments": lambda call: messages(said(f"{call['arg1']} {call['arg2']}")),
        "prompt_with_embedded_resource": lambda call: messages(embedded(call["resourceUri"])),
        "prompt_with_image": lambda _: messages(IMAGE),
        "input_required_result_prompt": in_rounds(
            {"user_context": elicit(context=STRING)}, done=messages(said("With context."))
        ),
    }
    for key, handler in tools.items():
        server.tool(f"test_{key}", handler)
    for key, handler in prompts.items():
        server.prompt(f"test_{key}", handler)
    listed = [{"uri": uri, "name": uri, "description": uri} for uri in RESOURCES]
    template = {"uriTemplate": "test://template/{id}/data", "name": "template"}
    server.methods |= {
        "resources/list": lambda _: {"resources": listed},
        "resources/templates/list": lambda _: {"resourceTemplates": [template]},
        "resources/read": read_resource,
        "completion/complete": lambda _: {"completion": {"values": ["paris"]}},
    }
