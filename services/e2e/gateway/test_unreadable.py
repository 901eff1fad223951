"""Every request gets an answer, and a row, whatever either side writes."""

import json

import pytest
from mcp_peers import HTTP, Stdio, behind, code, ends_as, over_http, text
from odd import Odd
from open_streams import ACCEPT, begin_session

CALL = b'{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"odd__echo","arguments":%s}}'
REQUESTS = [
    (CALL % rb'{"x":"\ud83d"}', 7, -32700, "invalid_arguments"),
    (CALL % b'{"x":"\xff"}', 7, -32700, "invalid_arguments"),
    (CALL % b'{"x":[NaN,-Infinity]}', 7, -32700, "invalid_arguments"),
    (CALL % b'{"x":"a\tb"}', 7, -32700, "invalid_arguments"),
    (CALL % b"[1]", 7, -32602, "invalid_arguments"),
    (CALL.replace(b'"jsonrpc":"2.0",', b"") % b"{}", 7, -32600, "invalid_arguments"),
    (CALL % b'{"password":"made-up-canary', 7, -32700, "unknown_tool"),
    (CALL % (b'{"x":' + b"[" * 200 + b"]" * 200 + b"}"), 7, -32700, "unknown_tool"),
    (b"hello", None, -32700, "unknown_tool"),
]


def assert_all_on_record(deedlog, server):
    rows = deedlog.rows()[:0:-1]
    assert [(row["status"], row["code"]) for row in rows] == [("blocked", it[3]) for it in REQUESTS]
    assert rows[0]["tool_name"] == "echo" and all("not valid JSON" in row["message"] for row in rows[-3:])
    assert server.calls() == [["echo", {"x": 1}]]
    assert "made-up-canary" not in deedlog.run("activity", "export").stdout


def test_a_clients_line_is_refused_by_its_id(deedlog):
    server = Odd(deedlog)
    client = Stdio(deedlog)
    for line, request_id, error, _ in REQUESTS:
        client.process.stdin.buffer.write(line + b"\n")
        client.process.stdin.flush()
        assert client.receive(id=request_id)["error"]["code"] == error, line
    assert client.call("odd__echo", x=1)["structuredContent"] == {"x": 1}
    assert_all_on_record(deedlog, server)


def test_a_clients_body_is_refused_by_its_id(deedlog):
    server = Odd(deedlog)
    client = over_http(deedlog)
    headers = {"X-API-Key": client.key, "Content-Type": "application/json", **ACCEPT}
    headers |= begin_session(client.url.removesuffix("/mcp"), client.key)
    for body, request_id, error, _ in REQUESTS:
        said = HTTP.post(client.url, content=body, headers=headers).text
        reply = json.loads(said[said.index("{") : said.rindex("}") + 1])
        assert (reply["id"], reply["error"]["code"]) == (request_id, error), body
    assert client.call("odd__echo", x=1)["structuredContent"] == {"x": 1}
    assert_all_on_record(deedlog, server)


def reply(value):
    return b'{"result":{"content":[],"structuredContent":{"x":%s}},"jsonrpc":"2.0","id":ID}' % value


@pytest.mark.parametrize("transport", ["stdio", "json", "events"])
def test_a_servers_reply_is_repaired_or_is_an_error(deedlog, transport):
    Odd(deedlog, transport)
    client = Stdio(deedlog)

    def get(raw):
        return client.call("odd__raw", reply=raw.hex())

    repairs = {b"NaN": None, b"[-Infinity]": [None], rb'"a\ud83d"': "a\ufffd"}
    repairs[b'"a\xff"'] = "a\ufffd"
    for written, read in repairs.items():
        result = get(reply(written))
        assert result["structuredContent"] == {"x": read}
        assert "not valid JSON" in result["_meta"]["deedlog"]["warning"]
    assert "not valid JSON" in deedlog.run("activity", "show", deedlog.rows()[0]["id"]).stdout
    for around in (b'Working... {1/3} {"id":"a"}... %s', b"%s done", b"[%s]"):
        result = get(around % reply(b"1"))
        assert result["structuredContent"] == {"x": 1} and "warning" not in result["_meta"]["deedlog"]

    for broken in (
        reply(b"{oops}"),
        b'{"jsonrpc":"2.0","id":ID,"result":{"cont',
        b'{"jsonrpc":"2.0","id":ID}',
    ):
        assert code(failure := get(broken)) == "outcome_unknown" and "cannot be read" in text(failure)
    odd_error = {
        "name": "odd__raw",
        "arguments": {"reply": b'{"jsonrpc":"2.0","id":ID,"error":"it broke"}'.hex()},
    }
    assert client.request("tools/call", **odd_error)["error"]["message"] == "it broke"
    assert client.call("odd__echo", x=1)["structuredContent"] == {"x": 1}
    ends_as(deedlog, *["success"] * (len(repairs) + 3), *["unknown"] * 3, "error", "success")


def test_a_line_of_a_log_is_no_message(deedlog):
    Odd(deedlog)
    lines = [
        b'Got {"jsonrpc":"2.0","id":ID,"method":"tools/call"}',
        b'Sending {"jsonrpc":"2.0","id":ID,"result":{"con...',
        b'fetched job {"id":ID,"result":{"status":"old"}}',
        b'{"level":"warn","id":ID,"error":"retrying"}',
        b'row {"id": ID, "done": True}',
    ]
    result = Stdio(deedlog).call("odd__raw", reply=b"\n".join([*lines, reply(b"1")]).hex())
    assert result["structuredContent"] == {"x": 1}


def test_an_error_with_no_id_ends_the_one_open_call(deedlog):
    Odd(deedlog)
    error = b'{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}'
    assert "Parse error" in text(Stdio(deedlog).call("odd__raw", reply=error.hex()))


def test_null_arguments_are_none(deedlog):
    Odd(deedlog)
    assert text(Stdio(deedlog).request("tools/call", name="odd__echo", arguments=None)["result"]) == "echo"


def test_a_clients_broken_answer_is_an_error_to_the_server_that_asked(deedlog):
    behind(deedlog, surface="direct")
    client = Stdio(deedlog, capabilities={"elicitation": {}})
    call = client.begin("tools/call", name="fx__greet", arguments={})
    question = client.receive(method="elicitation/create")
    print(f'{{"jsonrpc":"2.0","id":{question["id"]},"result":{{"act', file=client.process.stdin, flush=True)
    assert "not valid JSON" in client.receive(id=call)["error"]["message"]
