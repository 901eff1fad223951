"""`deedlog search`, and `--grep` on the same index."""

import json

import pytest
from harness import notes, published_call
from hooks import TOKEN
from memory_tools import agent
from rest import Rest, serve
from undoing import Run


def hits(deedlog, text, *flags):
    return deedlog.json("search", text, *flags)["hits"]


def answered(call_id, response, **facts):
    decided, completed = published_call(call_id, content={"arguments": {"id": 7}}, **facts)
    return [decided, completed | {"content": {"response": response}}]


@pytest.mark.anyio
async def test_every_kind_of_content_is_found_with_its_place(machine):
    session = machine.session()
    session.send("prompt", prompt="Write to Zoë Xylo")
    session.make(session.shell("grep xylo people.csv"), output="7,ZOË XYLO")
    failed = published_call("f", "error", content={"reason": "for Xylo"})
    machine.append([failed[0], failed[1] | {"content": {"error": "no xylo here"}}])
    machine.append([{"kind": "custom.note", "content": {"inner": json.dumps({"name": "Zoë Xylo"})}}])
    async with agent(machine) as memory:
        remembered = await memory.stored("The contact is Zoë Xylo")
        await memory.recall("who is xylo")
        await memory.call(
            "ingest_agent_output", content="Notes of a call with Xylo.", artifact_type="summary"
        )

    found = hits(machine, "XYL")
    places = {(hit["kind"].split(".")[0], hit["place"]) for hit in found}
    assert places >= {
        ("run", "prompt"), ("intent", "arguments"), ("intent", "reason"), ("tool", "response"),
        ("tool", "error"), ("custom", "content"), ("memory", "query"),
    }  # fmt: skip
    holding = [
        entry["seq"] for entry in machine.entries() if "xylo" in json.dumps(entry.get("content")).lower()
    ]
    assert [hit["seq"] for hit in found] == holding[::-1]
    assert all("xylo" in hit["snippet"].lower() for hit in found)
    assert remembered in [hit["memory_id"] for hit in found]
    [output] = [hit for hit in found if hit["place"] == "response" and "ZOË" in hit["snippet"]]
    assert (output["row"]["tool_name"], output["run_id"]) == ("Bash", session.id)
    assert {"prompt", "response", "content"} <= {hit["place"] for hit in hits(machine, "zoe\u0308 xylo")}
    assert "people.csv" in machine.run("search", "xylo").stdout


def test_a_masked_secret_is_not_found(machine):
    session = machine.session()
    session.make(session.shell("cat .env"), output=f"KEY={TOKEN} canary")
    assert hits(machine, TOKEN[4:20]) == [] and len(hits(machine, "canary")) == 1


def test_hits_are_paged_to_the_end_and_grep_lists_their_calls(deedlog):
    calls = [
        answered(f"c{n}", {"to": "ann@example.org" if n % 10 == 0 else "bo"}, tool=f"t{n % 20}")
        for n in range(600)
    ]
    deedlog.append([event for call in calls for event in call] + notes(500))
    _, rest = serve(deedlog)
    page = {"next_cursor": ""}
    found = []
    while page["next_cursor"] is not None:
        page = rest.get("/search", text="ANN@", limit=25, cursor=page["next_cursor"])
        found += [hit["row"]["id"] for hit in page["hits"]]
    expected = [f"c{n}" for n in range(590, -1, -10)]
    assert found == expected == [row["id"] for row in deedlog.rows("--grep", "ann@")]
    # With few rows left it reads those, and not what the index names.
    assert [row["id"] for row in deedlog.rows("--grep", "ann@", "--tool", "t10")] == expected[::2]
    assert len(deedlog.run("activity", "export", "--grep", "ann@").stdout.splitlines()) == 60
    assert deedlog.json("activity", "summary", "--grep", "nn")["total"] == 60
    deedlog.run("rebuild")
    assert len(hits(deedlog, "ann@")) == 60


def test_a_reader_finds_only_what_its_role_and_scopes_let_it_read(deedlog, files):
    (files / "plan.txt").write_text("xylo, which only the snapshot has")
    Run(deedlog).write("plan.txt", "gone")
    deedlog.append(answered("a", "xylo", project_id="a") + answered("b", "xylo", project_id="b"))
    deedlog.append([{"kind": "custom.note", "content": {"text": "xylo"}}])
    url, _ = serve(deedlog)
    publisher = Rest(url, deedlog.key("pub", "publisher"))
    publisher.post("/entries", events=answered("own", "xylo"))

    def found(client):
        return [
            hit["row"]["id"] if hit["row"] else hit["kind"]
            for hit in client.get("/search", text="xylo")["hits"]
        ]

    assert found(Rest(url, deedlog.key("all", "auditor")))[:4] == ["own", "custom.note", "b", "a"]
    assert found(Rest(url, deedlog.key("team", "auditor", "--project", "a"))) == ["a"]
    assert found(publisher) == ["own"]
    Rest(url, deedlog.key("viewer", "viewer")).get("/search", 403, text="xylo")
    assert "tool.snapshot" in [hit["kind"] for hit in hits(deedlog, "only the snapshot")]
    listed = Run(deedlog).answer("list_activity", grep="only the snapshot", type="tool_call")
    assert listed["activities"] == []
