"""Connections, costly bodies, sessions and floods."""

import json
import resource
from contextlib import ExitStack

import grpc
from harness import BINARY, eventually, fetch
from idle_connections import connect, crowd, is_all_read, is_open, request_head, status_of
from mcp_peers import OLD
from open_streams import begin_session, ping, send

from . import KIB, Refused, elsewhere, keeps, refuses

TESTS = "services/e2e"


def with_files(node, count):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 8192), hard))
    node = node.another()
    node.command = ["prlimit", f"--nofile={count}", BINARY]
    return node.start()


def still_open(address, count):
    """Of this many silent connections, once one has had to make way."""
    with crowd(address, count, [b""]) as connections:
        eventually(lambda: not is_open(connections[0]))
        return sum(map(is_open, connections))


def streams_taken(node, keys):
    """Asks for a stream with each key, on a connection of its own."""
    with ExitStack() as stack:
        statuses = []
        for key in keys:
            head = request_head("GET", "/api/v1/stream?view=activity", key)
            statuses.append(status_of(stack.enter_context(connect(node.url, head))))
        assert statuses[-1] == 429
        assert fetch(f"{node.url}/healthz")[0] == 200
        return statuses.count(200)


@keeps("connections to a port")
def _(node, count):
    return still_open(with_files(node, 1024).url, count)


@keeps("connections to the Unix socket")
def _(node, count):
    return still_open(with_files(node, 1024).data / "node.sock", count)


@keeps("connections that have shown no key, however many files there are")
def _(node, count):
    return still_open(with_files(node, 2048).url, count)


@keeps("a port's connections with a keyed request under way")
def _(node, count):
    node = with_files(node, 1024)
    keys = [node.key(name, "viewer") for name in ("first", "second")]
    return streams_taken(node, [keys[n % 2] for n in range(count)])


@keeps("the same, of one key")
def _(node, count):
    node = with_files(node, 1024)
    return streams_taken(node, [node.admin] * count)


@refuses("the headers of an HTTP/1 request", "431", slack=KIB)
def _(node, size):
    # It never ends where it is too long, or the server could read it in one go.
    head = request_head("GET", "/healthz", "x" * size)
    with connect(node.url, head if size < 128 * KIB else head[:-4]) as connection:
        if (status := status_of(connection)) != 200:
            raise Refused(status)


elsewhere(
    "bodies under way on a connection, without a key",
    f"{TESTS}/limits/test_overload_connections.py",
    "test_without_a_key_a_connection_sends_one_body_at_a_time",
)
elsewhere(
    "the cost of a port's costly requests under way",
    f"{TESTS}/limits/test_overload_bodies.py",
    "test_costly_calls_at_once_are_told_to_try_again_while_others_are_served",
)


@refuses("the cost of one key's other requests under way", "429", slack=2048 * KIB)
def _(node, cost):
    node = node.another().start()
    # A body that is still arriving costs twice its bytes so far, and 4 KiB.
    each = 1000 * KIB
    head = request_head("POST", "/mcp", node.admin, Content_Length=each)
    with ExitStack() as stack:
        # One by one: of those that cross the limit together, several are refused, and their cost is freed.
        others = []
        for _ in range(cost // each):
            others.append(stack.enter_context(connect(node.url, head + bytes(each // 2 - 2 * KIB))))
            eventually(lambda: is_all_read(others))
        for _ in range(20):
            body = b"{}".ljust(95 * KIB)
            if (status := fetch(f"{node.url}/api/v1/tokens", node.admin, body)[0]) != 200:
                raise Refused(status)


@refuses("JSON values in a REST body, other than an append", "at most 500000", slack=10, far=8_000_000)
def _(node, count):
    try:
        node.ask("POST", "/tokens", content='{"list":[' + "0," * count + "0]}")
    except Refused as refusal:
        if "unknown field" not in str(refusal):
            raise


@refuses("JSON values in a batch of an import by a port", "(?s)(at most 500000.*){3}", works=5000, slack=20)
def _(node, count):
    arguments = '{"a":[' + "0," * count + "0]}"
    row = {"id": "dense", "type": "tool_call", "status": "success", "timestamp": "2026-01-01T00:00:00Z"}
    line = json.dumps(row | {"arguments": "ARGS"}).replace('"ARGS"', arguments)
    cell = arguments.replace('"', '""')
    table = f'{",".join(row)},arguments\n{",".join(row.values())},"{cell}"\n'
    refusals = []
    for file in (line, table):
        try:
            node.ask("POST", "/import", content=file)
        except Refused as refusal:
            refusals.append(str(refusal))
    try:
        node.rpc("Activity/Import", rows=[row | {"arguments_json": arguments}])
    except grpc.RpcError as error:
        refusals.append(error.details())
    if refusals:
        raise Refused(refusals)


@refuses("the requests of one gRPC reflection stream", "limit", slack=100)
def _(node, size):
    reflect = node.rpc.channel.stream_stream("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo")
    # A request to list the services, whose text is ignored.
    length = bytes([size & 0x7F | 0x80, size >> 7 & 0x7F | 0x80, size >> 14])
    try:
        answers = list(reflect(iter([b"\x3a" + length + b"x" * size]), metadata=[("x-api-key", node.admin)]))
    except grpc.RpcError as error:
        raise Refused(error.details()) from None
    if not answers:
        raise Refused("the stream ended at its limit")


@keeps("a key's sessions on `/mcp`")
def _(node, count):
    key = node.key("reconnecting", "agent")
    of_another_key = begin_session(node.url, node.admin)
    listening = begin_session(node.url, key)
    in_use = begin_session(node.url, key)
    stream = send("GET", f"{node.url}/mcp", key, listening)
    abandoned = []
    for _ in range(count - 2):
        abandoned.append(begin_session(node.url, key))
        if len(abandoned) == 10:
            ping(node.url, key, in_use)
    statuses = [ping(node.url, key, session) for session in [listening, in_use, *abandoned]]
    assert statuses[:4] == [200, 200, 404, 200]
    assert ping(node.url, node.admin, of_another_key) == 200
    stream.close()
    return statuses.count(200)


@refuses("an `initialize` request on `/mcp`", "limit of 262144 bytes", slack=8 * KIB)
def _(node, size):
    hello = {"protocolVersion": OLD, "capabilities": {}, "clientInfo": {"name": "x" * size, "version": "1"}}
    reply = send(
        "POST", f"{node.url}/mcp", node.admin, {}, {"id": 0, "method": "initialize", "params": hello}
    )
    if "error" in (answer := reply.read().decode()):
        raise Refused(answer)


FLOODS = f"{TESTS}/limits/test_overload_floods.py"
for what in ("answers that a server has not read", "a server's questions that wait for an answer"):
    elsewhere(what, FLOODS, "test_a_server_that_floods_requests_and_reads_nothing_is_not_read_either")
elsewhere(
    "a server's notifications of over 32 KiB that wait for clients",
    FLOODS,
    "test_large_notifications_are_dropped_while_32_mib_wait_for_a_client",
)
