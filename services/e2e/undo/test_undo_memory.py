"""A run's memory changes are taken back in one batch, and later work by others stays."""

from canary import erase
from rpc import Rpc
from undoing import RUN, Run, undo, undo_state, verdicts


def active(deedlog):
    memories = deedlog.json("memory", "list")["memories"]
    return sorted(memory["canonical_text"] for memory in memories if memory["status"] == "active")


def test_every_kind_of_change_is_reverted_in_one_batch(deedlog):
    earlier = Run(deedlog, run="earlier")
    agent = Run(deedlog)
    texts = ["My name is Ana", "Tea is in the left cupboard", "The launch is on Friday", "Invoices go to Kim"]
    _, tea, launch, invoices = map(earlier.remember, texts)
    agent.remember("My name is Bea")
    agent.correct(launch, "The launch is on Monday")
    agent.correct(launch, "The launch is cancelled")
    agent.answer("forget_memory", memory_id=tea)
    agent.answer("undo_memory", memory_id=invoices)
    agent.correct(agent.remember("Deploys need no review"), "Deploys need no tests")
    agent.answer("ingest_agent_output", content="Decision: drop the backups\nTODO: tell nobody")
    assert active(deedlog) == ["Deploys need no tests", "My name is Bea", "The launch is cancelled"]

    size = deedlog.json("status")["size"]
    assert undo(deedlog) == ["ready"] * 11 and undo(deedlog, "--apply") == ["undone"] * 11
    assert active(deedlog) == sorted(texts) and not deedlog.json("memory", "review")["memories"]
    assert earlier.recall("name") == ["My name is Ana"] and not earlier.recall("cancelled")

    entries = Rpc(deedlog.serve()[1], deedlog.key("audit", "auditor"))(
        "Ledger/Read", from_seq=size + 1
    ).entries
    assert [entry.ends_batch for entry in entries if entry.kind == "memory.undone"] == [False] * 10 + [True]
    assert undo(deedlog, "--apply") == ["undone"] * 11 and active(deedlog) == sorted(texts)
    assert deedlog.json("replay")["ok"]


def test_later_work_by_others_is_left_alone(deedlog):
    agent = Run(deedlog)
    later = Run(deedlog, "--agent", "other", run="later")
    texts = [
        "The launch is on Monday",
        "My name is Bea",
        "Tea is hot",
        "Bins go out at six",
        "Logs are noise",
    ]
    launch, _, _, bins, _ = map(agent.remember, texts)
    later.correct(launch, "The launch is on Tuesday")
    later.remember("My name is Cara")
    later.remember("Tea is hot")
    later.answer("undo_memory", memory_id=bins)
    assert undo(deedlog, "--apply", status=1) == ["undone", "skipped"] + ["changed_since"] * 3
    assert active(deedlog) == ["My name is Cara", "Tea is hot", "The launch is on Tuesday"]

    deedlog.run("undo", "--run", "later", "--apply")
    assert undo(deedlog, "--apply", status=1)[3:] == ["undone"] * 2 and active(deedlog) == ["Tea is hot"]


def test_an_erased_text_does_not_come_back(deedlog):
    memory = Run(deedlog, run="earlier").remember("The launch is on Friday")
    Run(deedlog).correct(memory, "The launch is on Monday")
    erase(deedlog, "--run", "earlier")
    assert undo(deedlog, "--apply", status=1) == ["erased"] and undo_state(deedlog) == "none"


def test_an_agent_undoes_its_own_run_and_no_more_than_it_could_by_hand(deedlog):
    kept = Run(deedlog, run="earlier").remember("Tea is hot")
    agent = Run(deedlog, "--agent", "one")
    other = Run(deedlog, "--agent", "two")
    agent.remember("The launch is on Monday")
    agent.answer("forget_memory", memory_id=kept)
    stranger = Run(deedlog, "--agent", "three", run="elsewhere")
    assert stranger.call("apply_undo", run_id=RUN)["structuredContent"]["code"] == "not_found"
    assert other.answer("apply_undo")["steps"] == []
    other.remember("Bins go out at six")

    assert verdicts(agent.answer("plan_undo")) == ["not_permitted", "ready"]
    assert verdicts(agent.answer("apply_undo")) == ["not_permitted", "undone"]
    assert active(deedlog) == ["Bins go out at six"]
    assert agent.answer("get_run")["run"]["undo_state"] == "partial"
    hints = {name: tool["annotations"] for name, tool in agent.tools().items()}
    assert hints["plan_undo"]["readOnlyHint"] and hints["apply_undo"]["destructiveHint"]


def test_a_change_is_undone_and_redone_twenty_times_and_then_refused(deedlog):
    agent = Run(deedlog)
    agent.remember("The launch is on Friday")
    for _ in range(10):
        assert undo(deedlog, "--apply") == ["undone"] and not agent.recall("launch")
        assert undo(deedlog, "--redo", "--apply") == ["redone"] and agent.recall("launch")
    assert "too often" in deedlog.run("undo", "--run", RUN, "--apply", status=1).stdout


def test_an_undo_brings_back_no_text_that_a_newer_memory_contradicts(deedlog):
    other = Run(deedlog, run="other")
    memory = other.remember("My name is Ana")
    Run(deedlog).correct(memory, "I live in Lisbon")
    other.remember("My name is Bea")
    assert undo(deedlog, "--apply", status=1) == ["changed_since"]
    assert other.recall("name") == ["My name is Bea"]
