"""`kill -9` under load, again and again, on one data directory. `--kills` says how often."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from threading import Event

from fault_rig import FaultRig, Gone, Tally

WRITERS = 6
CALLERS = 2
MOST_REQUESTS_EACH = 1000


def until_killed(request, node, answered):
    with suppress(Gone):
        for _ in range(MOST_REQUESTS_EACH):
            request(node)
            answered.set()


def test_no_kill_loses_an_acknowledged_event_or_hides_a_call(deedlog, pytestconfig):
    rig = FaultRig(deedlog, pytestconfig)
    kills = pytestconfig.option.kills
    total = rig.tally
    random = rig.random
    began = time.monotonic()
    last = total
    unchecked = 1
    start_seconds = 0
    first_checkpoint = deedlog.root / "first-checkpoint"
    first_checkpoint.write_bytes((rig.data / "checkpoint").read_bytes())

    for kill in range(1, kills + 1):
        # These come on top, and fall while the node recovers from the kill before.
        if kill % 4 == 0:
            with rig.node():
                time.sleep(random.uniform(0, start_seconds))
        starting = time.monotonic()
        with ThreadPoolExecutor(WRITERS + CALLERS) as pool, rig.node().ready() as node:
            start_seconds = time.monotonic() - starting
            entries = list(node.entries(unchecked))
            last.check(entries)
            assert all(entry["seq"] == seq for entry, seq in zip(entries, count(unchecked)))
            unchecked += len(entries)

            last = Tally(rig.upstream.log)
            appended = Event()
            called = Event()
            requests = [(last.append, appended)] * WRITERS + [(last.call, called)] * CALLERS
            load = [pool.submit(until_killed, request, node, answered) for request, answered in requests]
            assert appended.wait(60) and called.wait(60)
            time.sleep(random.uniform(0, 0.05))
            assert node.process.poll() is None, "the node ended by itself"
        for worker in load:
            worker.result()
        total.events |= last.events
        total.calls |= last.calls
        if kill % 100 == 0:
            print(
                f"\n{kill} kills, {unchecked} entries, {time.monotonic() - began:.0f} s", end="", flush=True
            )

    with rig.node().ready() as node:
        rig.assert_whole(node)
    report = deedlog.json("replay", "--checkpoint", first_checkpoint)
    assert report["ok"] and report["not_replayable"] == 0
    print(
        f"\n{kills} kills under load and {kills // 4} during a start, in {time.monotonic() - began:.0f} s:"
        f" {len(total.events)} acknowledged events and {len(total.heard())} calls,"
        f" all among {report['entries']} entries"
    )
