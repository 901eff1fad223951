"""`Appends/Each` does for each message what `Ledger/Append` does."""

from queue import Queue

import grpc
import pytest
from mcp_peers import Stdio, behind
from rpc import Rpc


def note(id, **fields):
    return {"events": [{"kind": "custom.note", "id": id, **fields}]}


@pytest.fixture
def publisher(deedlog):
    return Rpc(deedlog.serve()[1], deedlog.key("pub", "publisher"))


@pytest.fixture
def lane(publisher):
    """A stream on which one append was answered: its queue of requests, and its answers."""
    requests = Queue()
    answers = publisher.stream("Appends/Each", iter(requests.get, None))
    requests.put(note("a"))
    assert next(answers).positions[0].id == "a"
    yield requests, answers
    requests.put(None)


def noted(deedlog):
    return [entry["id"] for entry in deedlog.entries() if entry["kind"] == "custom.note"]


def test_answers_come_in_order_and_a_refusal_ends_the_stream(deedlog, publisher):
    requests = [note("a"), note("b"), note("a"), note("b", stream="other"), note("c")]
    answers = publisher.stream("Appends/Each", requests)
    firsts = [next(answers).positions[0] for _ in range(3)]
    assert [(at.seq, at.repeated) for at in firsts] == [(2, False), (3, False), (2, True)]
    with pytest.raises(grpc.RpcError) as refusal:
        next(answers)
    assert refusal.value.code().name == "ALREADY_EXISTS" and noted(deedlog) == ["a", "b"]


def test_a_revoked_key_appends_no_more_on_its_open_stream_though_its_name_is_given_again(deedlog, lane):
    requests, answers = lane
    admin = Rpc(f"http://{deedlog.json('status')['listen']}", deedlog.key("admin", "admin"))
    create = admin.method("Admin/CreateKey")
    admin("Admin/RevokeKey", name="pub")
    create({"key": {"name": "pub", "role": "viewer"}})
    requests.put(note("b"))
    with pytest.raises(grpc.RpcError, match="was revoked"):
        next(answers)
    assert noted(deedlog) == ["a"]


def test_an_idle_stream_ends_with_no_error(lane):
    assert list(lane[1]) == []


@pytest.mark.parametrize("end", ["terminate", "kill"])
def test_a_gateway_whose_streams_ended_with_their_node_records_each_later_call_once(deedlog, end):
    fixture = behind(deedlog)
    node = deedlog.serve()[0]
    client = Stdio(deedlog)
    assert not client.declare("write", "fx:save").get("isError")
    getattr(node, end)()
    node.wait()
    assert not client.declare("write", "fx:save").get("isError")
    assert (
        [row["status"] for row in deedlog.rows()]
        == ["success"] * len(fixture.calls("save"))
        == ["success"] * 2
    )
