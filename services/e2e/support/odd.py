"""The odd server, as `odd` behind a gateway."""

import json
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[1] / "gateway/odd_server.py"


def tool(name, **more):
    return {"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}, **more}


class Odd:
    def __init__(self, deedlog, transport="stdio", entry=None, surface="direct", **settings):
        self.file = deedlog.root / "odd.json"
        self.log = deedlog.root / "odd.log"
        self.log.touch()
        self.change(**settings)
        args = ["-B", "-S", str(SCRIPT), transport, str(self.file), str(self.log)]
        self.entry = {"command": sys.executable, "args": args}
        if transport != "stdio":
            deedlog.processes.append(
                process := subprocess.Popen([sys.executable, *args], stdout=subprocess.PIPE)
            )
            self.entry = {"url": f"http://127.0.0.1:{int(process.stdout.readline())}/mcp"}
        deedlog.configure({"odd": self.entry | (entry or {})}, surface=surface)

    def change(self, **settings):
        (staged := self.file.with_suffix(".new")).write_text(json.dumps(settings))
        staged.rename(self.file)

    def calls(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]
