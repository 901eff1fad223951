"""Appends beyond the memory set aside for them are told to try again, before they are read."""

import json
import socket
from urllib.parse import urlsplit

from harness import eventually
from rest import Rest
from rpc import Rpc

MIB = 1 << 20
NOTE = {"kind": "custom.note"}


def begin_append(url, key, length):
    """A connection whose append of this length has been let in, and has sent nothing yet."""
    address = urlsplit(url)
    connection = socket.create_connection((address.hostname, address.port), timeout=60)
    head = [
        "POST /api/v1/entries HTTP/1.1",
        f"Host: {address.netloc}",
        f"X-API-Key: {key}",
        "Content-Type: application/json",
        f"Content-Length: {length}",
        "Expect: 100-continue",
    ]
    connection.sendall("\r\n".join([*head, "", ""]).encode())
    assert connection.recv(1024).startswith(b"HTTP/1.1 100")
    return connection


def test_large_appends_are_turned_away_while_others_fill_their_room_and_small_ones_pass(deedlog):
    url = deedlog.serve()[1]
    key = deedlog.key("publisher", "publisher")
    rpc = Rpc(url, key)
    rest = Rest(url, key)
    large = [{**NOTE, "content": b"x" * (2 * MIB)}]
    before = len(deedlog.entries())

    with begin_append(url, key, 39 * MIB), begin_append(url, key, 9 * MIB - 64 * 1024) as slow:
        assert rpc.code("Ledger/Append", events=large) == "RESOURCE_EXHAUSTED"
        refusal = rest.post("/entries", 429, events=[{**NOTE, "content": "x" * 100_000}])
        assert "try again" in str(refusal)
        assert len(deedlog.entries()) == before
        assert rpc.code("Ledger/Append", events=[NOTE]) == "OK"

        slow.sendall(json.dumps({"events": [NOTE]}).encode().ljust(9 * MIB - 64 * 1024))
        assert slow.recv(1024).startswith(b"HTTP/1.1 200")
        assert rpc.code("Ledger/Append", events=large) == "OK"

    # A sender that goes away gives its room back.
    larger = [{**NOTE, "content": b"x" * (12 * MIB)}]
    eventually(lambda: rpc.code("Ledger/Append", events=larger) == "OK")
    assert len(deedlog.entries()) == before + 4
