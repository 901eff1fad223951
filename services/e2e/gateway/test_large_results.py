"""A large result comes back as a preview and a link, and reads back exactly."""

import os
import time

import pytest
from mcp_peers import NEW, OLD, Stdio, behind, code, ends_as, over_http, text

MIB = 1024 * 1024
IMAGE = {"type": "image", "data": "AAAA", "mimeType": "image/png"}


def read_pages(client, call_id, limit):
    whole = ""
    offset = 0
    while offset is not None:
        page = client.call("read_result", call_id=call_id, offset=offset, limit=limit)["structuredContent"]
        whole = whole + page["text"]
        offset = page["next_offset"]
    return whole


def test_two_blocks_with_an_emoji_on_the_edge_read_back_whole_after_a_restart(deedlog):
    behind(deedlog)
    texts = ["a" * 1999 + "👩‍💻" + "b" * 28_000, "é" * 30_000]
    client = Stdio(deedlog)
    blocks = [{"type": "text", "text": each} for each in texts]
    result = client.declare("read", "fx:answer", {"result": {"content": [*blocks, IMAGE]}})
    preview, link, image = result["content"]
    assert (
        preview["text"].startswith(texts[0][:2000] + "\n") and len(preview["text"]) < 2500 and image == IMAGE
    )
    call_id = result["structuredContent"]["call_id"]
    assert (link["type"], link["uri"]) == ("resource_link", f"deedlog://results/{call_id}")
    client.close()
    deedlog.run("stop")

    client = Stdio(deedlog)
    assert [
        each["text"] for each in client.request("resources/read", uri=link["uri"])["result"]["contents"]
    ] == texts
    assert read_pages(client, call_id, 2001) == "".join(texts)


def test_a_stored_result_is_its_callers_alone_and_lasts_a_day(deedlog):
    behind(deedlog, results={"preview_over_chars": 10})
    owner = Stdio(deedlog, "--agent", "owner")
    other = Stdio(deedlog, "--agent", "other")
    stored = owner.declare("read", "fx:repeat", {"text": "x", "times": 11})["structuredContent"]

    def is_refused(client):
        read = client.request("resources/read", uri=stored["uri"])
        return "error" in read, client.call("read_result", call_id=stored["call_id"])["isError"]

    assert is_refused(other) == (True, True) and is_refused(owner) == (False, False)
    os.utime(deedlog.data / "results" / stored["call_id"], (0, time.time() - 25 * 3600))
    assert is_refused(owner) == (True, True)


@pytest.mark.parametrize("settings", [{"results": {"preview_over_chars": 0}}, {"surface": "direct"}])
def test_there_is_no_preview_where_it_is_off(deedlog, settings):
    behind(deedlog, **settings)
    client = Stdio(deedlog)
    args = {"text": "x", "times": 60_000}
    result = (
        client.call("fx__repeat", **args)
        if "surface" in settings
        else client.declare("read", "fx:repeat", args)
    )
    assert text(result) == "x" * 60_000


@pytest.mark.parametrize(("transport", "era"), [("stdio", OLD), ("http", NEW)])
def test_16_mib_pass_and_more_is_a_recorded_error_that_says_the_tool_ran(deedlog, transport, era):
    fixture = behind(deedlog, era, transport, surface="direct")
    client = Stdio(deedlog) if transport == "stdio" else over_http(deedlog)
    is_whole = text(client.call("fx__repeat", text="abc ", times=4 * MIB)) == "abc " * 4 * MIB
    assert is_whole
    too_large = client.call("fx__repeat", text="x", times=17 * MIB)
    assert code(too_large) == "result_too_large" and "ran" in text(too_large)
    assert text(client.call("fx__repeat", text="next", times=1)) == "next"
    ends_as(deedlog, "success", "error", "success")
    assert len({call["pid"] for call in fixture.calls()}) == 1
