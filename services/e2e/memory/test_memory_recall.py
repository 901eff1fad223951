import json
import subprocess

import pytest
from memory_tools import agent

pytestmark = pytest.mark.anyio


async def test_accents_chinese_and_japanese_are_found_before_and_after_a_restart(deedlog):
    texts = {"绿茶": "我喜欢喝绿茶", "cafe": "We meet at the café", "ラーメン": "私はラーメンが好きです"}
    async with agent(deedlog) as memory:
        for text in texts.values():
            await memory.stored(text)
        for _ in range(2):
            assert [await memory.recall(query) for query in texts] == [[text] for text in texts.values()]
            deedlog.run("stop")
        for file in (deedlog.data / "projections/memory-search").glob("*.term"):
            file.write_bytes(b"x" * file.stat().st_size)
        assert await memory.recall("cafe") == [texts["cafe"]]


async def test_a_pack_filters_before_it_cuts_and_keeps_to_its_budget(deedlog):
    async with agent(deedlog) as memory:
        for n in range(12):
            await memory.stored(f"deploy deploy note{n}", domain="personal")
        wanted = "After a long and winding talk we settled that a deploy needs two people"
        await memory.stored(wanted, domain="professional", memory_type="decision")
        assert len(await memory.recall("deploy")) == 8
        pack = await memory.call("context_pack", query="deploy", scope={"domains": ["work"]}, max_items=1)
        assert [item["canonical_text"] for item in pack["decisions"]] == [wanted]
        assert len(await memory.recall("deploy", max_tokens=25)) == 2


async def test_a_project_agent_sees_no_health_memory_and_no_other_project(deedlog):
    async with agent(deedlog) as trusted:
        hidden = [
            await trusted.stored("note on asthma", domain="health", project_scope=["app"]),
            await trusted.stored("note on billing", domain="project", project_scope=["other"]),
        ]
        await trusted.stored("note on builds", domain="project", project_scope="app")
    async with agent(deedlog, "--profile", "project_scoped_agent", "--project", "app") as scoped:
        assert await scoped.recall("note") == ["note on builds"]
        assert len((await scoped.call("recent_memory_commits"))["recent_commits"]) == 1
        for id in hidden:
            for tool in ("memory_audit", "forget_memory", "undo_memory"):
                assert (await scoped.call(tool, memory_id=id, fails=True))["code"] == "not_found"
        mixed = await scoped.call("context_pack", query="note", domains=["health", "project"])
        assert mixed["warnings"] == ["restricted_domain_filtered"]
        refused = await scoped.call("context_pack", query="note", domains=["health"], fails=True)
        assert refused["code"] == "all_requested_domains_restricted"
        wider = await scoped.commit("a note", domain="project", project_scope=["other"])
        higher = await scoped.commit("a note", domain="project", permission_profile="admin_agent")
        assert wider["reasons"] + higher["reasons"] == [
            "project_scope_escalation",
            "permission_profile_escalation",
        ]
        await scoped.call("context_pack", query="note", permission_profile="admin_agent", fails=True)


async def test_users_neither_see_nor_contradict_each_other(deedlog):
    for user, name in (("one", "Ana"), ("two", "Bea")):
        async with agent(deedlog, "--user", user) as memory:
            assert (await memory.commit(f"My name is {name}"))["status"] == "committed"
            assert await memory.recall("name") == [f"My name is {name}"]


async def test_ingested_output_is_kept_once_and_waits_for_a_reviewer(deedlog):
    output = "Sprint notes\n- **Decision:** ship on RocksDB\nTODO: write the upgrade guide\nTODO: tidy up\n"
    async with agent(deedlog) as memory:
        answers = [
            await memory.call("ingest_agent_output", title="Sprint", content=output) for _ in range(10)
        ]
        assert len({(a["source_id"], a["artifact_id"], a["memory_id"]) for a in answers}) == 1
        queue = deedlog.json("memory", "review")["memories"]
        assert [item["kind"] for item in queue] == ["artifact", "memory", "open_loop", "open_loop"]
        assert await memory.recall("RocksDB upgrade") == []

        deedlog.run("memory", "review", "accept", queue[1]["id"])
        deedlog.run("memory", "review", "edit", queue[2]["id"], "write the upgrade page")
        deedlog.run("memory", "review", "reject", queue[3]["id"])
        pack = await memory.call("context_pack", query="RocksDB upgrade tidy")
        texts = [[item["canonical_text"] for item in pack[part]] for part in ("decisions", "open_loops")]
        assert texts == [["ship on RocksDB"], ["write the upgrade page"]]
        audit = await memory.call("memory_audit", memory_id=queue[1]["id"])
    link = audit["provenance_links"][0]
    assert (link["source_id"], link["quote"]) == (answers[0]["source_id"], "- **Decision:** ship on RocksDB")
    assert audit["revisions"][-1]["answered_by"] == "person"
    assert "ship on RocksDB" in deedlog.run("memory", "show", queue[1]["id"]).stdout
    assert len(deedlog.rows("--tool", "ingest_agent_output")) == 10


async def test_the_config_renames_the_tools_and_can_demand_a_person(deedlog):
    deedlog.configure(memory={"tool_prefix": "m_", "confirm_by_person": True})
    async with agent(deedlog) as memory:
        names = {tool.name for tool in (await memory.client.list_tools()).tools}
        assert len({name for name in names if name.startswith("m_")}) == 9
        asked = await memory.call("alice_vnext_commit_memory", canonical_text="a note", confidence=0.6)
        await memory.call("m_confirm_memory", confirmation_id=asked["confirmation_id"], fails=True)
    assert deedlog.json("memory", "confirm", asked["confirmation_id"])["status"] == "committed"
    assert "a note" in deedlog.run("memory", "search", "note").stdout


async def test_grpc_watch_resumes_and_shows_only_what_the_key_may_see(deedlog):
    _, url = deedlog.serve()
    key = deedlog.key("reader", "agent", "--profile", "read_only_agent")
    async with agent(deedlog) as memory:
        await memory.stored("before the cursor")
        hidden = await memory.commit("a private note", sensitivity="private")
        id = await memory.stored("first words")
        for service, field in (("Memory", "canonicalText"), ("Revisions", "textAfter")):
            request = json.dumps({"from_seq": hidden["seq"]})
            command = ["grpcurl", "-plaintext", "-max-time", "60", "-H", f"x-api-key: {key}", "-d", request]
            command += [url.removeprefix("http://"), f"deedlog.v1.{service}/Watch"]
            watch = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
            deedlog.processes.append(watch)
            texts = (
                json.loads("{" + line.rstrip(",\n") + "}")[field] for line in watch.stdout if field in line
            )
            assert next(texts) == "first words"
            await memory.call("correct_memory", memory_id=id, canonical_text=f"words for {service}")
            assert f"words for {service}" in texts
