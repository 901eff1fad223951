"""Dashboards follow activity, memory, revisions and checkpoints on NATS."""

import asyncio
import json
import shutil

import nats
import pytest
from canary import CANARY, erase, holders
from harness import eventually, fetch, published_call
from memory_tools import agent
from nats_client import stored

VIEWS = ["activity", "memory", "revisions"]


def view(broker, name):
    return [json.loads(message) for message in stored(broker.url, f"deedlog.main.views.{name}")]


def calls(numbers):
    content = {"reason": CANARY, "arguments": {"text": CANARY}}
    return [event for n in numbers for event in published_call(f"c{n}", content=content, tool="t")]


def remember_correct_and_forget(deedlog):
    async def act():
        async with agent(deedlog) as memory:
            memory_id = await memory.stored(f"The project is called {CANARY}")
            await memory.call("correct_memory", memory_id=memory_id, canonical_text=f"It was {CANARY}")
            await memory.call("forget_memory", memory_id=memory_id)
            return memory_id

    return asyncio.run(act())


@pytest.mark.anyio
async def test_a_snapshot_and_the_changes_after_its_seq_make_the_present_with_no_gap(deedlog, broker):
    _, url = deedlog.serve("--nats", broker.url)
    key = deedlog.key("dashboard", "viewer")

    def snapshot():
        page = fetch(f"{url}/api/v1/activity?limit=1000", key)[1]["data"]
        return page["as_of_seq"], {row["id"]: row for row in page["activities"]}

    def write():
        # Each batch ends with a decision, whose outcome begins the next.
        events = calls(range(100))
        for start in range(1, len(events), 10):
            deedlog.append(events[start : start + 10])

    deedlog.append(calls([0])[:1])
    await asyncio.to_thread(eventually, lambda: view(broker, "activity"))
    async with await nats.connect(broker.url) as connection:
        writing = asyncio.create_task(asyncio.to_thread(write))
        await asyncio.to_thread(eventually, lambda: len(snapshot()[1]) > 1)
        changes = await connection.jetstream(timeout=60).subscribe(
            "deedlog.main.views.activity", ordered_consumer=True, deliver_policy="new"
        )
        seq, rows = snapshot()
        await writing
        present = snapshot()[1]
        while seq < max(row["updated_seq"] for row in present.values()):
            change = json.loads((await changes.next_msg(60)).data)
            if change["seq"] > seq:
                assert change["previous_seq"] <= seq
                seq = change["seq"]
                rows |= {row["id"]: row for row in change["rows"]}
    assert rows == present and len(rows) == 100


def test_memory_and_its_revisions_are_shown_without_their_text(deedlog, broker):
    deedlog.serve("--nats", broker.url)
    memory_id = remember_correct_and_forget(deedlog)
    deedlog.append(calls([0]))
    eventually(lambda: len(view(broker, "memory")) == len(view(broker, "revisions")) == 3)
    eventually(lambda: len(view(broker, "activity")) == 5)
    memories = [row for change in view(broker, "memory") for row in change["rows"]]
    assert [(row["id"], row["revision"], row["status"]) for row in memories] == [
        (memory_id, 1, "active"),
        (memory_id, 2, "active"),
        (memory_id, 3, "forgotten"),
    ]
    audit = deedlog.json("memory", "show", memory_id)
    no_texts = dict.fromkeys(["title", "text_before", "text_after", "reason"])
    assert [(change["seq"], change["rows"]) for change in view(broker, "revisions")] == [
        (revision["seq"], [revision | no_texts]) for revision in audit["revisions"]
    ]
    del audit["memory"]["choices"]
    assert memories[-1] == audit["memory"] | {"title": None, "canonical_text": None}
    broker.stop()
    assert holders(broker.store, memory_id) and not holders(broker.store)


def test_views_come_back_the_same_after_a_kill_a_wipe_or_a_purge(deedlog, broker):
    def all_views():
        return {name: view(broker, name) for name in VIEWS}

    node, _ = deedlog.serve("--nats", broker.url)
    remember_correct_and_forget(deedlog)
    deedlog.append(calls(range(50)))
    node.kill()
    node.wait()
    deedlog.serve("--nats", broker.url)
    eventually(lambda: [len(changes) for changes in all_views().values()] == [103, 3, 3])
    before = all_views()
    seqs = [change["seq"] for change in before["activity"]]
    assert seqs == sorted(set(seqs))
    assert [change["previous_seq"] for change in before["activity"]] == [0, *seqs[:-1]]

    erase(deedlog, "--call", "c0")
    broker.stop()
    shutil.rmtree(broker.store)
    broker.start()
    eventually(lambda: all_views() == before)
    broker.ask(lambda jetstream: jetstream.purge_stream("DEEDLOG-MEMORY_MAIN"))
    eventually(lambda: all_views() == before)


def test_rows_of_entries_that_the_ledger_lacks_are_replaced(deedlog, broker):
    node, _ = deedlog.serve("--nats", broker.url)
    deedlog.append(calls([0]))
    before = eventually(lambda: len(changes := view(broker, "activity")) == 2 and changes)
    headers = {"Deedlog-Seq": "99", "Deedlog-Hash": "0" * 64}
    broker.ask(lambda jetstream: jetstream.publish("deedlog.main.views.activity", b"{}", headers=headers))
    eventually(lambda: view(broker, "activity") == before)


def test_each_checkpoint_is_published_once_and_again_after_a_wipe(deedlog, broker):
    def ends_with(note):
        return stored(broker.url, "deedlog.main.checkpoints")[-1:] == [note.encode()]

    deedlog.serve("--nats", broker.url)
    for number in range(2):
        deedlog.append(calls([number]))
        note = deedlog.run("checkpoint").stdout
        eventually(lambda note=note: ends_with(note))
    notes = stored(broker.url, "deedlog.main.checkpoints")
    assert len(set(notes)) == len(notes)
    broker.stop()
    shutil.rmtree(broker.store)
    broker.start()
    eventually(lambda: ends_with(note))


def test_an_answer_ends_the_wait_of_a_memorys_rows_in_the_index_and_on_nats(deedlog, broker):
    deedlog.serve("--nats", broker.url)

    async def act():
        async with agent(deedlog) as memory:
            texts = ["I like tea", "I like tea", "I own a cat", "I row on Sundays", "I sing"]
            ids = [(await memory.commit(text, confidence=0.7))["confirmation_id"] for text in texts]
            await memory.call("confirm_memory", confirmation_id=ids[0])
            await memory.call("confirm_memory", confirmation_id=ids[2], action="reject")
            await memory.call("forget_memory", memory_id=ids[3])
            await memory.call("forget_memory", memory_id=ids[0])

    asyncio.run(act())
    rows = deedlog.rows("--tool", "commit_memory")[::-1]
    assert [row["status"] for row in rows] == ["success", "success", "blocked", "blocked", "held"]
    assert [row["code"] for row in rows[:4]] == [None, None, "declined", "forgotten"]
    assert [row["id"] for row in deedlog.rows("--status", "held")] == [rows[4]["id"]]

    eventually(lambda: len(view(broker, "activity")) == 9)
    followed = {row["id"]: row for change in view(broker, "activity") for row in change["rows"]}
    states = [(row["status"], row["updated_seq"]) for row in rows]
    assert [(followed[row["id"]]["status"], followed[row["id"]]["updated_seq"]) for row in rows] == states
