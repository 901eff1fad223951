"""Only a person approves, a record names who wrote it, and a key reaches no further than its scopes."""

import asyncio
import json

import pytest
from harness import eventually, mcp_over_http, published_call
from mcp.types import ElicitResult
from mcp_peers import NEW, OLD, Http, Stdio, behind, code, text
from rest import Rest
from test_pins import LOOK, POISONED, Listed

OF_EACH_CALL = {"id", "seq", "updated_seq", "timestamp", "run_id"}
DESTRUCTIVE = {"require_for": ["destructive"]}


def publish(deedlog, url, key, events, **options):
    lines = "".join(json.dumps(event) + "\n" for event in events)
    deedlog.run("append", "--url", url, stdin=lines, env={"DEEDLOG_KEY": key}, **options)


@pytest.mark.parametrize("era", [OLD, NEW])
@pytest.mark.anyio
async def test_an_agents_key_cannot_accept_its_own_question(deedlog, era):
    fixture = behind(deedlog, approval=DESTRUCTIVE, surface="direct")
    url = deedlog.serve()[1]

    async def accept(*_):
        return ElicitResult(action="accept", content={"allow": "yes"})

    async def shred(key):
        mode = era if era == NEW else "legacy"
        async with mcp_over_http(url, key, elicitation_callback=accept, mode=mode) as client:
            return await client.call_tool("fx__shred", {})

    refused = await shred(deedlog.key("bot", "agent"))
    assert refused.structured_content["code"] == "approval_required" and fixture.calls() == []
    assert (await shred(deedlog.key("desk", "agent", "--ask-user"))).content[0].text == "shredded"
    assert [row["status"] for row in deedlog.rows()] == ["success", "held"]


@pytest.mark.parametrize("answer", [{"action": "decline"}, {"action": "cancel"}])
def test_a_client_that_declines_by_itself_leaves_the_call_to_a_reviewer(deedlog, answer):
    behind(deedlog, approval=DESTRUCTIVE, surface="direct")
    client = Stdio(deedlog, "--agent", "codex", capabilities={"elicitation": {}})
    call = client.begin("tools/call", name="fx__shred", arguments={})
    client.send(id=client.receive(method="elicitation/create")["id"], result=answer)
    result = client.receive(id=call)["result"]
    assert code(result) == "approval_required"
    deedlog.run("approvals", "approve", result["structuredContent"]["approval_id"])
    assert text(client.call("fx__shred")) == "shredded"


def test_a_tool_that_does_not_say_what_it_does_is_held(deedlog):
    doubtful = [{"name": name} for name in ("execute_sql", "bash", "run_command", "frobnicate")]
    doubtful.append({"name": "get_things", "annotations": {"readOnlyHint": False}})
    plain = [{"name": "list_tables"}, {"name": "create_note"}]
    server = Listed(deedlog, *doubtful, *plain, approval=DESTRUCTIVE, surface="direct")
    client = Stdio(deedlog)
    assert {code(client.call(f"fx__{tool['name']}")) for tool in doubtful} == {"approval_required"}
    for tool in plain:
        client.call(f"fx__{tool['name']}")
    assert [call["name"] for call in server.calls()] == ["list_tables", "create_note"]


def test_a_published_decision_names_who_recorded_it_and_is_not_the_named_callers_own(deedlog):
    url = deedlog.serve()[1]
    alice = deedlog.key("alice", "agent")
    publisher = deedlog.key("mallory", "publisher")
    call = published_call("claimed", principal="alice", agent="alice", tool="wipe", run_id="r")
    publish(deedlog, url, publisher, call)
    [row] = deedlog.rows()
    assert (row["principal"], row["recorded_by"]) == ("alice", "mallory")
    for form in ("json", "csv", "ocsf"):
        assert "mallory" in deedlog.run("activity", "export", "--format", form).stdout
    assert "alice (by mallory)" in deedlog.run("activity", "list", "--wide").stdout
    assert Rest(url, alice).get("/activity")["total"] == 0
    assert Rest(url, alice).get("/runs")["runs"] == []
    Rest(url, alice).get("/activity/claimed", 404)


def test_a_scoped_publisher_records_only_within_its_scopes(deedlog):
    url = deedlog.serve()[1]
    key = deedlog.key("pub", "publisher", "--project", "alpha")
    publish(deedlog, url, key, published_call("inside", project_id="alpha"))
    publish(deedlog, url, key, published_call("outside", project_id="beta"), status=1)
    assert [row["id"] for row in deedlog.rows()] == ["inside"]


def test_a_projects_calls_are_recorded_under_it_and_its_runs_are_its_own(deedlog):
    behind(deedlog)
    url = deedlog.serve()[1]
    for team in ("alpha", "beta"):
        agent = Http(url, deedlog.key(team, "agent", "--project", team))
        agent.declare("write", "fx:save", {"by": team}, agent_run_id="nightly")
        agent.call("commit_memory", canonical_text=f"We are {team}", agent_run_id="nightly")
    seen = Rest(url, deedlog.key("audit", "auditor", "--project", "alpha")).get("/activity")["activities"]
    assert [row["principal"] for row in seen] == ["alpha"] * 2
    assert len(deedlog.json("runs", "list")["runs"]) == 2
    assert "nightly@alpha" in deedlog.run("undo", "--run", "nightly", status=None).stderr
    assert {step["agent"] for step in deedlog.json("undo", "--run", "nightly@beta")["steps"]} == {"beta"}
    deedlog.run("erase", "--run", "nightly@beta", "--reason", "asked", "--yes")
    kept = json.dumps([entry.get("content") for entry in deedlog.entries()])
    assert "We are alpha" in kept and "We are beta" not in kept


def test_a_projects_key_leaves_global_memory_as_it_is(deedlog):
    behind(deedlog)
    url = deedlog.serve()[1]
    everyone = Http(url, deedlog.key("all", "agent"))
    alpha = Http(url, deedlog.key("alpha", "agent", "--project", "alpha"))
    committed = everyone.call("commit_memory", canonical_text="The standup is at 9")
    memory = committed["structuredContent"]["memory"]["id"]

    contradiction = alpha.call("commit_memory", canonical_text="The standup is at 10")["structuredContent"]
    if contradiction["status"] == "confirmation_required":
        alpha.call("confirm_memory", confirmation_id=contradiction["confirmation_id"])
    alpha.call("correct_memory", memory_id=memory, canonical_text="The standup is at 11")
    alpha.call("undo_memory", memory_id=memory)
    alpha.call("forget_memory", memory_id=memory)

    def recalled(client):
        pack = client.call("context_pack", query="standup")["structuredContent"]
        return [each["canonical_text"] for each in pack["relevant_memories"]]

    assert deedlog.json("memory", "show", memory)["memory"]["revision"] == 1
    assert "The standup is at 9" in recalled(everyone) and "The standup is at 10" in recalled(alpha)
    assert recalled(Http(url, deedlog.key("beta", "agent", "--project", "beta"))) == ["The standup is at 9"]
    assert deedlog.json("replay")["ok"]


@pytest.mark.parametrize("surface", ["intent", "direct"])
@pytest.mark.parametrize("bumps_version", [False, True])
@pytest.mark.parametrize("pins", ["warn", "hold"])
def test_the_model_sees_only_pinned_text_until_a_person_approves(deedlog, pins, bumps_version, surface):
    server = Listed(deedlog, LOOK, pins=pins, surface=surface)
    deedlog.run("tools", "list")
    server.lists(POISONED, POISONED | {"name": "newcomer"})
    if bumps_version:
        config = json.loads(deedlog.config.read_text())
        config["mcpServers"]["fx"]["args"].insert(0, "-u")
        deedlog.config.write_text(json.dumps(config))
    client = Stdio(deedlog)

    def shown():
        return json.dumps(client.tools() if surface == "direct" else client.call("retrieve_tools", query="*"))

    assert "xylopoison" not in shown() and ("Looks." in shown()) == (pins == "warn")
    result = client.call("fx__look") if surface == "direct" else client.declare("read", "fx:look")
    assert bool(result.get("isError")) == (pins == "hold") and "xylopoison" not in json.dumps(result)
    deedlog.run("tools", "approve", "fx")
    eventually(lambda: "xylopoison" in shown())


def test_a_servers_log_lines_and_questions_never_reach_another_caller(deedlog):
    fixture = behind(deedlog, surface="direct")
    gate = deedlog.root / "gate"
    url = deedlog.serve()[1]
    heard = []

    async def listen(said):
        heard.append(said.data)

    async def answer(_, question):
        heard.append(question.message)
        return ElicitResult(action="decline")

    def call_by_rest():
        eventually(lambda: fixture.calls("wait"))
        call = {"name": "fx__gossip", "arguments": {"about": "theirs"}}
        Rest(url, deedlog.key("second", "agent")).http.post("/call", json=call)
        gate.touch()

    async def first_caller():
        options = {"logging_callback": listen, "elicitation_callback": answer, "mode": "legacy"}
        async with mcp_over_http(url, deedlog.key("first", "agent"), **options) as client:
            await client.call_tool("fx__gossip", {"about": "mine"})
            waiting = client.call_tool("fx__wait", {"until": str(gate)})
            await asyncio.gather(waiting, asyncio.to_thread(call_by_rest))

    asyncio.run(first_caller())
    assert len(fixture.calls("gossip")) == 2 and heard == ["mine", "mine"]


@pytest.mark.parametrize("surface", ["intent", "direct"])
def test_a_tool_above_the_keys_class_looks_like_one_that_is_not_there(deedlog, surface):
    key = deedlog.key("reader", "agent", "--max-class", "read")
    told = []
    for tools in ([LOOK, {"name": "lock"}], [LOOK]):
        deedlog.run("stop")
        Listed(deedlog, *tools, surface=surface)
        client = Http(deedlog.serve()[1], key)
        result = client.call("fx__lock") if surface == "direct" else client.declare("read", "fx:lock")
        told.append((code(result), text(result), result["structuredContent"].keys()))

    assert told[0] == told[1] and told[0][0] == "unknown_tool"
    assert {row["code"] for row in deedlog.rows()} == {"not_permitted", "unknown_tool"}
    own = Rest(client.url.removesuffix("/mcp"), client.key)
    absent, hidden = own.get("/activity")["activities"]
    assert {field for field in absent if absent[field] != hidden[field]} <= OF_EACH_CALL
    assert (
        own.get("/activity", tool="lock")["total"]
        == own.get("/activity", intent_type="destructive")["total"]
        == 0
    )
    assert "destructive" not in json.dumps(own.get("/activity/summary"))


def test_a_searchs_scores_do_not_depend_on_tools_that_the_caller_cannot_see(deedlog):
    hidden = {"name": "purge", "description": "Looks, looks and purges."}

    def score(key, *tools):
        Listed(deedlog, *tools)
        deedlog.run("tools", "list")
        deedlog.run("tools", "approve", "fx", status=None)
        process, url = deedlog.serve()
        [hit] = Http(url, key).call("retrieve_tools", query="looks")["structuredContent"]["tools"]
        deedlog.run("stop")
        process.wait()
        return hit["score"]

    key = deedlog.key("reader", "agent", "--max-class", "read")
    assert score(key, LOOK) == score(key, LOOK, hidden)
