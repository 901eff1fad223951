"""What `make run` prints must work when it is pasted."""

import json
import os
import re
import signal
import socket
import subprocess
from contextlib import suppress
from itertools import takewhile

import nats
import pytest
from harness import BINARY, ROOT, fetch, intent_call
from mcp import Client, StdioServerParameters

DEMO = ROOT / "deploy/dev/demo.sh"


@pytest.fixture
def demo(deedlog, tmp_path):
    """The running demo, whose first choice of port is taken, and the folder that holds its scratch."""
    scratch = tmp_path / "Ana's temp"
    scratch.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        process = subprocess.Popen(
            # A shell that starts the tests in the background has them ignore Ctrl-C.
            ["env", "--default-signal=INT", DEMO, BINARY],
            env={**deedlog.env, "TMPDIR": str(scratch), "PORT": str(taken.getsockname()[1])},
            stdout=subprocess.PIPE,
            text=True,
            process_group=0,
        )
        yield process, scratch
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.communicate()


@pytest.mark.anyio
async def test_the_demo_shows_three_calls_serves_what_it_prints_and_cleans_up(demo):
    process, scratch = demo
    shown = "".join(takewhile(lambda line: not line.startswith("Running."), process.stdout))
    rows = re.findall(r"tool_call +fs +(\w+) +(\w+) +(\w+)", shown)
    assert rows == [
        ("write_file", "destructive", "success"),
        ("write_file", "read", "blocked"),
        ("read_text_file", "read", "success"),
    ], shown
    assert re.search(r"^ok: \d+ entries", shown, re.M)

    assert "\n+Soup\n" in shown and "\nCoffee\nCake\nClosed on Sundays.\n" in shown

    curl = re.search(r"^curl .*", shown, re.M)[0]
    answer = json.loads(subprocess.check_output(curl, shell=True, env={**os.environ, "no_proxy": "*"}))
    assert [row["intent"]["reason"] for row in answer["data"]["activities"]] == [
        None,
        "Move the date",
        "Just looking",
    ]

    site, code = re.search(r"^(http://\S+)/#/sign-in\?code=(\w+)$", shown, re.M).groups()
    key = fetch(f"{site}/api/v1/sign-in", body=json.dumps({"code": code}).encode())[1]["data"]["key"]
    assert fetch(f"{site}/api/v1/me", key)[1]["data"]["role"] == "admin"

    snippet = json.loads(shown[shown.index('{\n  "mcpServers"') :])["mcpServers"]["deedlog"]
    async with Client(StdioServerParameters(**snippet, env={"PATH": "/usr/bin:/bin"})) as editor:
        read = await intent_call(editor, "read", "fs:read_text_file", path="plan.txt")
    assert read.content[0].text == "Ship on Monday."

    async with await nats.connect(re.search(r"nats://127\.0\.0\.1:\d+", shown)[0]) as broker:
        decisions = await broker.jetstream().subscribe("deedlog.main.events.intent.decided")
        assert [b"editor" in (await decisions.next_msg(60)).data for _ in range(5)] == [False] * 4 + [True]

    subprocess.run(re.search(r"^.* undo --run .*", shown, re.M)[0], shell=True, check=True)
    assert next(scratch.glob("*/work/plan.txt")).read_text() == "Ship on Friday.\n"

    os.killpg(process.pid, signal.SIGINT)
    assert process.wait() == 0
    assert not list(scratch.iterdir())
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)
