"""Retention erases by age where it is configured, and holds stop both it and `erase`."""

import pytest
from canary import CANARY, UNCOMPRESSED, erase, holders, refusal
from harness import eventually, notes, published_call
from memory_tools import agent


def restart_with(deedlog, max_age):
    deedlog.run("stop")
    deedlog.configure(**UNCOMPRESSED, retention={"max_age": max_age})
    deedlog.run("checkpoint")


def erased(deedlog):
    return [entry["seq"] for entry in deedlog.entries() if "erased_by" in entry]


def hold(deedlog, *target):
    return deedlog.json("holds", "add", *target, "--reason", "a dispute")["id"]


def test_a_hold_on_a_run_covers_its_later_calls_until_it_is_released(deedlog):
    deedlog.append(published_call("early", content={"reason": "a"}, run_id="r1"))
    id = hold(deedlog, "--run", "r1")
    deedlog.append(published_call("late", content={"reason": "b"}, run_id="r1"))
    deedlog.append(published_call("other", content={"reason": "c"}))
    deedlog.run("stop")
    for target in [("--call", "late"), ("--seq", 1), ("--run", "r1")]:
        assert f"hold {id} on run r1" in refusal(deedlog, *target)
    assert erase(deedlog, "--call", "other")["erased"] == 1
    assert [(held["id"], held["reason"]) for held in deedlog.json("holds", "list")["holds"]] == [
        (id, "a dispute")
    ]
    deedlog.run("holds", "release", id)
    deedlog.run("holds", "release", id, status=1)
    assert erase(deedlog, "--run", "r1")["erased"] == 2


def test_a_hold_covers_everything_unless_it_names_something_that_exists(deedlog):
    deedlog.append(notes(1))
    assert (
        "there is no call" in deedlog.run("holds", "add", "--call", "typo", "--reason", "x", status=1).stderr
    )
    hold(deedlog)
    assert "everything" in refusal(deedlog, "--seq", 1)


@pytest.mark.anyio
async def test_old_content_goes_but_not_what_is_held_or_still_recalled(deedlog):
    deedlog.configure(**UNCOMPRESSED)
    deedlog.append([{"kind": "custom.note", "content": {"text": text}} for text in (CANARY, "heldword")])
    id = hold(deedlog, "--seq", 2)
    async with agent(deedlog) as memory:
        await memory.stored("The kettle is blue")
        await memory.call("forget_memory", memory_id=await memory.stored(f"I take {CANARY} tea"))
    restart_with(deedlog, "90d")
    # An erasure waits for a pass that is under way, and a node makes one as it starts.
    assert "hold" in refusal(deedlog, "--seq", 2)
    assert erased(deedlog) == [] and holders(deedlog.data)

    restart_with(deedlog, "1s")
    eventually(lambda: not holders(deedlog.data))
    assert holders(deedlog.data, "heldword")
    assert "kettle" in deedlog.run("memory", "search", "kettle").stdout
    deedlog.run("holds", "release", id)
    eventually(lambda: not holders(deedlog.data, "heldword"))
    assert deedlog.json("replay")["ok"]


@pytest.mark.parametrize("max_age", ["soon", "0s", "90"])
def test_an_age_that_is_unclear_is_refused(deedlog, max_age):
    deedlog.configure(retention={"max_age": max_age})
    assert "such as 90d" in deedlog.run("serve", status=2).stderr
