"""The tools in the JSON file that TOOLS names, each an echo. `reload` reads it again."""

import json
import os
import time
from pathlib import Path

from protocol import Call, Json, Server, structured


def reload(call: Call) -> Json:
    while not call.server.listeners:
        time.sleep(0.02)
    install(call.server)
    return call.server.announce("tools")


def install(server: Server) -> None:
    server.tools.clear()
    for tool in json.loads(Path(os.environ["TOOLS"]).read_text()):
        # A second tool of one name is listed too.
        key = tool["name"] + "'" * (tool["name"] in server.tools)
        server.tool(key, lambda call: structured(call.params["arguments"]))
        server.tools[key][0].update(tool)
    server.tool("reload", reload, annotations={"readOnlyHint": True})
