"""Connections are capped and time out, and a node with 1,024 files serves on beside a crowd of them."""

import re
import resource
import ssl
import subprocess
from http.client import HTTPResponse
from pathlib import Path

import httpx2
import pytest
import test_tls
from harness import BINARY, eventually, fetch, notes
from idle_connections import (
    H2_PREFACE,
    OPENINGS,
    connect,
    crowd,
    h2_post,
    is_open,
    open_files,
    request_head,
    status_of,
    wait_for_close,
)
from mcp_peers import Http, behind
from rpc import Rpc

CROWD = 1100


@pytest.fixture
def few_files(deedlog):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 8192), hard))
    deedlog.command = ["prlimit", "--nofile=1024", BINARY]
    return deedlog


def begin_stream(url, key):
    stream = connect(url, request_head("GET", "/api/v1/stream?view=activity", key))
    assert status_of(stream) == 200
    return stream


def test_a_node_serves_on_beside_silent_sockets_on_its_port_and_its_socket(few_files):
    process, url = few_files.serve()
    key = few_files.key("root", "admin")
    feed = Rpc(url, key)("Ledger/Subscribe")
    feed.initial_metadata()

    with begin_stream(url, key) as stream, crowd(url, CROWD):
        with crowd(few_files.data / "node.sock", 300, [b"", H2_PREFACE, b"POST / HT"]):
            assert fetch(f"{url}/healthz") == (200, "ok\n")
            assert fetch(f"{url}/api/v1/me", key)[0] == 200
            few_files.append(notes(1))
            assert open_files(process) < 512 + 128
        assert any(entry.kind == "custom.note" for entry in feed)
        assert is_open(stream)
    assert fetch(f"{url}/readyz")[0] == 200


def test_a_tls_port_serves_on_beside_handshakes_that_never_end(few_files):
    folder = few_files.root / "tls"
    trust = ssl.create_default_context(cafile=test_tls.issue(folder))
    trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
    process, url = few_files.serve(*test_tls.flags(folder))
    headers = {"X-API-Key": few_files.key("root", "admin")}

    with trust.wrap_socket(connect(url), server_hostname="127.0.0.1") as shaken:
        with crowd(url, CROWD, [b"", b"\x16\x03\x01\x02\x00\x01"]):
            me = f"{url.replace('http:', 'https:')}/api/v1/me"
            assert httpx2.get(me, headers=headers, verify=trust, trust_env=False, timeout=60).is_success
            assert open_files(process) < 512
        wait_for_close(shaken)


def test_a_gateway_node_serves_on_beside_silent_sockets(few_files):
    behind(few_files)
    ledger = few_files.serve()[1]
    few_files.env["DEEDLOG_KEY"] = few_files.key("edge", "gateway")
    process = few_files.spawn("gateway", "--url", ledger, "--listen", "127.0.0.1:0", stderr=subprocess.PIPE)
    del few_files.env["DEEDLOG_KEY"]
    url = next(found[1] for line in process.stderr if (found := re.search(r"listening on (\S+)", line)))
    client = Http(url, few_files.key("web", "agent"))
    eventually(lambda: fetch(f"{url}/mcp", client.key)[0] != 401)

    with crowd(url, CROWD):
        assert fetch(f"{url}/healthz")[0] == 200
        assert "call_tool_read" in client.tools()
        assert open_files(process) < 512


def test_the_dashboards_port_serves_on_beside_silent_sockets(few_files):
    url = re.search(r"http://[\d.:]+", few_files.run("dashboard", "--no-open", "--port", 0).stdout)[0]
    with crowd(url, CROWD):
        assert fetch(f"{url}/healthz")[0] == 200
        few_files.append(notes(1))


def test_idle_connections_of_a_key_make_way(few_files):
    url = few_files.serve()[1]
    key = few_files.key("root", "admin")
    with crowd(url, CROWD, [request_head("GET", "/api/v1/me", key)]) as connections:
        assert fetch(f"{url}/healthz")[0] == 200
        assert not is_open(connections[0])


def test_half_sent_bodies_of_one_key_leave_room_for_another(few_files):
    url = few_files.serve()[1]
    key = few_files.key("stalled", "agent")
    other = few_files.key("other", "agent")
    with crowd(url, CROWD, [request_head("POST", "/mcp", key, Content_Length=1000) + b"{"]):
        assert fetch(f"{url}/healthz")[0] == 200
        assert "call_tool_read" in Http(url, other).tools()
    eventually(lambda: fetch(f"{url}/api/v1/me", key)[0] == 200)


def test_connections_without_a_request_time_out_and_a_quiet_stream_does_not(deedlog):
    url = deedlog.serve()[1]
    key = deedlog.key("root", "admin")
    with begin_stream(url, key) as stream, crowd(url, len(OPENINGS)) as on_port:
        with crowd(deedlog.data / "node.sock", 2, [b"", H2_PREFACE]) as on_socket:
            for connection in on_port + on_socket:
                wait_for_close(connection)
        assert is_open(stream)


def test_without_a_key_a_connection_sends_one_body_at_a_time(deedlog):
    requests = h2_post("/api/v1/sign-in", 1) + h2_post("/api/v1/sign-in", 3)
    with connect(deedlog.serve()[1], H2_PREFACE + requests) as connection:
        received = b""
        while b"one body at a time" not in received:
            received += (more := connection.recv(65536))
            assert more


def test_a_node_raises_its_soft_limit_on_files(deedlog):
    deedlog.command = ["prlimit", "--nofile=256:2048", BINARY]
    limits = Path(f"/proc/{deedlog.serve()[0].pid}/limits").read_text()
    assert re.search(r"Max open files +2048 +2048", limits)


def test_an_answer_says_so_if_its_connection_is_closed_after_it(deedlog):
    _, url = deedlog.serve()
    key = deedlog.key("writer", "admin")
    body = b'{"events": [{"kind": "custom.note"}]}'

    def ask(path, key, sent):
        head = request_head("POST", path, key, Content_Type="application/json", Content_Length=len(body))
        with connect(url, head + sent) as connection:
            answer = HTTPResponse(connection)
            answer.begin()
            return answer.status, answer.will_close

    for path, status in [("/mcp", 401), ("/api/v1/entries", 401), ("/healthz", 405)]:
        assert ask(path, "no key", b"") == (status, True), path
    assert ask("/api/v1/entries", key, body) == (200, False)
