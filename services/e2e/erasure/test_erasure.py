"""When `erase` returns, the words are in no file, and the record still holds."""

import json
import os
import signal

import pytest
from canary import CANARY, UNCOMPRESSED, erase, holders, refusal
from harness import eventually, notes, published_call
from mcp_peers import behind
from memory_tools import agent
from nats_broker import Broker

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def uncompressed(deedlog):
    behind(deedlog, **UNCOMPRESSED, results={"preview_over_chars": 1000})


def call(deedlog, text, *flags, times=1):
    arguments = json.dumps({"text": text, "times": times})
    deedlog.run(
        "call", "tool-read", "fx:repeat", "--json_args", arguments, "--reason", f"about {text}", *flags
    )
    return deedlog.rows()[0]["id"]


def stored_results(deedlog):
    return {file.name for file in (deedlog.data / "results").iterdir()}


def assert_record_holds(deedlog, erased):
    deedlog.run("export", "--to", deedlog.root / "bundle")
    for evidence in [(), ("--bundle", deedlog.root / "bundle")]:
        report = deedlog.json("replay", *evidence)
        assert (report["ok"], report["erased"], report["not_replayable"]) == (True, erased, 0)


@pytest.mark.parametrize("restarted", [False, True], ids=["in_the_log", "in_table_files"])
def test_a_call_and_its_stored_result_are_gone_and_its_neighbours_stay(deedlog, restarted):
    kept = call(deedlog, "keptword", times=500)
    erased = call(deedlog, CANARY, times=500)
    receipt = deedlog.root / "receipt"
    receipt.write_text(deedlog.run("receipt", deedlog.rows()[0]["seq"]).stdout)
    if restarted:
        deedlog.run("stop")
        deedlog.run("checkpoint")
    assert holders(deedlog.data) == {"ledger"} and stored_results(deedlog) == {kept, erased}

    assert erase(deedlog, "--call", erased)["erased"] == 2
    assert holders(deedlog.data) == set()
    assert holders(deedlog.data, "keptword") == {"ledger"} and stored_results(deedlog) == {kept}
    row = deedlog.json("activity", "show", erased)
    assert (row["erased"], row["status"], row["tool_name"]) == (True, "success", "repeat")
    assert deedlog.json("activity", "show", kept)["arguments"]["text"] == "keptword"
    assert deedlog.json("verify", "--receipt", receipt)["ok"]
    assert_record_holds(deedlog, erased=2)
    assert erase(deedlog, "--call", erased)["erased"] == 0


def test_jetstream_never_held_the_words_and_hears_of_the_erasure(deedlog):
    broker = Broker(deedlog.root)
    deedlog.processes.append(broker.process)
    deedlog.serve("--nats", broker.url)
    erase(deedlog, "--call", call(deedlog, CANARY))
    assert broker.messages(len(deedlog.entries()))[-1].subject.endswith("ledger.erased")
    broker.stop()
    assert holders(broker.store, "repeat") and not holders(broker.store)


async def test_a_memory_goes_with_its_revisions_quotes_and_index(deedlog):
    async with agent(deedlog) as memory:
        await memory.stored("The kettle is blue")
        id = await memory.stored(f"I take {CANARY} tea", conversation_excerpt=f"so, {CANARY} it is")
        await memory.call(
            "correct_memory", memory_id=id, canonical_text=f"I take {CANARY} cocoa", reason=CANARY
        )
        assert await memory.recall("cocoa") == [f"I take {CANARY} cocoa"]
    deedlog.run("stop")
    # The index keeps its words in a form that no search of its bytes finds, so its files must go.
    segments = list(deedlog.data.glob("projections/memory-search/*.term"))
    assert segments and "ledger" in holders(deedlog.data)

    assert erase(deedlog, "--memory", id)["erased"] == 2
    assert holders(deedlog.data) == set() and not any(file.exists() for file in segments)
    async with agent(deedlog) as memory:
        assert await memory.recall("cocoa tea kettle") == ["The kettle is blue"]
        assert CANARY not in json.dumps(await memory.call("memory_audit", memory_id=id))
    assert_record_holds(deedlog, erased=2)


async def test_erasing_a_memory_names_the_source_that_still_holds_its_words(deedlog):
    async with agent(deedlog) as memory:
        output = f"Notes\nDecision: ship {CANARY}"
        ingested = await memory.call("ingest_agent_output", title="Sprint", content=output)
    [drawn] = [item for item in deedlog.json("memory", "review")["memories"] if item["kind"] == "memory"]
    assert erase(deedlog, "--memory", drawn["id"])["sources"] == [ingested["source_id"]]
    assert "ledger" in holders(deedlog.data)
    erase(deedlog, "--memory", ingested["source_id"])
    assert holders(deedlog.data) == set()
    assert erase(deedlog, "--memory", drawn["id"])["sources"] == []


async def test_erasing_a_source_takes_the_summary_that_copies_it(deedlog):
    async with agent(deedlog) as memory:
        output = f"Notes on {CANARY}\nDecision: keptword"
        ingested = await memory.call(
            "ingest_agent_output", title="Sprint", content=output, propose_memory=True
        )
    assert erase(deedlog, "--memory", ingested["source_id"])["erased"] == 2
    assert holders(deedlog.data) == set() and holders(deedlog.data, "keptword")


async def test_a_run_goes_with_its_calls_memories_and_questions(deedlog):
    call(deedlog, CANARY, "--run", "r1")
    call(deedlog, "keptword", "--run", "r2")
    async with agent(deedlog, "--run", "r1") as memory:
        await memory.stored(f"I take {CANARY} tea")
        await memory.call(
            "ingest_agent_output", title="Sprint", content=f"Decision: {CANARY}\nTodo: {CANARY}"
        )
        await memory.recall(CANARY)
    assert "ledger" in holders(deedlog.data)
    erased = erase(deedlog, "--run", "r1")["erased"]
    assert holders(deedlog.data) == set() and holders(deedlog.data, "keptword")
    assert_record_holds(deedlog, erased)


def test_an_erasure_that_cannot_finish_says_so_and_finishes_after_a_crash(deedlog):
    id = call(deedlog, CANARY, times=500)
    results = deedlog.data / "results"
    aside = deedlog.root / "aside"
    results.rename(aside)
    results.touch()
    assert "stored results" in erase(deedlog, "--call", id, status=1)["owed"][0]
    status = deedlog.json("status")
    assert status["erasures_owed"] == 1

    os.kill(status["pid"], signal.SIGKILL)
    results.unlink()
    aside.rename(results)
    assert stored_results(deedlog) == {id}
    deedlog.serve()
    eventually(lambda: deedlog.json("status")["erasures_owed"] == 0)
    assert holders(deedlog.data) == set() and stored_results(deedlog) == set()
    assert_record_holds(deedlog, erased=2)


def test_what_must_not_be_erased_is_refused_with_the_cause(deedlog):
    seq = deedlog.json("activity", "show", call(deedlog, CANARY))["seq"]
    deedlog.append(published_call("busy", "running", {"reason": "words"}))
    before = deedlog.entries()
    assert "never erased" in refusal(deedlog, "--seq", 1)
    assert "still running" in refusal(deedlog, "--call", "busy")
    assert "there is no run typo" in refusal(deedlog, "--run", "typo")
    assert "--yes" in deedlog.run("erase", "--seq", seq, "--reason", "asked", status=2).stderr
    assert "reason" in deedlog.run("erase", "--seq", seq, "--reason", " ", "--yes", status=2).stderr
    assert deedlog.entries() == before


def test_only_an_admin_erases_or_holds(deedlog):
    deedlog.append(notes(1))
    # With a server, the node would pin its tools at a time of its own.
    deedlog.configure()
    _, url = deedlog.serve()
    reviewer = {"env": {"DEEDLOG_KEY": deedlog.key("reviewer", "reviewer")}, "status": 1}
    deedlog.run("erase", "--seq", 1, "--reason", "asked", "--yes", "--url", url, **reviewer)
    deedlog.run("holds", "add", "--reason", "audit", "--url", url, **reviewer)
    assert [entry["kind"] for entry in deedlog.entries()] == ["custom.note", "key.created"]
