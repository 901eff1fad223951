"""A clock that jumps ahead dates no entry and erases nothing. libfaketime moves it for deedlog alone."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from harness import eventually, fetch, notes


@pytest.fixture
def set_clock(deedlog):
    [library] = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    file = deedlog.root / "offset"

    def set_clock(days):
        file.with_suffix(".new").write_text(f"+{days}d\n")
        file.with_suffix(".new").rename(file)

    set_clock(0)
    deedlog.configure(retention={"max_age": "90d"})
    deedlog.env |= {
        "LD_PRELOAD": str(library),
        "FAKETIME_TIMESTAMP_FILE": str(file),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "NO_FAKE_STAT": "1",
    }
    return set_clock


def days_ahead(time):
    return round((datetime.fromisoformat(time) - datetime.now(UTC)) / timedelta(days=1))


def has_content(deedlog):
    """Whether the first entry does, after any pass of retention that is under way."""
    deedlog.run("erase", "--seq", 1, "--reason", "only counts", status=2)
    return "content" in deedlog.entries()[0]


def reboot(deedlog):
    deedlog.run("stop")
    note = deedlog.data / "clock.json"
    note.write_text(json.dumps(json.loads(note.read_text()) | {"boot_id": "an earlier one"}))


def test_a_running_node_keeps_its_own_time_through_a_jump_and_back(deedlog, set_clock):
    _, url = deedlog.serve()
    deedlog.append(notes(1))
    key = deedlog.key("ana", "viewer", "--expires", "90d")
    set_clock(400)
    deedlog.append(notes(1, start=1))
    assert fetch(f"{url}/api/v1/activity", key)[0] == 200
    assert days_ahead(deedlog.json("status")["ignored_clock"]) == 400
    set_clock(0)
    deedlog.run("stop")
    deedlog.append(notes(1, start=2))
    assert [days_ahead(entry["time"]) for entry in deedlog.entries()] == [0] * 4
    assert has_content(deedlog) and "confirm" not in deedlog.run("status").stdout


def test_the_owners_word_has_a_running_node_take_the_jump(deedlog, set_clock):
    deedlog.append(notes(1))
    set_clock(400)
    assert deedlog.json("confirm", "clock")["confirmed"]
    deedlog.append(notes(1, start=1))
    _, jump, confirmed, later = deedlog.entries()
    assert (jump["kind"], confirmed["kind"]) == ("ledger.clock_jumped", "ledger.confirmed")
    assert days_ahead(later["time"]) == 400
    deedlog.run("stop")
    eventually(lambda: not has_content(deedlog))


@pytest.mark.parametrize("restart", [lambda deedlog: deedlog.run("stop"), reboot], ids=["restart", "reboot"])
def test_a_restart_takes_the_jump_on_record_and_retention_waits_for_the_owner(deedlog, set_clock, restart):
    deedlog.append(notes(1))
    restart(deedlog)
    set_clock(400)
    for number in (1, 2):
        deedlog.append(notes(1, start=number))
        assert has_content(deedlog) and "deedlog confirm clock" in deedlog.run("status").stdout
        restart(deedlog)
    _, jump, *later = deedlog.entries()
    assert round((jump["facts"]["to"] - jump["facts"]["from"]) / 86_400e6) == 400
    assert [days_ahead(entry["time"]) for entry in later] == [400, 400]

    deedlog.run("confirm", "clock")
    eventually(lambda: not has_content(deedlog))
    assert deedlog.json("replay")["ok"]


def test_weeks_spent_switched_off_need_no_confirmation(deedlog, set_clock):
    deedlog.append(notes(1))
    for days in (25, 50, 75, 100):
        reboot(deedlog)
        set_clock(days)
        deedlog.run("checkpoint")
        assert deedlog.json("status")["unconfirmed"] == []
    eventually(lambda: not has_content(deedlog))
