"""Tools are found by what they are for, and `init` offers the model."""

import json
import socket
import subprocess

from harness import eventually
from mcp_peers import Stdio, over_http
from models import MODEL, fetch_model, settled

QUERY = "relocate a document"


def names(answer):
    return [tool["name"] for tool in answer["tools"]]


def test_a_tool_is_found_by_meaning_and_the_next_gateway_embeds_nothing(deedlog):
    _, server = deedlog.filesystem()
    deedlog.configure({"fs": server})
    assert "fs:move_file" not in names(settled(Stdio(deedlog), "retrieve_tools", QUERY))

    fetch_model(deedlog)
    deedlog.configure({"fs": server}, search={"model": MODEL})
    client = Stdio(deedlog)
    eventually(lambda: names(settled(client, "retrieve_tools", QUERY, limit=1)) == ["fs:move_file"])
    client.close()
    [vectors] = (deedlog.data / "projections/gateway-search").iterdir()
    written = vectors.stat().st_mtime_ns
    client = Stdio(deedlog)
    eventually(lambda: client.call("get_context")["structuredContent"]["totals"]["tools"])
    assert names(settled(client, "retrieve_tools", QUERY, limit=1)) == ["fs:move_file"]
    assert vectors.stat().st_mtime_ns == written


def test_meaning_shows_a_caller_no_tool_that_it_may_not_use(deedlog):
    fetch_model(deedlog)
    deedlog.configure({"fs": deedlog.filesystem()[1]}, search={"model": MODEL})
    client = over_http(deedlog, "--max-class", "read")
    tools = eventually(lambda: settled(client, "retrieve_tools", "move or rename files", limit=3)["tools"])
    assert [tool["class"] for tool in tools] == ["read"] * 3


def test_with_the_hub_out_of_reach_tools_are_found_by_their_words(deedlog):
    deedlog.configure({"fs": deedlog.filesystem()[1]}, search={"model": MODEL})
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = f"http://127.0.0.1:{closed.getsockname()[1]}"
        deedlog.env |= {"HF_HOME": str(deedlog.root / "hub"), "HF_ENDPOINT": hub, "NO_PROXY": "*"}
        client = Stdio(deedlog, stderr=subprocess.PIPE)

        def search():
            return client.call("retrieve_tools", query="move a file")["structuredContent"]

        answer = eventually(lambda: (answer := search())["tools"] and answer)
    assert names(answer)[0] == "fs:move_file"
    assert f"{MODEL} cannot be used: cannot download it" in answer["warnings"][0]
    client.close()
    assert client.process.stderr.read().count("search goes by words alone") == 1


def test_init_offers_the_model_and_sets_it_when_asked(deedlog):
    client = deedlog.root / "mcp.json"
    client.write_text(json.dumps({"mcpServers": {"fs": deedlog.filesystem()[1]}}))
    assert (
        f"Add --model to search by meaning too: it downloads {MODEL}"
        in deedlog.run("init", client, "--write").stderr
    )
    assert "search" not in json.loads(deedlog.config.read_text())

    assert MODEL in deedlog.run("init", client, "--model").stdout
    assert "search" not in json.loads(deedlog.config.read_text())
    deedlog.run("init", client, "--model", "--write")
    config = json.loads(deedlog.config.read_text())
    assert (config["search"], list(config["mcpServers"])) == ({"model": MODEL}, ["fs"])
    assert "--model" not in deedlog.run("init", client).stderr
