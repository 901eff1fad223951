"""A server that goes as far as it is told to, for trying limits."""

import os
import threading

from protocol import Call, Json, Server, text

READ = {"annotations": {"readOnlyHint": True}}


def hang(call: Call) -> Json:
    call.cancelled.wait()
    return text("cancelled")


def pester(call: Call) -> Json:
    """Answers in the round that `rounds` names."""
    done = int(call.params.get("requestState", 0)) + 1
    more = {"resultType": "input_required", "requestState": str(done)}
    return more if done < call["rounds"] else text("answered")


def list_pages(call: Call) -> Json:
    """PAGES pages, with TOOLS tools on each. NAME and DESCRIPTION give their lengths."""
    page = int(call.params.get("cursor", 1))
    pages, count, name, description = (int(os.environ[key]) for key in SIZES)
    shape = {"description": " " * description, "inputSchema": {"type": "object"}, **READ}
    tools = [{"name": f"t{page}_{n}_".ljust(name, "x"), **shape} for n in range(count)]
    return {"tools": tools, **({"nextCursor": str(page + 1)} if page < pages else {})}


SIZES = ("PAGES", "TOOLS", "NAME", "DESCRIPTION")


def install(server: Server) -> None:
    # Each open call has a thread.
    threading.stack_size(128 * 1024)
    server.tool("read", lambda _: text("read"), **READ)
    server.tool("hang", hang, **READ)
    server.tool("pester", pester, **READ)
    server.tool("save", lambda _: text("saved"), annotations={"destructiveHint": False})
    server.tool("shred", lambda _: text("shredded"), annotations={"destructiveHint": True})
    if "PAGES" in os.environ:
        server.tool("t1_0_xxx", lambda _: text("read"), **READ)
        server.methods["tools/list"] = list_pages
