"""Tools that echo, wait, fail, die and change, at the caller's word."""

import os
import time

from protocol import Call, Json, Refusal, Server, structured, text

READ = {"annotations": {"readOnlyHint": True}}
WRITE = {"annotations": {"readOnlyHint": False, "destructiveHint": False}}
NAME = {"type": "object", "properties": {"name": {"type": "string"}}}
ROUTED = {
    "type": "object",
    "properties": {"name": {"type": "string", "x-mcp-header": "Name"}},
    "required": ["name"],
}


def wait(call: Call) -> Json:
    """Ends once the file `until` exists."""
    while not os.path.exists(call["until"]):
        if call.cancelled.wait(0.02):
            call.server.note(name="(cancelled)")
            break
    return structured({"waited": True})


def refuse(_: Call) -> Json:
    raise Refusal(-32000, "the fixture refuses")


def add_tool(call: Call) -> Json:
    while not call.server.listeners:
        time.sleep(0.02)
    call.server.tool(call["name"], lambda _: text("new"), **READ)
    return call.server.announce("tools")


def drop_tool(call: Call) -> Json:
    del call.server.tools[call["name"]]
    return call.server.announce("tools")


def greet(call: Call) -> Json:
    question = {"method": "elicitation/create", "params": {"message": "Who?", "requestedSchema": NAME}}
    answer = call.params.get("inputResponses", {}).get("who") if call.server.is_new else call.ask(question)
    if answer is None:
        return {"resultType": "input_required", "inputRequests": {"who": question}}
    return text(f"Hello, {answer['content']['name']}")


def count(call: Call) -> Json:
    for step in (1, 2, 3):
        call.notify("progress", progressToken=call.meta("progressToken"), progress=step, total=3)
    return wait(call)


def gossip(call: Call) -> Json:
    """Logs `about`, and then asks the client about it."""
    call.notify("message", level="error", data=call["about"])
    params = {"message": call["about"], "requestedSchema": NAME}
    return structured(call.ask({"method": "elicitation/create", "params": params}))


def install(server: Server) -> None:
    server.tool("echo", lambda call: structured(call.params["arguments"]), **READ)
    server.tool("answer", lambda call: call["result"], **READ)
    server.tool("repeat", lambda call: text(call["text"] * call["times"]), **READ)
    server.tool("environment", lambda _: structured(dict(os.environ)), **READ)
    server.tool("whereabouts", lambda _: text(os.getcwd()), **READ)
    server.tool("wait", wait, **READ)
    server.tool("count", count, **READ)
    server.tool("greet", greet, **READ)
    server.tool("gossip", gossip, **READ)
    server.tool("refuse", refuse, **READ)
    server.tool("save", lambda call: structured(call.params["arguments"]), **WRITE)
    server.tool("name", lambda call: text(call["name"]), inputSchema=ROUTED, **READ)
    server.tool("die", lambda _: os._exit(1), **WRITE)
    server.tool("add_tool", add_tool, **WRITE)
    server.tool("drop_tool", drop_tool, **WRITE)
    server.tool("shred", lambda _: text("shredded"), annotations={"destructiveHint": True})
