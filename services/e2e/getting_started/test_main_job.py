"""A real client, through deedlog, to the real filesystem server."""

import json

import pytest
from harness import intent_call, mcp_over_http


@pytest.mark.anyio
@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_calls_are_decided_recorded_listed_and_verified(deedlog, work, transport):
    plan = work / "plan.txt"
    if transport == "stdio":
        connection = deedlog.mcp("--agent", "ed")
    else:
        connection = mcp_over_http(deedlog.serve()[1], deedlog.key("ed", "agent"))
    async with connection as client:
        found = await client.call_tool("retrieve_tools", {"query": "overwrite a file with new content"})
        call_with = {tool["name"]: tool["call_with"] for tool in json.loads(found.content[0].text)["tools"]}
        assert call_with["fs:write_file"] == "call_tool_destructive"

        read = await intent_call(client, "read", "fs:read_text_file", "look", path=str(plan))
        assert (read.is_error, read.content[0].text) == (False, "Friday")

        change = {"path": str(plan), "content": "Monday"}
        refused = await intent_call(client, "read", "fs:write_file", "sneak", **change)
        assert refused.is_error and "call_tool_destructive" in refused.content[0].text
        assert plan.read_text() == "Friday"

        assert not (await intent_call(client, "destructive", "fs:write_file", "move", **change)).is_error
        assert plan.read_text() == "Monday"

        listed = await client.call_tool("list_activity", {"type": "tool_call"})

    rows = listed.structured_content["activities"]
    assert [
        (r["tool_name"], r["intent"]["operation_type"], r["intent"]["reason"], r["status"]) for r in rows
    ] == [
        ("write_file", "destructive", "move", "success"),
        ("write_file", "read", "sneak", "blocked"),
        ("read_text_file", "read", "look", "success"),
    ]
    assert deedlog.rows("--type", "tool_call", "--agent", "ed") == rows
    shown = deedlog.json("activity", "show", rows[2]["id"])
    assert (shown["arguments"], shown["response"]["content"][0]["text"]) == ({"path": str(plan)}, "Friday")
    assert deedlog.json("verify")["entries"] == len(deedlog.entries())


@pytest.mark.anyio
async def test_two_editors_and_a_terminal_share_one_directory(deedlog, work):
    async with deedlog.mcp("--agent", "one") as one, deedlog.mcp("--agent", "two") as two:
        for editor in (one, two):
            assert not (await intent_call(editor, "read", "fs:read_text_file", path="plan.txt")).is_error
        assert (
            deedlog.run("call", "tool-read", "fs:read_text_file", "-j", '{"path":"plan.txt"}').stdout
            == "Friday\n"
        )
        own = (await one.call_tool("list_activity", {"type": "tool_call"})).structured_content
    assert [row["agent"] for row in own["activities"]] == ["one"]
    assert [row["agent"] for row in deedlog.rows("--type", "tool_call")] == ["owner", "two", "one"]
    assert deedlog.json("verify")["ok"]
