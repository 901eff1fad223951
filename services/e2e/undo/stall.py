"""Stands before an MCP server on stdio, and stops at a changing call when a file tells it to.

Usage: stall.py FOLDER COMMAND... FOLDER/stall holds `before` (the server never gets the call) or
`after` (it does the work, but its reply is kept back). FOLDER/passed lists the calls that it got.
"""

import json
import subprocess
import sys
import threading
from pathlib import Path

folder = Path(sys.argv[1])
server = subprocess.Popen(sys.argv[2:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
kept_back = set()


def pass_replies():
    for line in server.stdout:
        if json.loads(line).get("id") in kept_back:
            (folder / "stall").rename(folder / "stalled")
        else:
            print(line, end="", flush=True)


threading.Thread(target=pass_replies, daemon=True).start()
for line in sys.stdin:
    request = json.loads(line)
    if request.get("method") == "tools/call" and not request["params"]["name"].startswith(("read", "open")):
        when = (folder / "stall").read_text() if (folder / "stall").exists() else None
        if when == "before":
            (folder / "stall").rename(folder / "stalled")
            continue
        if when == "after":
            kept_back.add(request["id"])
        with open(folder / "passed", "a") as passed:
            print(request["params"]["name"], file=passed)
    print(line, end="", file=server.stdin, flush=True)
server.stdin.close()
server.wait()
