"""The official Python and TypeScript clients, and MCP Inspector, in front of the gateway."""

import json
import subprocess
from pathlib import Path

import pytest
from harness import BINARY, CACHE
from mcp.types import ElicitResult
from mcp_peers import NEW, OLD, OLDEST, Stdio, behind, ends_as, over_http, python_client, text

transports = pytest.mark.parametrize("transport", ["stdio", "http"])
eras = pytest.mark.parametrize("era", [OLD, NEW])


def target(deedlog, transport):
    if transport == "stdio":
        return {"command": str(BINARY), "args": ["mcp"], "env": {"DEEDLOG_CONFIG": str(deedlog.config)}}
    endpoint = over_http(deedlog)
    return {"type": "http", "url": endpoint.url, "headers": {"X-API-Key": endpoint.key}}


@transports
@eras
@pytest.mark.anyio
async def test_python_client_searches_calls_and_is_refused(deedlog, transport, era):
    behind(deedlog)
    async with python_client(deedlog, transport, era) as client:
        assert client.protocol_version == era
        assert "call_tool_read" in [tool.name for tool in (await client.list_tools()).tools]
        [hit] = (await client.call_tool("retrieve_tools", {"query": "echo"})).structured_content["tools"]
        call = {"name": hit["name"], "args": {"a": 1.5}, "intent": {"operation_type": "read"}}
        assert (await client.call_tool(hit["call_with"], call)).structured_content == {"a": 1.5}
        refused = await client.call_tool("call_tool_write", call)
        assert refused.is_error and refused.structured_content["code"] == "intent_mismatch"
    ends_as(deedlog, "success", "blocked")


@transports
@eras
@pytest.mark.parametrize("server_era", [OLD, NEW])
@pytest.mark.anyio
async def test_progress_and_questions_cross_between_the_eras(deedlog, transport, era, server_era):
    behind(deedlog, server_era, transport, surface="direct")
    steps = []
    seen = deedlog.root / "seen"

    async def answer(_, question):
        return ElicitResult(action="accept", content={"name": f"{question.message} Me."})

    async def note(progress, total, _):
        steps.append((progress, total))
        if len(steps) == 3:
            seen.touch()

    async with python_client(deedlog, transport, era, elicitation_callback=answer) as client:
        assert (await client.call_tool("fx__greet", {})).content[0].text == "Hello, Who? Me."
        await client.call_tool("fx__count", {"until": str(seen)}, progress_callback=note)
    assert steps == [(1, 3), (2, 3), (3, 3)]


@transports
@pytest.mark.parametrize(("era", "first_sdk"), [(OLD, True), (OLD, False), (NEW, False)])
def test_typescript_client_calls_a_real_server_as_itself(deedlog, transport, era, first_sdk):
    folder, filesystem = deedlog.filesystem()
    (folder / "a.txt").write_text("hello")
    filesystem["tools"] = {"read_text_file": {"agents": {"invokable": True}}}
    deedlog.configure({"fs": filesystem}, surface="direct")
    calls = [{"name": "fs__read_text_file", "arguments": {"path": path}} for path in (f"{folder}/a.txt", 7)]
    job = {"modules": str(CACHE / "npm"), "target": target(deedlog, transport), "era": era, "calls": calls}
    command = ["node", Path(__file__).parent / "ts_client.mjs", json.dumps(job | {"firstSdk": first_sdk})]
    seen = json.loads(subprocess.check_output(command, env=deedlog.env))
    assert (first_sdk or seen["era"] == era) and "fs__write_file" in seen["tools"]
    assert seen["results"][0]["structuredContent"] == {"content": "hello"}
    refused = seen["results"][1]
    assert refused["_meta"]["deedlog"]["code"] == "invalid_arguments" and "/path" in text(refused)
    ends_as(deedlog, "success", "blocked")


@transports
def test_inspector_lists_and_calls_in_each_mode(deedlog, transport):
    both = {"agents": {"invokable": True, "modes": ["one-way", "two-way"], "defaultMode": "two-way"}}
    tools = {"echo": both, "save": {"agents": {"invokable": True}}, "shred": {"agents": {}}}
    behind(deedlog, entry={"tools": tools}, surface="direct")
    server = target(deedlog, transport)
    if transport == "stdio":
        server["args"] += ["--data", str(deedlog.data)]
    (config := deedlog.root / "inspector.json").write_text(json.dumps({"mcpServers": {"d": server}}))

    def inspect(*args):
        command = ["mcp-inspector", "--cli", "--config", config, "--server", "d", "--method", *args]
        done = subprocess.run(command, env={**deedlog.env, "HOME": deedlog.root}, capture_output=True)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def call(tool, *mode):
        block = [f"__pptb={json.dumps({'mode': each})}" for each in mode]
        return inspect("tools/call", "--tool-name", tool, "--tool-arg", "a=b", *block)

    listed = {tool["name"]: tool for tool in inspect("tools/list")["tools"]}
    assert "Supported modes: one-way, two-way. Default mode: two-way." in listed["fx__echo"]["description"]
    assert "fx__shred" not in listed
    assert call("fx__echo")["structuredContent"] == {"a": "b"}
    assert call("fx__echo", "one-way")["structuredContent"]["status"] == "accepted"
    assert call("fx__echo", "two-way")["structuredContent"] == {"a": "b"}
    said = "Requested mode 'one-way' is not supported. Supported modes: two-way"
    assert text(call("fx__save", "one-way")) == said
    ends_as(deedlog, "success", "success", "success", "blocked")


def test_the_oldest_protocol_version_works_on_both_sides(deedlog):
    behind(deedlog, OLDEST)
    client = Stdio(deedlog, era=OLDEST)
    assert client.hello["result"]["protocolVersion"] == OLDEST
    assert client.declare("read", "fx:echo", {"a": 1})["structuredContent"] == {"a": 1}
