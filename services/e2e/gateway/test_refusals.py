"""A call that fails a check gets a clear answer and one row, and its server sees nothing."""

from mcp_peers import Stdio, behind, code, ends_as, over_http, text

READ = {"operation_type": "read"}
FAULTS = [
    ({"name": "fx:echo"}, "missing_intent", "intent parameter is required for call_tool_read"),
    ({"name": "fx:echo", "intent": {}}, "invalid_intent", "read, write, destructive"),
    ({"name": "fx:echo", "intent": {**READ, "data_sensitivity": "x"}}, "invalid_intent", "public, internal"),
    ({"name": "fx:echo", "intent": {**READ, "reason": "x" * 1001}}, "invalid_intent", "1,000"),
    (
        {"name": "fx:echo", "intent": {"operation_type": "write"}},
        "intent_mismatch",
        "Intent mismatch: tool is call_tool_read but intent declares write",
    ),
    ({"name": "echo", "intent": READ}, "unknown_tool", "server:tool. Nearest: fx:echo"),
    ({"intent": READ}, "unknown_tool", "server:tool"),
    ({"name": "fx:save", "intent": READ}, "annotation_mismatch", "use call_tool_write"),
    ({"name": "fx:echo", "intent": READ, "mode": "sideways"}, "unsupported_mode", "'sideways'"),
    ({"name": "fx:echo", "intent": READ, "args_json": "{a"}, "invalid_arguments", "not valid JSON"),
    ({"name": "fx:name", "intent": READ, "args": {"name": 1}}, "invalid_arguments", "/name"),
]


def test_each_fault_is_refused_and_recorded_once(deedlog):
    fixture = behind(deedlog, entry={"tools": {"name": {"agents": {"invokable": True}}}})
    client = Stdio(deedlog)
    for call, expected, words in FAULTS:
        result = client.call("call_tool_read", **call)
        assert code(result) == expected and words in text(result), call
    ends_as(deedlog, *["blocked"] * len(FAULTS))
    assert fixture.calls() == []


def test_flat_intent_keys_and_a_higher_variant_are_allowed(deedlog):
    behind(deedlog)
    call = {"name": "fx:echo", "args_json": '{"a":1}', "intent_operation_type": "write", "intent_reason": "r"}
    assert Stdio(deedlog).call("call_tool_write", **call)["structuredContent"] == {"a": 1}
    [row] = deedlog.rows()
    assert (row["class"], row["intent"]["operation_type"], row["intent"]["reason"]) == ("read", "write", "r")


def test_lenient_settings_let_a_call_pass_with_a_warning(deedlog):
    behind(deedlog, intent_declaration={"required": False, "strict_server_validation": False})
    result = Stdio(deedlog).call("call_tool_read", name="fx:save")
    assert not result.get("isError") and "marked write" in result["_meta"]["deedlog"]["warning"]


def test_a_read_only_key_cannot_write_through_any_variant(deedlog):
    fixture = behind(deedlog, intent_declaration={"strict_server_validation": False})
    client = over_http(deedlog, "--max-class", "read")
    assert {code(client.declare(variant, "fx:save")) for variant in ("read", "write")} == {"unknown_tool"}
    assert {row["code"] for row in deedlog.rows()} == {"not_permitted"}
    assert client.call("retrieve_tools", query="save")["structuredContent"]["tools"] == []
    assert fixture.calls() == []


def test_a_server_outside_a_keys_scope_looks_absent(deedlog):
    fixture = behind(deedlog)
    client = over_http(deedlog, "--server", "other")
    assert text(client.declare("read", "fx:echo")) == "Unknown tool 'fx:echo'."
    assert client.call("get_context")["structuredContent"]["servers"] == []
    assert fixture.calls() == []
