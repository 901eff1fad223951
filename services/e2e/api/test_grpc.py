"""The Ledger and Activity services, to a client in another language."""

from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import grpc
import msgpack
import pytest
from harness import notes, published_call
from rpc import Rpc

NOTE = {"kind": "custom.note"}


@pytest.fixture
def rpc(deedlog):
    """An admin's client. Its key is entry 1."""
    return Rpc(deedlog.serve()[1], deedlog.key("admin", "admin"))


def test_reflection_lists_the_services_and_health_says_serving(rpc):
    services = ["deedlog.v1.Ledger", "deedlog.v1.Activity", "deedlog.v1.Admin"]
    assert set(services) <= set(rpc.reflection.get_services())
    assert [rpc("grpc.health.v1.Health/Check", service=name).status for name in ["", *services]] == [1] * 4


def test_what_is_appended_is_read_back_by_page_and_by_stream(rpc):
    events = [
        {
            **NOTE,
            "id": "a",
            "stream": "s",
            "facts_json": '{"n":1}',
            "content": b"\xff\x00",
            "expected_seq": 0,
        },
        {**NOTE, "facts_msgpack": msgpack.packb({"n": 2})},
        {**NOTE, "stream": "s", "expected_seq": 2},
    ]
    positions = rpc("Ledger/Append", events=events).positions
    page = rpc("Ledger/Read", from_seq=2, limit=2)
    assert [(e.seq, e.hash, e.actor) for e in page.entries] == [
        (p.seq, p.hash, "admin") for p in positions[:2]
    ]
    assert [(e.facts_json, e.content) for e in page.entries] == [('{"n":1}', b"\xff\x00"), ('{"n":2}', b"")]
    assert page.size == 4
    assert [(e.seq, e.content) for e in rpc("Ledger/Read", stream="s", omit_content=True).entries] == [
        (2, b""),
        (4, b""),
    ]
    assert not rpc("Ledger/Read", from_seq=2**64 - 1).entries
    assert rpc("Ledger/Append", events=events[:1]).positions[0].repeated


def test_each_refusal_has_its_code_and_appends_nothing(rpc):
    rpc("Ledger/Append", events=[{**NOTE, "id": "a", "stream": "s"}])
    for code, event in [
        ("ALREADY_EXISTS", {**NOTE, "id": "a"}),
        ("FAILED_PRECONDITION", {**NOTE, "stream": "s", "expected_seq": 0}),
        ("PERMISSION_DENIED", {"kind": "key.created"}),
        ("INVALID_ARGUMENT", {}),
        ("INVALID_ARGUMENT", {**NOTE, "facts_json": "{"}),
        ("INVALID_ARGUMENT", {**NOTE, "facts_msgpack": b"\xdf\xff\xff\xff\xff"}),
        ("INVALID_ARGUMENT", {**NOTE, "content": bytes(20 * 1024 * 1024 + 1)}),
    ]:
        assert rpc.code("Ledger/Append", events=[NOTE, event]) == code
    assert rpc.code("Ledger/Append", events=[NOTE] * 10_001) == "INVALID_ARGUMENT"
    assert rpc.code("Ledger/Read", limit=1001) == "INVALID_ARGUMENT"
    assert rpc("Ledger/Read").size == 2


def test_subscribe_catches_up_and_goes_live_with_no_gap_or_repeat(deedlog, rpc):
    deedlog.append(notes(999))
    append = rpc.method("Ledger/Append")
    with ThreadPoolExecutor(8) as pool:
        writing = pool.map(lambda _: append(events=[NOTE] * 2), range(300))
        feeds = {first: rpc("Ledger/Subscribe", from_seq=first) for first in (1, 700, 1500)}
        for first, feed in feeds.items():
            assert [entry.seq for entry in islice(feed, 1601 - first)] == list(range(first, 1601))
        assert len(list(writing)) == 300
    append(events=[{**NOTE, "id": "last"}])
    assert [next(feed).id for feed in feeds.values()] == ["last"] * 3

    deedlog.run("stop")
    with pytest.raises(grpc.RpcError) as end:
        next(feeds[1])
    assert end.value.code() == grpc.StatusCode.UNAVAILABLE


def test_activity_is_listed_and_watch_resumes_from_a_seq(deedlog, rpc):
    deedlog.append(published_call("a") + published_call("b", "error"))
    assert [row.id for row in rpc("Activity/List", filter={"status": "error"}).activities] == ["b"]
    changes = islice(rpc("Activity/Watch", from_seq=3), 3)
    assert [(row.id, row.status, row.updated_seq) for row in changes] == [
        ("a", "success", 3),
        ("b", "running", 4),
        ("b", "error", 5),
    ]
