import asyncio
import os
import signal

import pytest
from memory_tools import agent

pytestmark = pytest.mark.anyio


async def test_a_client_commits_confirms_corrects_undoes_forgets_and_audits(deedlog):
    async with agent(deedlog, "--agent", "editor") as memory:
        asked = await memory.commit("I take green tea", confidence=0.7, conversation_excerpt="tea for me")
        assert asked["reasons"] == ["medium_confidence_requires_confirmation"]
        assert await memory.recall("tea") == []
        id = (await memory.call("confirm_memory", confirmation_id=asked["confirmation_id"]))["memory"]["id"]
        fixed = await memory.call(
            "correct_memory", memory_id=id, canonical_text="I take cocoa", reason="oops"
        )
        assert (fixed["memory"]["id"], fixed["memory"]["revision"]) == (id, 3)
        assert (await memory.recall("tea"), await memory.recall("cocoa")) == ([], ["I take cocoa"])

        assert (await memory.call("undo_memory"))["status"] == "undone"
        assert (await memory.recall("tea"), await memory.recall("cocoa")) == (["I take green tea"], [])
        assert await memory.recall("cocoa", options={"as_of": fixed["seq"]}) == ["I take cocoa"]
        assert await memory.recall("cocoa", as_of=fixed["memory"]["updated_at"]) == ["I take cocoa"]
        await memory.call("undo_memory")
        assert await memory.recall("tea") == []
        await memory.call("undo_memory", memory_id=id, to_revision=3)
        assert await memory.recall("cocoa") == ["I take cocoa"]

        audit = await memory.call("memory_audit", memory_id=id)
        correction = audit["revisions"][2]
        assert (correction["text_before"], correction["text_after"]) == ("I take green tea", "I take cocoa")
        assert (correction["reason"], audit["revisions"][1]["answered_by"]) == ("oops", "agent")
        assert audit["provenance_links"][0]["quote"] == "tea for me"
        hashes = {entry["seq"]: entry["hash"] for entry in deedlog.entries()}
        assert [hashes[event["seq"]] for event in audit["events"]] == [e["hash"] for e in audit["events"]]

        assert (await memory.call("forget_memory", memory_id=id))["status"] == "forgotten"
        seen = [
            await memory.call("memory_audit", memory_id=id),
            await memory.call("recent_memory_commits"),
            await memory.call("list_activity"),
            await memory.recall("cocoa", as_of=fixed["seq"]),
        ]
        assert not any(word in str(seen) for word in ("cocoa", "green tea", "tea for me", "oops"))
        await memory.call("undo_memory", memory_id=id, fails=True)
        deedlog.run("memory", "undo", id)
        assert await memory.recall("cocoa") == ["I take cocoa"]

    rows = deedlog.rows("--type", "memory", "--tool", "commit_memory")
    assert [(row["agent"], row["status"]) for row in rows] == [("editor", "success")]
    assert deedlog.json("verify")["ok"]


async def test_a_contradiction_waits_then_supersedes_and_undo_brings_the_old_back(deedlog):
    async with agent(deedlog) as memory:
        await memory.stored("My name is Ana")
        second = await memory.commit("My name is Bea")
        assert second["reasons"] == ["contradiction_requires_confirmation"]
        assert await memory.recall("name") == ["My name is Ana"]
        await memory.call("confirm_memory", confirmation_id=second["confirmation_id"])
        assert await memory.recall("name") == ["My name is Bea"]
        await memory.call("undo_memory")
        assert await memory.recall("name") == ["My name is Ana"]

        third = await memory.commit("My name is Cleo")
        await memory.call("confirm_memory", confirmation_id=third["confirmation_id"], keep_both=True)
        assert len(await memory.recall("name")) == 2


async def test_ordinary_statements_are_committed_and_a_secret_is_not(deedlog):
    texts = ["Sam works at Acme", "Sam runs Acme's Git server", "task-list", "risk-based", "Slovakia"]
    async with agent(deedlog) as memory:
        answers = [await memory.commit(text, title="Daily") for text in texts]
        assert [answer["status"] for answer in answers] == ["committed"] * 5
        assert len(await memory.recall("daily")) == 5
        assert (await memory.commit("sam works at  Acme."))["memory"]["id"] == answers[0]["memory"]["id"]
        for fields in ({"canonical_text": "my password is hunter2"}, {"rationale": "password: hunter2"}):
            answer = await memory.call("commit_memory", **{"canonical_text": "a note", **fields})
            assert (answer["status"], answer["reasons"]) == ("rejected", ["unsafe_secret_storage"])
    assert "hunter2" not in str(deedlog.entries())


async def test_only_an_active_memory_is_corrected_and_never_into_a_secret(deedlog):
    async with agent(deedlog) as memory:
        active, forgotten = await memory.stored("plain words"), await memory.stored("old words")
        await memory.call("forget_memory", memory_id=forgotten)
        proposed = (await memory.commit("web words", source_type="web_page"))["proposal_id"]
        for id in (forgotten, proposed):
            await memory.call("correct_memory", memory_id=id, canonical_text="new words", fails=True)
        await memory.call("undo_memory", memory_id=proposed, to_revision=1, fails=True)
        await memory.call("confirm_memory", confirmation_id=proposed, fails=True)
        secret = await memory.call(
            "correct_memory", memory_id=active, canonical_text="my password is hunter2"
        )
        assert secret["status"] == "rejected"
        assert await memory.recall("words") == ["plain words"]


async def test_a_correction_that_needs_confirmation_leaves_the_memory_standing(deedlog):
    async with agent(deedlog) as memory:
        id = await memory.stored("I take aspirin", domain="health")
        asked = await memory.call("correct_memory", memory_id=id, canonical_text="I take ibuprofen")
        assert await memory.recall("take") == ["I take aspirin"]
        done = await memory.call("confirm_memory", confirmation_id=asked["confirmation_id"])
        assert done["memory"]["id"] == id
        assert await memory.recall("take") == ["I take ibuprofen"]
        await memory.call("undo_memory")
        assert await memory.recall("take") == ["I take aspirin"]


async def test_an_invented_label_lists_the_legal_ones_and_stores_nothing(deedlog):
    async with agent(deedlog) as memory:
        error = await memory.commit("a note", domain="astrology", fails=True)
        assert "professional" in error["message"] and "financial" in error["message"]
        assert not [entry for entry in deedlog.entries() if entry["kind"].startswith("memory.")]
        near = await memory.commit("a note", domain="Work", memory_type="Working Style")
        assert (near["memory"]["domain"], near["memory"]["memory_type"]) == ("professional", "working_style")
        assert near["warnings"] == ["domain 'Work' was taken as 'professional'"]
        assert "20000" in (await memory.commit("x" * 20_001, fails=True))["message"]


async def test_an_idempotency_key_gives_the_first_answer(deedlog):
    async with agent(deedlog) as memory:
        first = await memory.commit("a note", idempotency_key="k")
        assert await memory.commit("a note", idempotency_key="k") == first
        assert (await memory.commit("another", idempotency_key="k", fails=True))["code"] == "conflict"


async def test_twenty_commits_at_once_survive_kill_9(deedlog):
    async with agent(deedlog) as memory:
        ids = await asyncio.gather(*(memory.stored(f"Parallel note number {n}") for n in range(20)))
        os.kill(deedlog.json("status")["pid"], signal.SIGKILL)
        assert len(await memory.recall("parallel", max_items=50)) == 20
    assert {item["id"] for item in deedlog.json("memory", "list")["memories"]} == set(ids)
