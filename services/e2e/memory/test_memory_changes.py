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


async def test_a_person_confirms_by_its_id_alone_only_what_no_other_has_changed(deedlog):
    async with agent(deedlog) as memory:
        await memory.commit("My name is Ana")
        await memory.commit("My favorite color is red")
        id = (await memory.commit("My name is Bea"))["confirmation_id"]
        swap = {"action": "edit", "canonical_text": "My favorite color is blue"}
        await memory.call("confirm_memory", confirmation_id=id, **swap)
        assert "while it waited" in deedlog.run("memory", "confirm", id, status=None).stderr
        assert await memory.recall("color") == ["My favorite color is red"]

        shown = deedlog.run("memory", "show", id).stdout
        command = shown.split("To apply the change: deedlog ")[1].splitlines()[0]
        assert "is now superseded: My favorite color is red" in deedlog.run(*command.split()).stdout
        assert "is now active: My favorite color is red" in deedlog.run("memory", "undo", id).stdout


async def test_a_review_at_the_terminal_has_the_whole_text(deedlog):
    async with agent(deedlog) as memory:
        await memory.commit("A harmless start. " * 20 + "And the tail", confidence=0.7)
    assert "And the tail" in deedlog.run("memory", "review").stdout
