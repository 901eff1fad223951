"""Servers on Streamable HTTP that are not our fixture, and servers that come and go."""

import socket
import subprocess
import sys
from pathlib import Path

import pytest
from harness import eventually
from mcp_peers import NEW, OLD, Stdio, behind, code, ends_as


def test_an_sdk_server_is_called_again_after_it_restarts(deedlog):
    def start():
        command = [sys.executable, Path(__file__).parent / "sdk_server.py", str(listener.fileno())]
        deedlog.processes.append(subprocess.Popen(command, pass_fds=[listener.fileno()]))
        return deedlog.processes[-1]

    def add():
        return client.declare("read", "sdk:get_sum", {"a": 1.5, "b": 2})["structuredContent"]

    with socket.create_server(("127.0.0.1", 0)) as listener:
        first = start()
        deedlog.configure({"sdk": {"url": f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"}})
        client = Stdio(deedlog)
        assert add() == {"result": 3.5}
        first.kill()
        first.wait()
        start()
        eventually(lambda: add() == {"result": 3.5})
    assert "unknown" not in [row["status"] for row in deedlog.rows()]


@pytest.mark.parametrize("era", [OLD, NEW])
def test_a_call_that_cannot_connect_is_known_not_to_have_run(deedlog, era):
    fixture = behind(deedlog, era, "http")
    client = Stdio(deedlog)
    client.declare("read", "fx:echo")
    fixture.process.kill()
    fixture.process.wait()
    assert code(client.declare("read", "fx:echo")) == "upstream_unavailable"
    ends_as(deedlog, "success", "error")


def test_a_server_of_the_newer_era_gets_the_headers_that_it_routes_by(deedlog):
    fixture = behind(deedlog, NEW, "http")
    Stdio(deedlog).declare("read", "fx:name", {"name": "north"})
    expected = {
        "mcp-protocol-version": NEW,
        "mcp-method": "tools/call",
        "mcp-name": "name",
        "mcp-param-name": "north",
    }
    assert expected.items() <= fixture.calls()[0]["headers"].items()
