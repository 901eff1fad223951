"""A server that sends faster than it is handled is slowed, and the gateway serves on."""

import subprocess
import sys
import time

import pytest
from harness import eventually
from idle_connections import peak_bytes
from mcp_peers import FIXTURE, Stdio, text
from trials import MIB
from trials.capped import sized_server

ASKABLE = {"elicitation": {"form": {}}}


def behind_a_flood(deedlog, transport, method):
    """A client of the flooding server and of another, and a function that counts what was sent."""
    tally = deedlog.root / "tally"
    tally.touch()
    args = ["-B", "-S", str(FIXTURE / "flooding.py"), transport, method, str(tally)]
    entry = {"command": sys.executable, "args": args}
    if transport == "http":
        deedlog.processes.append(server := subprocess.Popen([sys.executable, *args], stdout=subprocess.PIPE))
        entry = {"url": f"http://127.0.0.1:{int(server.stdout.readline())}/mcp"}
    deedlog.configure({"loud": entry, "fx": sized_server()}, surface="direct")
    return Stdio(deedlog, capabilities=ASKABLE), lambda: tally.stat().st_size


def once_still(sent):
    """How many messages were sent by the time that no more are."""

    def is_still():
        before = sent()
        time.sleep(1)
        return before == sent() and before

    return eventually(is_still)


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize("method", ["ping", "elicitation/create", "no/such"])
def test_a_server_that_floods_requests_and_reads_nothing_is_not_read_either(deedlog, transport, method):
    client, sent = behind_a_flood(deedlog, transport, method)
    count = 1_000_000
    client.begin("tools/call", name="loud__flood", arguments={"count": count})
    # Most of these lie in the kernel's buffers.
    assert once_still(sent) < count / 2
    assert text(client.call("fx__read")) == "read"
    assert peak_bytes(client.process) < 256 * MIB


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize(("method", "count"), [("ping", 500), ("notifications/cancelled", 5000)])
def test_a_call_is_answered_after_its_servers_burst(deedlog, transport, method, count):
    client, _ = behind_a_flood(deedlog, transport, method)
    assert text(client.call("loud__flood", count=count)) == "done"


def test_large_notifications_are_dropped_while_32_mib_wait_for_a_client(deedlog):
    client, sent = behind_a_flood(deedlog, "stdio", "notifications/message")
    call = client.begin("tools/call", name="loud__flood", arguments={"count": 40})
    # The client reads nothing meanwhile.
    eventually(lambda: sent() == 40)
    assert text(client.receive(id=call)["result"]) == "done"
    logs = [message for message in client.unread if message.get("method") == "notifications/message"]
    # One is being written to the client, and the last may be read once the client has made room.
    assert 32 <= len(logs) <= 34
