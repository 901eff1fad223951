"""A server has its client's roots, and no caller widens what another may reach."""

import json

import pytest
from harness import intent_call
from mcp.types import ListRootsResult, Root, RootsListChangedNotification
from mcp_peers import NEW, OLD, Fixture, Stdio, python_client, text


def offering(*folders):
    async def list_roots(_):
        return ListRootsResult(roots=[Root(uri=folder.as_uri()) for folder in folders])

    return {"list_roots_callback": list_roots}


async def allowed(client, server, wanted):
    """The filesystem server says when it has taken its roots up only in its log."""
    for _ in range(200):
        said = (await intent_call(client, "read", f"{server}:list_allowed_directories")).content[0].text
        if (folders := said.splitlines()[1:]) == [str(wanted)]:
            break
    return folders


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize("era", [OLD, NEW])
@pytest.mark.parametrize("server_era", [OLD, NEW])
@pytest.mark.anyio
async def test_a_server_that_asks_within_a_call_gets_that_clients(deedlog, transport, era, server_era):
    entry = Fixture(deedlog, server_era, transport, "rooted").entry
    deedlog.configure({"fx": entry})
    async with python_client(deedlog, transport, era, **offering(deedlog.root)) as client:
        result = await intent_call(client, "read", "fx:roots")
    assert [root["uri"] for root in result.structured_content["roots"]] == [deedlog.root.as_uri()]


@pytest.mark.parametrize("era", [OLD, NEW])
@pytest.mark.anyio
async def test_the_filesystem_server_takes_them_unless_it_was_given_its_folders(deedlog, era):
    folder, named = deedlog.filesystem()
    bare = {"command": named["command"]}
    moved = named | {"moved_from": [{"agent": "local", "file": str(deedlog.root / "client.json")}]}
    deedlog.configure({"bare": bare, "named": named, "moved": moved, "off": moved | {"roots": False}})
    (root := deedlog.root / "root").mkdir()
    async with python_client(deedlog, "stdio", era, **offering(root)) as client:
        for server, wanted in {"bare": root, "moved": root, "named": folder, "off": folder}.items():
            assert await allowed(client, server, wanted) == [str(wanted)], server


@pytest.mark.anyio
async def test_a_caller_on_a_port_cannot_give_a_filesystem_server_folders(deedlog):
    deedlog.configure({"fs": {"command": "mcp-server-filesystem"}})
    async with python_client(deedlog, "http", OLD, **offering(deedlog.root)) as client:
        await client.session.send_notification(RootsListChangedNotification())
        result = await intent_call(client, "read", "fs:read_text_file", path=str(deedlog.config))
    assert result.is_error and "Access denied" in result.content[0].text


def test_a_change_of_roots_is_passed_on(deedlog):
    deedlog.configure({"fx": Fixture(deedlog, tools="rooted").entry})
    client = Stdio(deedlog, capabilities={"roots": {"listChanged": True}})
    for uri in ("file:///one", "file:///two"):
        client.send(id=client.receive(method="roots/list")["id"], result={"roots": [{"uri": uri}]})
        assert json.loads(text(client.declare("read", "fx:roots"))) == {"roots": [{"uri": uri}]}
        client.send(method="notifications/roots/list_changed")
