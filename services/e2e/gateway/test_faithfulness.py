"""The server gets the caller's arguments, and the caller the server's result. Only the record is masked."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import eventually
from mcp_peers import NEW, OLD, Http, Stdio, behind, code, ends_as, over_http, text

NUMBERS = {"z": 1.5777777777770001, "odd": 9007199254740993, "huge": 10**29 + 1, "a": [-(10**29), 1e300]}


def connect(deedlog, transport):
    return Stdio(deedlog) if transport == "stdio" else over_http(deedlog)


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize("era", [OLD, NEW])
def test_numbers_and_key_order_pass_unchanged(deedlog, transport, era):
    fixture = behind(deedlog, era, transport)
    result = connect(deedlog, transport).declare("read", "fx:echo", NUMBERS, agent_run_id="run-1")
    assert json.dumps(fixture.calls()[0]["arguments"]) == json.dumps(NUMBERS)
    assert json.dumps(result["structuredContent"]) == json.dumps(NUMBERS)
    row = deedlog.json("activity", "show", result["_meta"]["deedlog"]["call_id"])
    assert (row["arguments"], row["run_id"]) == (NUMBERS, "run-1")


def test_a_server_gets_the_arguments_and_not_the_callers_key(deedlog):
    fixture = behind(deedlog, transport="http", entry={"headers": {"X-Mine": "configured"}})
    client = over_http(deedlog)
    client.declare("read", "fx:echo", {"a": 1})
    [call] = fixture.calls()
    assert call["arguments"] == {"a": 1} and call["headers"]["x-mine"] == "configured"
    assert client.key not in json.dumps(call)


def test_over_stdio_fields_outside_the_specification_pass_too(deedlog):
    behind(deedlog)
    sent = {
        "content": [{"type": "hologram", "depth": 3}, {"type": "text", "text": "t", "x": 1}],
        "extra": [1],
    }
    result = Stdio(deedlog).declare("read", "fx:answer", {"result": sent})
    assert result == {**sent, "_meta": result["_meta"]}


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_over_http_a_block_of_an_unknown_type_passes(deedlog, transport):
    behind(deedlog, transport=transport)
    block = {"type": "hologram", "depth": 3}
    assert over_http(deedlog).declare("read", "fx:answer", {"result": {"content": [block]}})["content"] == [
        block
    ]
    ends_as(deedlog, "success")


def test_over_http_a_results_own_meta_passes(deedlog):
    behind(deedlog, transport="http")
    sent = {"content": [], "structuredContent": {"a": [None]}, "_meta": {"example.com/trace": "t"}}
    result = over_http(deedlog).declare("read", "fx:answer", {"result": sent})
    assert (result["structuredContent"], result["_meta"]["example.com/trace"]) == ({"a": [None]}, "t")


def test_a_servers_errors_are_passed_on_and_recorded_as_errors(deedlog):
    behind(deedlog, surface="direct")
    client = Stdio(deedlog)
    failed = {"content": [{"type": "text", "text": "no"}], "isError": True}
    assert failed.items() <= client.call("fx__answer", result=failed).items()
    error = client.request("tools/call", name="fx__refuse")["error"]
    assert error == {"code": -32000, "message": "the fixture refuses"}
    ends_as(deedlog, "error", "error")


def test_two_clients_with_the_same_request_id_get_their_own_replies(deedlog):
    fixture = behind(deedlog)
    gate = deedlog.root / "gate"
    first = over_http(deedlog)
    second = Http(first.url.removesuffix("/mcp"), deedlog.key("second", "agent"))
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(first.declare, "read", "fx:wait", {"until": str(gate)})
        eventually(fixture.calls)
        answered = second.declare("read", "fx:echo", {"who": 2})
        gate.touch()
    assert (waiting.result()["structuredContent"], answered["structuredContent"]) == (
        {"waited": True},
        {"who": 2},
    )


def test_secrets_are_forwarded_whole_and_masked_in_the_record(deedlog):
    behind(deedlog)
    args = {"password": "hunter2-canary", "note": "use ghp_" + "canary0123" * 3 + "abcdef"}
    assert Stdio(deedlog).declare("read", "fx:echo", args)["structuredContent"] == args
    shown = deedlog.json("activity", "show", deedlog.rows()[0]["id"])
    assert shown["arguments"] == {"password": "[masked]", "note": "use [masked]"} and shown["has_secret"]
    assert "canary" not in json.dumps([shown, deedlog.entries()])


def test_a_canary_in_a_servers_environment_is_in_no_output_event_or_log(deedlog):
    canary = "plain canary words"
    fixture = behind(deedlog)
    failing = {"command": "sh", "args": ["-c", 'echo "bad $SETTING" >&2; exit 3'], "env": {"SETTING": canary}}
    deedlog.configure({"fx": fixture.entry | {"env": {"SETTING": canary}}, "failing": failing})
    deedlog.env |= {"DEEDLOG_KEY": "ours", "OTHER": "the gateway's"}
    with open(deedlog.root / "stderr", "w") as stderr:
        client = Stdio(deedlog, stderr=stderr)
    environment = client.declare("read", "fx:environment")["structuredContent"]
    assert environment["SETTING"] == canary and not {"DEEDLOG_KEY", "OTHER"} & set(environment)
    refused = client.declare("read", "failing:anything")
    assert code(refused) == "unknown_tool" and "bad [masked]" in text(refused)
    outputs = [client.call("get_context"), client.call("list_activity"), deedlog.entries()]
    outputs += [deedlog.json("activity", "show", row["id"]) for row in deedlog.rows()]
    outputs += [deedlog.run("doctor", status=1), deedlog.run("status")]
    client.close()
    outputs += [(deedlog.root / "stderr").read_text(), (deedlog.data / "node.log").read_text()]
    assert canary not in str(outputs)


def test_a_reason_is_plain_text_in_the_terminal(deedlog):
    behind(deedlog)
    deedlog.run("call", "tool-read", "fx:echo", "--reason", "\x1b[2J<script>")
    shown = "".join(deedlog.run("activity", "show", row["id"]).stdout for row in deedlog.rows())
    shown += deedlog.run("activity", "list", "--wide").stdout
    assert "\x1b" not in shown and "[2J<script>" in shown
