"""A backup holds the signing key only sealed, under a recovery key that lives elsewhere."""

import json
import shutil
from pathlib import Path

import pytest
from canary import holders
from harness import fetch, notes

OLD_BACKUP = Path(__file__).parent / "old_backup"


@pytest.fixture
def backup(deedlog):
    deedlog.append(notes(2))
    deedlog.run("backup", "--to", deedlog.root / "backup")
    deedlog.run("stop")
    return deedlog.root / "backup"


def move_to_another_machine(deedlog):
    """Gives the owner's copy of the recovery key."""
    kept = shutil.copy(deedlog.root / "state/deedlog/recovery.key", deedlog.root / "kept.key")
    shutil.rmtree(deedlog.root / "state")
    shutil.rmtree(deedlog.data)
    return kept


def test_no_file_of_a_backup_holds_a_key(deedlog, backup):
    recovery_key = deedlog.root / "state/deedlog/recovery.key"
    seed = (deedlog.data / "signing.key").read_text().strip().split("+", 4)[4]
    for secret in ("PRIVATE+KEY", seed, recovery_key.read_text().strip()):
        assert not holders(backup, secret)
    assert recovery_key.stat().st_mode & 0o777 == 0o600

    before = recovery_key.read_text()
    said = deedlog.run("backup", "--to", deedlog.root / "second").stderr
    assert str(recovery_key) in said and "Keep a copy" in said and recovery_key.read_text() == before


def test_on_another_machine_a_restore_needs_the_copy_of_the_recovery_key(deedlog, backup):
    signer = deedlog.json("verify")["verifier_key"]
    kept = move_to_another_machine(deedlog)
    other = deedlog.root / "other.key"
    other.write_text("deedlog-recovery-key-" + "0" * 64)
    for flags, says in [
        ([], "no recovery key at"),
        (["--recovery-key", other], "another recovery key"),
        (["--recovery-key", backup / "checkpoint"], "is not a recovery key"),
    ]:
        assert says in deedlog.run("restore", "--from", backup, *flags, status=1).stderr
        assert not deedlog.data.exists()

    kept.write_text(kept.read_text().replace("\n", "\r\n"), encoding="utf-16")
    deedlog.run("restore", "--from", backup, "--recovery-key", kept)
    assert deedlog.json("verify", "--verifier-key", signer)["ok"]


def test_without_it_the_history_is_read_and_a_new_ledger_cites_it(deedlog, backup):
    entries = deedlog.entries()
    old = deedlog.json("verify")
    deedlog.run("stop")
    move_to_another_machine(deedlog)
    assert deedlog.json("replay", "--data", backup, "--verifier-key", old["verifier_key"])["ok"]
    shown = deedlog.run("log", "--data", backup, "-o", "json").stdout
    assert [json.loads(line) for line in shown.splitlines()] == entries

    deedlog.run("restore", "--from", backup, "--new-ledger")
    [first] = deedlog.entries()
    assert first["kind"] == "ledger.continues"
    assert first["facts"] == {"checkpoint": old["checkpoint"], "verifier_key": old["verifier_key"]}
    assert deedlog.append(notes(1))["last_seq"] == 2 and deedlog.json("replay")["ok"]
    deedlog.run("verify", "--verifier-key", old["verifier_key"], status=1)


def test_a_new_ledger_takes_no_key_that_has_signed_before(deedlog, backup):
    key = shutil.move(deedlog.data / "signing.key", deedlog.root / "key")
    shutil.rmtree(deedlog.data)
    said = deedlog.run("restore", "--from", backup, "--new-ledger", "--signing-key", key, status=1).stderr
    assert "a signing key of its own" in said


def test_the_recovery_key_never_lies_in_the_data_directory_or_the_backup(deedlog, backup):
    to = deedlog.root / "second"
    for inside in (to / "key", deedlog.data / "key"):
        assert "outside" in deedlog.run("backup", "--to", to, "--recovery-key", inside, status=2).stderr
    # As in a container, whose user's home is the data directory.
    at_home = {"HOME": str(deedlog.data), "XDG_STATE_HOME": ""}
    made = deedlog.json("backup", "--to", to, env=at_home)
    assert made["recovery_key"] == f"{deedlog.data}-recovery/recovery.key"
    shutil.rmtree(deedlog.data)
    deedlog.run("restore", "--from", to)


def test_a_backup_that_could_not_be_restored_is_not_made(deedlog, backup):
    to = deedlog.root / "second"
    said = deedlog.run("backup", "--to", to, "--recovery-key", "/proc/key", status=3).stderr
    assert "--recovery-key" in said and not to.exists()


def test_a_backup_that_holds_its_key_in_plain_text_still_restores_and_can_be_sealed(deedlog):
    """The fixture was written by commit ea46bb5. Its key `bot` was made, revoked and made again."""
    old = shutil.copytree(OLD_BACKUP / "backup", deedlog.root / "old")
    sealed = deedlog.root / "sealed"
    deedlog.run("backup", "--data", old, "--to", sealed)
    assert holders(old, "PRIVATE+KEY") and not holders(sealed, "PRIVATE+KEY")
    assert deedlog.json("restore", "--from", sealed, "--data", deedlog.root / "trial")["entries"] == 5

    assert deedlog.json("restore", "--from", old)["entries"] == 5
    _, url = deedlog.serve()
    deedlog.run("confirm", "restore")
    assert deedlog.entries()[1]["content"] == {"text": "note 1"}
    _, me = fetch(f"{url}/api/v1/me", (OLD_BACKUP / "bot-key").read_text().strip())
    assert me["data"]["name"] == "bot"
    deedlog.run("keys", "revoke", "bot")
    assert deedlog.json("keys", "create", "bot", "--role", "viewer")["principal"] == "bot#3"
