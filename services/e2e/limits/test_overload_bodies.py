"""A body is admitted by the memory that it will take, and JSON within a string counts too."""

import json
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from gateway_node import GatewayNode
from harness import BINARY, eventually
from idle_connections import peak_bytes
from mcp_peers import Http
from trials import MIB, Refused
from trials.calls import READ, over_mcp
from trials.capped import Capped, sized_server

GIGABYTE = 10**9
DENSE = '{"a":[' + "[[0]]," * 200_000 + "0]}"
MAPS = '{"a":[' + '{"a":0},' * 160_000 + "0]}"


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    node = Capped(tmp_path_factory.mktemp("bodies"))
    node.command = ["prlimit", f"--data={GIGABYTE}", "--nofile=1024", BINARY]
    node.configure({"fx": sized_server()})
    node.start().call("read", "fx:read")
    yield node
    node.close()


def by_mcp(node, arguments):
    over_mcp(node, arguments=arguments)


def by_rest(node, arguments):
    node.ask("POST", "/call", content=f'{{"name":"call_tool_read","arguments":{arguments}}}')


def by_grpc(node, arguments):
    try:
        node.rpc("Gateway/CallTool", name="call_tool_read", arguments_json=arguments)
    except grpc.RpcError as error:
        raise Refused(error.details()) from None


WAYS = [by_mcp, by_rest, by_grpc]
HIDDEN = {
    **{key: json.dumps(READ | {key: DENSE}) for key in ("args_json", "args", "arguments", "intent")},
    "an escaped key": json.dumps(READ | {"KEY": DENSE}).replace('"KEY":', '"args\\u005fjson" \n: '),
    "escaped brackets": json.dumps(READ | {"args_json": DENSE}).replace("[", "\\u005b"),
    "serde_json's own key": json.dumps(READ | {"args": {"a": {"$serde_json::private::RawValue": DENSE}}}),
}


@pytest.mark.parametrize("send", WAYS)
@pytest.mark.parametrize("where", HIDDEN)
def test_json_within_a_string_counts_towards_the_limit_on_values(node, send, where):
    with pytest.raises(Refused, match="at most 500000 JSON values"):
        send(node, HIDDEN[where])


def test_json_that_is_a_tools_own_text_does_not_count(node):
    node.call("read", "fx:read", {"args_json": DENSE})


@pytest.mark.parametrize("send", WAYS)
def test_costly_calls_at_once_are_told_to_try_again_while_others_are_served(node, send):
    arguments = json.dumps(READ | {"args": "ARGS"}).replace('"ARGS"', MAPS)
    by_grpc(node, json.dumps(READ))

    def outcome(_):
        try:
            send(node, arguments)
        except Refused as refusal:
            assert "try again" in str(refusal)
            return "refused"
        return "made"

    with ThreadPoolExecutor(32) as pool:
        outcomes = pool.map(outcome, range(32))
        node.call("read", "fx:read")
        assert set(outcomes) == {"made", "refused"}
    eventually(lambda: outcome(0) == "made")
    assert peak_bytes(node.process) < GIGABYTE


def test_one_keys_costly_call_leaves_room_for_another_keys(node):
    node = node.another({"fx": sized_server(), "slow": sized_server() | {"timeoutMS": 60_000}}).start()
    first, second = (Http(node.url, node.key(name, "agent")) for name in ("first", "second"))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(first.declare, "read", "slow:hang", json.loads(MAPS))
        eventually(lambda: node.json("activity", "summary", "--status", "running")["total"])
        try:
            assert "try again" in str(first.request("ping", padding=" " * MIB))
            assert not second.declare("read", "fx:read", {"a": " " * MIB}).get("isError")
        finally:
            node.close()


@pytest.mark.parametrize("send", WAYS)
def test_a_call_keeps_its_room_after_its_caller_has_its_answer(node, send):
    node = node.another(
        {"fx": sized_server() | {"tools": {"hang": {"agents": {"invokable": True, "modes": ["one-way"]}}}}}
    ).start()
    call = {"name": "fx:hang", "mode": "one-way", "args": "ARGS"}
    try:
        send(node, json.dumps(READ | call).replace('"ARGS"', MAPS))
        with pytest.raises(Refused, match="try again"):
            send(node, json.dumps(READ | {"args": {"a": " " * MIB}}))
    finally:
        node.close()


def test_a_gateway_node_bounds_its_calls_too(deedlog):
    url = GatewayNode(deedlog, [deedlog.serve()[1]], deedlog.key("edge", "gateway")).url
    client = Http(url, deedlog.key("web", "agent"))
    arguments = READ | {"args_json": DENSE}
    eventually(lambda: "result" in client.request("tools/list"))
    assert (
        "at most 500000" in client.request("tools/call", name="call_tool_read", arguments=arguments)["error"]
    )
