"""A real witness cosigns the ledger, and `verify` can require that."""

import shutil
import time

import pytest
from harness import eventually, notes
from litewitness import Litewitness


@pytest.fixture
def witness(deedlog):
    """A configured witness that has admitted the ledger, whose node is stopped."""
    with Litewitness(deedlog.root / "witness") as running:
        running.admit(deedlog.run("verifier-key").stdout.strip())
        deedlog.run("stop")
        deedlog.configure(witnesses=[{"url": running.url, "key": running.key}])
        yield running


def standing(deedlog):
    [status] = deedlog.json("status")["witnesses"]
    return status


def cosigned(deedlog, size):
    """Asks for checkpoints until the witness has cosigned this size."""
    eventually(lambda: deedlog.run("checkpoint") and standing(deedlog)["size"] == size)


def problem(deedlog, words):
    eventually(lambda: deedlog.run("checkpoint") and words in (standing(deedlog)["problem"] or ""))


def test_a_witness_cosigns_unasked_and_again_after_a_restart(deedlog, witness):
    for size in (3, 6):
        deedlog.append(notes(3, start=size))
        eventually(lambda size=size: standing(deedlog)["size"] == size)
        deedlog.run("stop")
        assert deedlog.json("verify", "--witness", witness.key)["witnessed"] == size


def test_bundles_and_receipts_carry_the_cosignature_that_verify_requires(deedlog, witness):
    deedlog.append(notes(4))
    cosigned(deedlog, 4)
    bundle = deedlog.root / "bundle"
    receipt = deedlog.root / "receipt"
    deedlog.run("export", "--to", bundle)
    receipt.write_text(deedlog.run("receipt", 2).stdout)
    with Litewitness(deedlog.root / "stranger") as stranger:
        both = ["--witness", witness.key, "--witness", stranger.key]
    for evidence in [(), ("--bundle", bundle), ("--receipt", receipt)]:
        assert deedlog.json("verify", *evidence, "--witness", witness.key)["witnessed"] == 4
        assert "not cosigned" in deedlog.json("verify", *evidence, *both, status=1)["error"]


def test_a_rollback_and_then_a_fork_under_the_right_key_are_not_witnessed(deedlog, witness):
    deedlog.append(notes(2))
    deedlog.run("stop")
    old = shutil.copytree(deedlog.data, deedlog.root / "old")
    deedlog.append(notes(3, start=2))
    cosigned(deedlog, 5)
    deedlog.run("stop")
    kept = (deedlog.data / "witnessed").read_text()
    shutil.rmtree(deedlog.data)
    old.rename(deedlog.data)

    problem(deedlog, "rolled back")
    deedlog.append(notes(4, start=100))
    problem(deedlog, "forked")
    bundle = deedlog.root / "bundle"
    deedlog.run("export", "--to", bundle)
    assert deedlog.json("verify", "--bundle", bundle)["ok"]
    assert not deedlog.json("verify", "--bundle", bundle, "--witness", witness.key, status=1)["ok"]
    (deedlog.data / "witnessed").write_text(kept)
    assert "fork" in deedlog.json("verify", "--witness", witness.key, status=1)["error"]


def test_a_witness_that_is_down_stops_nothing_and_vouches_for_no_more(deedlog, witness):
    deedlog.append(notes(2))
    cosigned(deedlog, 2)
    witness.stop()
    deedlog.append(notes(3, start=2))
    problem(deedlog, "could not be reached")
    report = deedlog.json("verify", "--witness", witness.key)
    assert (report["entries"], report["witnessed"]) == (5, 2)


def test_after_a_rotation_the_witness_must_admit_the_new_key(deedlog, witness):
    deedlog.append(notes(2))
    cosigned(deedlog, 2)
    new_key = deedlog.run("signing-key", "rotate").stdout.strip()
    problem(deedlog, "does not know")
    witness.admit(new_key)
    cosigned(deedlog, 4)
    assert deedlog.json("verify", "--witness", witness.key)["witnessed"] == 4


def test_a_witnesss_times_tell_a_bundle_that_was_cut_from_one_that_is_older(deedlog, witness):
    saved = deedlog.root / "saved"
    bundle = deedlog.root / "bundle"
    old = deedlog.root / "old"
    deedlog.append(notes(3))
    cosigned(deedlog, 3)
    deedlog.run("export", "--to", bundle)
    deedlog.run("stop")
    shutil.copytree(deedlog.data, old)
    deedlog.append(notes(3, start=3))
    saved.write_text(
        eventually(lambda: witness.key.split("+")[0] in (note := deedlog.run("checkpoint").stdout) and note)
    )
    verify = ["--bundle", bundle, "--checkpoint", saved, "--witness", witness.key]
    for command in ("verify", "replay"):
        assert "older than the saved checkpoint" in deedlog.json(command, *verify, status=1)["error"]

    # A witness that has lost its memory cosigns the shorter history again, at a later time.
    deedlog.run("stop")
    witness.forget()
    shutil.rmtree(deedlog.data)
    old.rename(deedlog.data)
    for stale in deedlog.data.glob("witnessed*"):
        stale.unlink()
    time.sleep(1)
    cosigned(deedlog, len(deedlog.entries()))
    bundle.unlink()
    deedlog.run("export", "--to", bundle)
    assert "rolled back" in deedlog.json("verify", *verify, status=1)["error"]
