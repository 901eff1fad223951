"""Flipped bits, a cut log and a full disk. Every acknowledged event is there, or the damage is named."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from fault_rig import FaultRig, Refused, assert_advises

# Of a record in one of RocksDB's logs: a checksum, a length and a type.
HEADER_BYTES = 7


@pytest.fixture
def rig(deedlog, pytestconfig):
    return FaultRig(deedlog, pytestconfig)


def the_log(rig):
    [log] = [file for file in rig.data.glob("ledger/*.log") if file.stat().st_size]
    return log


def records(file):
    """Where each record of a log begins. It is shorter than one block."""
    data = file.read_bytes()
    starts = [0]
    while (at := starts[-1]) < len(data):
        starts.append(at + HEADER_BYTES + int.from_bytes(data[at + 4 : at + 6], "little"))
    assert starts.pop() == len(data)
    return starts


def flip(file, at, bit):
    data = bytearray(file.read_bytes())
    data[at] ^= 1 << bit
    file.write_bytes(data)


def judge(rig):
    """Whether the node keeps its promises or names damage. `verify` passes nothing that lacks an event."""
    verdict = rig.deedlog.run("verify", "-o", "json", status=None)
    if verdict.returncode == 0:
        last = max(seq for seq, _, _ in rig.tally.events.values())
        assert int(re.search(r'"entries": ?(\d+)', verdict.stdout)[1]) >= last
    with rig.node() as node:
        try:
            rig.assert_whole(node.ready())
            id, (seq, _, content) = next(iter(rig.tally.events.items()))
            again = node.ask("entries", {"events": [{"kind": "custom.note", "id": id, "content": content}]})
            assert again["positions"][0]["seq"] == seq, "an id was forgotten"
        except Refused as refusal:
            assert_advises(str(refusal))
            return "named"
    return "whole"


def flips(rig, name, places):
    def attempt(fault):
        flip(rig.data / fault[0], *fault[1:])
        return judge(rig)

    faults = [(str(file.relative_to(rig.data)), at, rig.random.randrange(8)) for file, at in places]
    return rig.sweep(name, faults, attempt)


def anywhere(rig, each, *patterns):
    files = sorted(file for pattern in patterns for file in rig.data.glob(pattern) if file.stat().st_size)
    return [(file, rig.random.randrange(file.stat().st_size)) for file in files for _ in range(each)]


def test_a_flipped_bit_in_the_log_is_always_named(rig):
    log = the_log(rig)
    headers = [(log, start + at) for start in records(log) for at in range(HEADER_BYTES)]
    assert set(flips(rig, "the log", headers + anywhere(rig, 20, "ledger/*.log"))) == {"named"}


def test_a_length_that_reaches_past_the_logs_end_is_not_taken_for_a_torn_write(rig):
    log = the_log(rig)
    start = records(log)[1]
    flip(log, start + 5, 6)
    for command in ("verify", "log"):
        done = rig.deedlog.run(command, status=None)
        assert done.returncode and f"byte {start} of its file {log.name}" in done.stdout + done.stderr


def test_a_flipped_bit_in_a_table_file(rig):
    flips(rig, "table files", anywhere(rig, 20, "ledger/*.sst"))


def test_a_flipped_bit_in_another_file_of_the_ledger(rig):
    [manifest] = rig.data.glob("ledger/MANIFEST-*")
    lengths = [(manifest, start + 5) for start in records(manifest)]
    others = anywhere(rig, 10, "ledger/MANIFEST-*", "ledger/CURRENT", "checkpoint", "signing.key")
    flips(rig, "other files", lengths + others)


def test_a_flipped_bit_in_a_projection_is_mended_unasked(rig):
    files = "projections/*/*.sst", "projections/*/MANIFEST-*", "projections/memory-search/*"
    assert set(flips(rig, "projections", anywhere(rig, 4, *files))) == {"whole"}


def with_a_write_under_way(rig):
    """Saves a directory whose log ends in a batch that nobody was told of. Gives where that begins."""
    with rig.node().ready() as node:
        rig.tally.call(node)
        rig.tally.append(node)
        checkpoint = node.ask("checkpoint")["checkpoint"]
        synced = the_log(rig).stat().st_size
        acknowledged = dict(rig.tally.events)
        rig.tally.append(node, "words " * 5000)
    rig.tally.events = acknowledged
    (rig.data / "checkpoint").write_text(checkpoint)
    rig.save()
    return synced


def test_a_power_cut_takes_only_the_write_that_was_under_way(rig):
    synced = with_a_write_under_way(rig)
    log = the_log(rig)
    size = log.stat().st_size
    block = 32 * 1024
    ends = [*range(synced, synced + 9), *range(block - 1, block + 9), size - 1]
    ends += rig.random.sample(range(synced, size), 20)

    def attempt(fault):
        end, length = fault
        os.truncate(log, end)
        os.truncate(log, length)
        rig.assert_recovers()
        return "whole"

    rig.sweep("cut tails", [(end, end) for end in ends], attempt)
    # A file system may also store a file's new length, and lose its data.
    rig.sweep("blank tails", [(synced, size), (block, size)], attempt)


def test_a_log_that_is_cut_below_the_checkpoint_is_named(rig):
    synced = with_a_write_under_way(rig)
    log = the_log(rig)

    def attempt(end):
        os.truncate(log, end)
        assert "was rolled back or cut" in rig.deedlog.run("log", status=3).stderr
        return judge(rig)

    ends = [0, synced - 1, *rig.random.sample(range(synced), 10)]
    assert set(rig.sweep("deep cuts", ends, attempt)) == {"named"}


def test_what_precedes_damage_in_the_log_can_be_salvaged_as_the_manual_says(rig):
    deedlog = rig.deedlog
    log = the_log(rig)
    flip(log, records(log)[1] + 40, 0)
    named = re.search(r"byte (\d+) of its file (\S+)", deedlog.run("log", status=3).stderr)
    copy = shutil.move(rig.data, deedlog.root / "copy")
    os.truncate(copy / "ledger" / named[2], int(named[1]))
    deedlog.run("backup", "--data", copy, "--to", deedlog.root / "backup")
    deedlog.run("restore", "--from", deedlog.root / "backup")
    notes = [entry["id"] for entry in deedlog.entries() if entry["kind"] == "custom.note"]
    assert notes == list(rig.tally.events)[:6]


@pytest.fixture
def small_disk(rig):
    """Mounts 48 MB over the data directory, in a namespace. Gives the way in, and the path from outside."""
    script = 'mount -t tmpfs -o size=48m tmpfs "$1" && cp -a "$2/." "$1" && echo mounted && read -r _'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "-", rig.data, rig.saved]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        assert holder.stdout.readline() == "mounted\n"
        wrapper = ["nsenter", "--target", str(holder.pid), "--user", "--mount", "--preserve-credentials"]
        yield wrapper, Path(f"/proc/{holder.pid}/root{rig.data}")


def fill(file):
    with pytest.raises(OSError, match="No space left"):
        file.write_bytes(bytes(64 * 1024 * 1024))


def test_a_full_disk_refuses_writes_and_calls_until_it_is_freed(rig, small_disk):
    wrapper, disk = small_disk
    with rig.node(wrapper).ready() as node:
        rig.tally.call(node)
        fill(disk / "ballast")
        # The log has some room set aside.
        with pytest.raises(Refused, match="No space left.*restart the node"):
            for _ in range(200):
                rig.tally.append(node, "words " * 20_000)
        heard = rig.tally.heard()
        with pytest.raises(Refused, match="not made.*No space left.*restart the node"):
            rig.tally.call(node)
        assert rig.tally.heard() == heard
        rig.tally.check(node.entries())

    fill(disk / "more ballast")
    with rig.node(wrapper) as node, pytest.raises(Refused, match="No space left.*Free or mend the disk"):
        node.ready()
    assert rig.deedlog.json("verify", "--data", disk)["ok"]

    for ballast in disk.glob("*ballast"):
        ballast.unlink()
    with rig.node(wrapper).ready() as node:
        rig.assert_whole(node)
        rig.tally.call(node)


def test_a_backup_to_a_full_disk_says_so_and_leaves_nothing(rig, small_disk):
    _, disk = small_disk
    fill(disk / "ballast")
    said = rig.deedlog.run("backup", "--to", disk / "copy", status=3).stderr
    assert "No space left" in said and "Free or mend the disk" in said
    assert not (disk / "copy").exists()
