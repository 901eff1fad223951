"""`backup --to` on an earlier backup."""

import os
import random
import re
import shutil

from canary import CANARY, erase
from harness import BINARY, notes
from syscalls import Strace
from workspace import Agent


def files(folder):
    """As a tool that syncs sees them."""
    found = [file for file in folder.rglob("*") if file.is_file()]
    return {str(file.relative_to(folder)): (file.stat().st_size, file.stat().st_mtime_ns) for file in found}


def written(before, after):
    return sum(size for name, (size, time) in after.items() if before.get(name) != (size, time))


def note(text):
    return {"kind": "custom.note", "content": {"text": text}}


def random_notes(count):
    return [note(os.urandom(500).hex()) for _ in range(count)]


def test_it_adds_what_is_new_removes_what_was_erased_and_leaves_the_rest_as_it_is(deedlog):
    backup = deedlog.root / "backup"
    deedlog.append(random_notes(3000))
    deedlog.run("backup", "--to", backup)
    first = files(backup)
    assert deedlog.json("backup", "--to", backup)["added"] == 0 and files(backup) == first

    for number in range(40):
        before = files(backup)
        deedlog.append([note(CANARY if number == 3 else "other")])
        assert deedlog.json("backup", "--to", backup)["added"] == 1
        assert written(before, files(backup)) < 200_000
    assert len(files(backup)) < 80

    before = files(backup)
    erase(deedlog, "--matching", CANARY)
    assert CANARY in deedlog.run("log", "--data", backup).stdout
    deedlog.run("signing-key", "rotate")
    deedlog.run("backup", "--to", backup)
    assert written(before, files(backup)) < 200_000
    assert not any(CANARY.encode() in (backup / name).read_bytes() for name in files(backup))
    assert deedlog.run("log", "--data", backup).stdout == deedlog.run("log").stdout

    entries = deedlog.entries()
    deedlog.run("stop")
    shutil.rmtree(deedlog.data)
    deedlog.run("restore", "--from", backup)
    assert deedlog.entries()[:-1] == entries and deedlog.json("backup", "--to", backup)["added"] == 1


def test_a_backup_of_another_history_is_left_alone(deedlog):
    deedlog.append(notes(2))
    deedlog.run("backup", "--to", older := deedlog.root / "older")
    deedlog.append(notes(2, start=2))
    deedlog.run("backup", "--to", newer := deedlog.root / "newer")
    before = files(newer)
    for replace in [("restore", "--from", older), ("verifier-key",)]:
        deedlog.run("stop")
        shutil.rmtree(deedlog.data)
        deedlog.run(*replace)
        for start in [10, 20]:
            assert "another history" in deedlog.run("backup", "--to", newer, status=1).stderr
            deedlog.append(notes(5, start=start))
    assert files(newer) == before


def test_stored_files_are_added_and_removed_pack_by_pack(machine):
    backup = machine.root / "backup"
    (machine.project / "large.bin").write_bytes(os.urandom(3_000_000))
    coder = Agent(machine)
    coder.shell("chmod 600 large.bin")
    machine.run("backup", "--to", backup)
    first = files(backup)
    machine.run("backup", "--to", backup)
    assert files(backup) == first

    coder.shell("head -c 500000 /dev/urandom > two.bin")
    machine.run("backup", "--to", backup)
    assert 500_000 < written(first, files(backup)) < 1_000_000
    erase(machine, "--call", machine.rows()[0]["id"])
    coder.shell("rm large.bin")
    machine.run("backup", "--to", backup)
    assert written(first, files(backup)) < 400_000

    machine.run("stop")
    shutil.rmtree(machine.data)
    machine.run("restore", "--from", backup)
    machine.run("undo", "--apply", status=None)
    assert (machine.project / "large.bin").stat().st_size == 3_000_000


def test_an_update_that_is_killed_or_fails_at_any_step_leaves_a_whole_backup(deedlog, pytestconfig):
    backup = deedlog.root / "backup"
    deedlog.append([note(CANARY), *notes(5)])
    deedlog.run("backup", "--to", earlier := deedlog.root / "earlier")
    deedlog.append(random_notes(5000))
    erase(deedlog, "--seq", 1)
    erase(deedlog, "--seq", 20)
    deedlog.run("signing-key", "rotate")
    size = len(deedlog.entries())
    deedlog.run("stop")

    def update(strace):
        shutil.rmtree(backup, ignore_errors=True)
        shutil.copytree(earlier, backup)
        deedlog.command = [*strace.wrapper(), BINARY]
        deedlog.run("backup", "--to", backup, status=None)
        deedlog.command = [BINARY]

    update(listing := Strace(deedlog.root / "trace"))
    faults = list(listing.faults(re.compile(str(backup)), True))
    changing = [
        fault
        for fault in faults
        if fault.syscall in ("rename", "renameat", "renameat2", "unlink", "fsync", "fdatasync")
    ]
    wanted = pytestconfig.getoption("faults")
    for number, fault in enumerate(
        random.Random(pytestconfig.getoption("seed")).sample(changing, 3 * wanted) if wanted else faults
    ):
        update(Strace(deedlog.root / "trace", fault))
        assert deedlog.json("verify", "--data", backup)["entries"] in (6, size), fault
        restored = deedlog.root / f"restored-{number}"
        deedlog.run("restore", "--from", backup, "--data", restored)
        shutil.rmtree(restored)
        assert deedlog.json("backup", "--to", backup)["entries"] == size
        assert CANARY not in deedlog.run("log", "--data", backup, "--limit", 1).stdout


def test_a_backup_stays_under_its_recovery_key(deedlog):
    deedlog.append(notes(2))
    backup, key = deedlog.root / "backup", deedlog.root / "recovery.key"
    deedlog.run("backup", "--to", backup, "--recovery-key", key)
    deedlog.run(
        "backup", "--to", deedlog.root / "other", "--recovery-key", other := deedlog.root / "other.key"
    )
    before = files(backup)
    for wrong in [other, absent := deedlog.root / "absent.key"]:
        refusal = deedlog.run("backup", "--to", backup, "--recovery-key", wrong, status=1).stderr
        assert "another recovery key" in refusal
    assert files(backup) == before and not absent.exists()


def test_a_file_that_only_a_snapshot_has_is_in_no_backup_and_its_erasure_is_recorded(machine):
    (machine.project / "customers.csv").write_bytes("1,Zoë Quill".encode("latin-1"))
    Agent(machine).shell("echo one > one.txt")
    machine.run("backup", "--to", backup := machine.root / "backup")
    assert erase(machine, "--matching", "Zoë Quill")["files"] == 1
    assert [entry["facts"] for entry in machine.entries() if entry["kind"] == "ledger.erased"] == [
        {"seqs": []}
    ]
    machine.run("stop")
    shutil.rmtree(machine.data)
    machine.run("restore", "--from", backup)
    assert machine.json("erase", "--matching", "Zoë Quill")["files"] == 0
    machine.run("undo", "--apply", status=None)
    assert not (machine.project / "one.txt").exists()
