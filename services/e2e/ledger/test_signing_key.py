"""The signing key can live elsewhere, and can be changed without breaking what it signed."""

import shutil

from bundles import exported, verdict
from harness import notes


def test_history_old_checkpoints_and_old_receipts_hold_across_rotations(deedlog):
    deedlog.append(notes(2))
    keys = [deedlog.run("verifier-key").stdout.strip()]
    saved, old_receipt, new_receipt = (deedlog.root / name for name in ("saved", "old", "new"))
    saved.write_text(deedlog.run("checkpoint").stdout)
    old_receipt.write_text(deedlog.run("receipt", 1).stdout)
    for turn in (1, 2):
        keys.append(deedlog.run("signing-key", "rotate").stdout.strip())
        deedlog.run("stop")
        deedlog.append(notes(1, start=10 * turn))
    assert len(set(keys)) == 3 and deedlog.run("verifier-key").stdout.strip() == keys[2]

    for key in keys:
        assert verdict(deedlog, exported(deedlog), "--verifier-key", key, "--checkpoint", saved) == (
            "ok",
            8,
            0,
        )
    assert deedlog.json("verify", "--verifier-key", keys[0])["verifier_key"] == keys[2]
    new_receipt.write_text(deedlog.run("receipt", 1).stdout)
    assert deedlog.json("verify", "--receipt", old_receipt)["verifier_key"] == keys[0]
    assert deedlog.json("verify", "--receipt", new_receipt)["verifier_key"] == keys[2]


def test_a_retired_key_cannot_pass_its_history_off_as_the_new_keys(deedlog):
    deedlog.append(notes(2))
    deedlog.run("stop")
    stolen = shutil.copytree(deedlog.data, deedlog.root / "stolen")
    new_key = deedlog.run("signing-key", "rotate").stdout.strip()
    deedlog.run("stop")
    shutil.rmtree(deedlog.data)
    stolen.rename(deedlog.data)
    deedlog.append(notes(3, start=10))
    assert verdict(deedlog, exported(deedlog), "--verifier-key", new_key) == ("bad", None)


def test_a_key_kept_elsewhere_never_touches_the_data_directory(deedlog):
    vault = deedlog.root / "vault"
    vault.mkdir()
    deedlog.configure(signing_key=str(vault / "key"))
    deedlog.append(notes(1))
    first = (vault / "key").read_text()
    deedlog.run("signing-key", "rotate")
    deedlog.run("stop")
    [key_file] = vault.iterdir()
    assert key_file.read_text() != first and key_file.stat().st_mode & 0o777 == 0o600
    files = [file for file in deedlog.data.rglob("*") if file.is_file()]
    assert not [file for file in files if b"PRIVATE+KEY" in file.read_bytes()]

    key_file.unlink()
    assert deedlog.json("verify")["entries"] == 3
    assert "missing" in deedlog.run("checkpoint", status=3).stderr


def test_only_an_admin_rotates(deedlog):
    _, url = deedlog.serve()
    key = deedlog.key("auditor", "auditor")
    before = deedlog.run("verifier-key").stdout
    deedlog.run("signing-key", "rotate", "--url", url, env={"DEEDLOG_KEY": key}, status=1)
    assert deedlog.run("verifier-key").stdout == before
