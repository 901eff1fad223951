"""`backup`, `restore` and `rebuild`."""

import os
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from bundles import exported, verdict
from canary import CANARY, UNCOMPRESSED, erase, holders
from fault_rig import FaultRig
from harness import notes, published_call
from memory_tools import agent


@pytest.fixture
def backup(deedlog):
    return deedlog.root / "backup"


def lose_everything(deedlog):
    deedlog.run("stop", status=None)
    shutil.rmtree(deedlog.data)


def files(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])
def test_a_restored_ledger_has_its_history_and_goes_on_under_a_new_origin(deedlog, backup, running):
    deedlog.append(notes(100) + published_call("c1", server="db"))
    old_key = deedlog.run("verifier-key").stdout.strip()
    saved = deedlog.root / "saved"
    saved.write_text(deedlog.run("checkpoint").stdout)
    entries = deedlog.entries()
    rows = deedlog.rows()
    if not running:
        deedlog.run("stop")
    made = deedlog.json("backup", "--to", backup)
    assert (made["entries"], made["signed"], made["holds_signing_key"]) == (102, 102, True)
    assert (deedlog.run("status", status=None).returncode == 0) == running
    assert backup.stat().st_mode & 0o777 == 0o700 and deedlog.json("verify", "--data", backup)["ok"]
    deedlog.append(notes(1, start=500))
    lose_everything(deedlog)

    before = files(backup)
    restored = deedlog.json("restore", "--from", backup, "--verifier-key", old_key, "--checkpoint", saved)
    assert files(backup) == before
    assert restored["origin"] != old_key.split("+")[0]
    assert deedlog.run("checkpoint").stdout.startswith(restored["origin"] + "\n103\n")
    *kept, change = deedlog.entries()
    assert (kept, change["kind"], deedlog.rows()) == (entries, "ledger.signer_changed", rows)
    assert deedlog.append(notes(2, start=99)) == {"appended": 1, "duplicates": 1, "last_seq": 104}
    trust = "--verifier-key", old_key, "--checkpoint", saved
    assert verdict(deedlog, exported(deedlog), *trust) == ("ok", 104, 0)

    lose_everything(deedlog)
    assert deedlog.json("restore", "--from", backup)["origin"] != restored["origin"]


def test_a_backup_under_load_holds_all_that_was_acknowledged_before_it(deedlog, backup, pytestconfig):
    rig = FaultRig(deedlog, pytestconfig)
    done = threading.Event()

    def write():
        for _ in range(500):
            if not done.wait(0.005):
                rig.tally.append(node)

    with rig.node().ready() as node, ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(write) for _ in range(4)]
        rig.tally.call(node)
        acknowledged = dict(rig.tally.events)
        deedlog.run("backup", "--to", backup)
        done.set()
    assert not any(writer.exception() for writer in writers)
    rig.tally.events = acknowledged
    lose_everything(deedlog)
    deedlog.run("restore", "--from", backup)
    rig.assert_recovers()


def test_nothing_is_overwritten(deedlog, backup):
    deedlog.append(notes(2))
    deedlog.run("backup", "--to", backup)
    deedlog.run("stop")
    before = files(deedlog.root)
    for command in [
        ("backup", "--to", backup / "ledger"),
        ("backup", "--to", deedlog.data),
        ("restore", "--from", backup),
    ]:
        assert "nothing is overwritten" in deedlog.run(*command, status=1).stderr
    assert files(deedlog.root) == before


def test_a_backup_that_does_not_verify_is_refused_before_anything_is_written(deedlog, backup):
    deedlog.append(notes(50))
    deedlog.run("backup", "--to", backup)
    deedlog.append(notes(1, start=50))
    later = deedlog.root / "later"
    later.write_text(deedlog.run("checkpoint").stdout)
    other_key = deedlog.run("signing-key", "rotate").stdout.strip()
    lose_everything(deedlog)

    def refusal(source, *flags):
        said = deedlog.run("restore", "--from", source, *flags, status=1).stderr
        assert not deedlog.data.exists()
        return said

    def harmed(harm):
        shutil.rmtree(copy := deedlog.root / "copy", ignore_errors=True)
        harm(shutil.copytree(backup, copy))
        return refusal(copy)

    def flip(copy):
        table = max(copy.glob("ledger/*.sst"), key=os.path.getsize)
        data = bytearray(table.read_bytes())
        data[100] ^= 1
        table.write_bytes(data)

    assert "entry 51: it is missing" in refusal(backup, "--checkpoint", later)
    assert "does not verify" in refusal(backup, "--verifier-key", other_key)
    assert ".sst is missing, or is not as it was written" in harmed(flip)
    assert "checkpoint: it is missing" in harmed(lambda copy: (copy / "checkpoint").unlink())
    assert "is not a backup" in harmed(lambda copy: (copy / "backup").unlink())
    assert "--signing-key" in harmed(lambda copy: (copy / "signing.key.sealed").unlink())
    assert "has not finished" in harmed(lambda copy: (copy / "UNFINISHED").touch())
    assert "no ledger in" in deedlog.run("restore", "--from", deedlog.root / "typo", status=3).stderr


def test_no_node_runs_on_a_backup(deedlog, backup):
    deedlog.append(notes(1))
    deedlog.run("backup", "--to", backup)
    assert "is a backup" in deedlog.run("checkpoint", "--data", backup, status=3).stderr
    lose_everything(deedlog)
    assert deedlog.json("restore", "--from", backup)["entries"] == 1


def test_a_key_that_is_kept_elsewhere_stays_out_of_the_backup(deedlog, backup):
    deedlog.configure(signing_key=str(deedlog.root / "key"))
    deedlog.append(notes(1))
    deedlog.run("signing-key", "rotate")
    assert not deedlog.json("backup", "--to", backup)["holds_signing_key"]
    lose_everything(deedlog)
    deedlog.run("restore", "--from", backup)
    assert deedlog.append(notes(1, start=1))["last_seq"] == 5
    assert not holders(backup, "PRIVATE+KEY") and not holders(deedlog.data, "PRIVATE+KEY")


def test_what_was_erased_stays_erased(deedlog, backup):
    deedlog.configure(**UNCOMPRESSED)
    deedlog.append([{"kind": "custom.note", "content": {"text": word}} for word in (CANARY, "keptword")])
    erase(deedlog, "--seq", 1)
    deedlog.run("backup", "--to", backup)
    lose_everything(deedlog)
    deedlog.run("restore", "--from", backup)
    assert holders(deedlog.data, "keptword") and not holders(deedlog.data)
    assert deedlog.entries()[0]["erased_by"] == 3 and deedlog.json("verify")["erased"] == 1


@pytest.mark.anyio
async def test_a_rebuild_replaces_the_projections_and_changes_no_answer(deedlog):
    deedlog.append(sum((published_call(n, ["success", "error"][n % 2]) for n in range(40)), []))
    deedlog.key("ed", "agent")
    async with agent(deedlog) as memory:
        await memory.stored("The kettle is blue")
        erase(deedlog, "--memory", await memory.stored("The kettle was a gift"))
    deedlog.run("stop")

    def answers():
        found = re.findall(r"kettle \w+ \w+", deedlog.run("memory", "search", "kettle").stdout)
        return deedlog.rows("--type", "tool_call"), deedlog.json("keys", "list"), set(found)

    def derived():
        paths = [*deedlog.data.glob("projections/*/*.sst"), *deedlog.data.glob("projections/*/*.term")]
        return {(path, path.stat().st_mtime_ns) for path in paths}

    before = answers()
    old = derived()
    status = deedlog.json("status")
    assert len(before[0]) == 40 and before[2] == {"kettle is blue"}
    assert deedlog.json("rebuild") == {"entries": status["size"]}
    assert old and derived() and not old & derived()
    assert answers() == before and deedlog.json("status")["pid"] == status["pid"]
    deedlog.run("stop")
    assert answers() == before
