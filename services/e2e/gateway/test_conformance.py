"""The official conformance suite, through the direct surface over the fixture server."""

import json
import os
import re
import socket
import socketserver
import subprocess
import threading
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

import pytest
from mcp_peers import NEW, OLD, Fixture, over_http

PATIENCE = Path(__file__).with_name("conformance_patience.mjs").as_uri()


@contextmanager
def adding_key(endpoint):
    """A loopback proxy that puts the key on each request, since the suite cannot."""
    host, port = endpoint.url.split("/")[2].split(":")

    class Relay(socketserver.StreamRequestHandler):
        def handle(self):
            with socket.create_connection((host, int(port))) as node, suppress(OSError):
                threading.Thread(target=self.send_requests, args=(node,), daemon=True).start()
                while received := node.recv(65536):
                    self.wfile.write(received)
                self.connection.shutdown(socket.SHUT_RDWR)

        def send_requests(self, node):
            with suppress(OSError, ValueError):
                while head := b"".join(takewhile(bytes.strip, self.rfile)):
                    length = re.search(rb"(?im)^content-length: *(\d+)", head)
                    head += f"X-API-Key: {endpoint.key}\r\n\r\n".encode()
                    node.sendall(head + self.rfile.read(int(length[1]) if length else 0))
                node.shutdown(socket.SHUT_RDWR)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_address[1]}/mcp"
        proxy.shutdown()


def required(era):
    listed = subprocess.check_output(["conformance", "list", "--requirements", era], text=True)
    return re.findall(r"- (\S+)", listed.split("Server scenarios")[1].split("Client scenarios")[0])


def faults(folder, scenario):
    """The checks that failed or warned, in a scenario."""
    checks = json.loads(max(folder.glob(f"server-{scenario}-20*/checks.json")).read_text())
    assert checks
    return [check for check in checks if check["status"] in ("FAILURE", "WARNING")]


@pytest.mark.parametrize(("era", "count"), [(OLD, 30), (NEW, 37)])
def test_every_required_server_scenario_passes(deedlog, tmp_path, era, count):
    fixture = Fixture(deedlog, era, tools="conformance")
    scenarios = required(era)
    out = tmp_path / "out"
    deedlog.configure({"fx": fixture.entry | {"prefix": False}}, surface="direct")
    endpoint = over_http(deedlog)
    assert endpoint.call("test_simple_text")["content"]
    with adding_key(endpoint) as url:
        command = ["conformance", "server", "--url", url, "-o", out, "--requirements", era]
        environment = os.environ | {"NODE_OPTIONS": f"--import={PATIENCE}"}
        subprocess.run(command, capture_output=True, env=environment)

    assert len(scenarios) == count
    assert {scenario: found for scenario in scenarios if (found := faults(out, scenario))} == {}
    called = {call["name"] for call in fixture.calls() if not is_prompt(call["name"])}
    assert called <= {row["tool_name"] for row in deedlog.rows("--type", "tool_call")}


def is_prompt(name):
    return "prompt" in name and "trigger" not in name
