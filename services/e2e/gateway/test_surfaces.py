"""What each surface lists, and the compact surface's confirmation and context."""

from mcp_peers import NEW, Fixture, Stdio, behind, code, over_http, text


def test_the_intent_surface_lists_its_own_tools_with_honest_hints(deedlog):
    behind(deedlog)
    tools = Stdio(deedlog).tools()
    assert {"retrieve_tools", "read_result", "get_context", "list_activity"} <= set(tools)
    assert "call_tool" not in tools and not any("echo" in name for name in tools)
    hints = [tools[f"call_tool_{each}"]["annotations"] for each in ("read", "write", "destructive")]
    assert [(each["readOnlyHint"], each["destructiveHint"]) for each in hints] == [
        (True, False),
        (False, False),
        (False, True),
    ]


def test_compact_lists_three_tools_and_keeps_the_rest_in_its_catalog(deedlog):
    behind(deedlog, surface="compact", results={"preview_over_chars": 10})
    client = Stdio(deedlog)
    assert set(client.tools()) == {"get_context", "search_tools", "call_tool"}
    [hit] = client.call("appwrite_search_tools", query="shred")["structuredContent"]["tools"]
    assert (hit["name"], hit["class"], hit["needs_confirm_write"]) == ("fx:shred", "destructive", True)
    preview = client.call("call_tool", tool_name="fx:repeat", arguments={"text": "ab", "times": 20})
    assert "deedlog:read_result" in text(preview)
    call_id = preview["structuredContent"]["call_id"]
    page = client.call("call_tool", tool_name="deedlog:read_result", arguments={"call_id": call_id})
    assert page["structuredContent"]["text"] == "ab" * 20


def test_only_the_boolean_true_confirms_a_write(deedlog):
    fixture = behind(deedlog, surface="compact")
    client = Stdio(deedlog)
    for value in (None, False, "false", "true", 1):
        assert (
            code(client.call("call_tool", tool_name="fx:save", confirm_write=value))
            == "confirm_write_required"
        )
    assert (
        code(client.call("call_tool_write", name="fx:save", intent_operation_type="write")) == "unknown_tool"
    )
    assert fixture.calls() == []
    assert not client.call("call_tool", tool_name="fx:save", confirm_write=True).get("isError")


def test_a_context_id_is_required_held_to_the_callers_scope_and_carried_upstream(deedlog):
    tools = {"name": {"context": "organization", "context_argument": "name"}}
    entry = {"context": "project", "context_header": "X-Project", "tools": tools}
    fixture = behind(deedlog, NEW, "http", entry, surface="compact")
    client = over_http(deedlog, "--project", "mine")
    for ids in ({}, {"project_id": "theirs"}, {"arguments": {"project_id": "mine"}}):
        assert code(client.call("call_tool", tool_name="fx:echo", **ids)) == "missing_context"
    assert fixture.calls() == []
    client.call("call_tool", tool_name="fx:echo", project_id="mine")
    assert fixture.calls()[0]["headers"]["x-project"] == "mine"
    assert (
        text(client.call("call_tool", tool_name="fx:name", organization_id="org", arguments={"name": "x"}))
        == "org"
    )

    context = client.call("get_context")["structuredContent"]
    assert context["projects"] == ["mine"] and context["totals"]["destructive"] >= 1
    [server] = context["servers"]
    assert (server["status"], server["tools"], server["sample_tools"][0]) == ("ready", 16, "fx:echo")


def test_direct_routes_tools_prompts_and_resources_among_servers(deedlog):
    plain = Fixture(deedlog)
    rich = Fixture(deedlog, NEW, tools="conformance")
    deedlog.configure({"my plain": plain.entry, "rich": rich.entry}, surface="direct")
    client = Stdio(deedlog)
    assert text(client.call("my_plain__name", name="n")) == "n"
    assert text(client.call("rich__test_simple_text")) == "Simple text."
    assert "rich__test_simple_prompt" in [
        each["name"] for each in client.request("prompts/list")["result"]["prompts"]
    ]
    prompt = client.request(
        "prompts/get", name="rich__test_prompt_with_arguments", arguments={"arg1": "a", "arg2": "b"}
    )
    assert prompt["result"]["messages"][0]["content"]["text"] == "a b"
    [read] = client.request("resources/read", uri="test://template/7/data")["result"]["contents"]
    assert read["text"] == '{"id": "7"}'
