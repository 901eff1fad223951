"""`deedlog-verify` is small, and says what `deedlog verify` says."""

import json
import subprocess
from pathlib import Path

import pytest
from bundles import Signer, b64, exported
from harness import BINARY, notes


@pytest.fixture
def key(deedlog):
    """The flag that names the key of a ledger of five notes."""
    deedlog.append(notes(5))
    return ["--verifier-key", deedlog.run("verifier-key").stdout.strip()]


def alone(*args):
    command = [BINARY.with_name("deedlog-verify"), *args]
    return subprocess.run(command, env={}, capture_output=True, text=True)


def both(deedlog, *args, status):
    """The report, which both programs must give word for word, in both formats."""
    for output in ("table", "json"):
        ours = alone(*args, "-o", output)
        whole = deedlog.run("verify", *args, "-o", output, status=status)
        assert (ours.returncode, ours.stdout, ours.stderr) == (status, whole.stdout, whole.stderr)
    return json.loads(ours.stdout or "null")


def saved(deedlog, name, text, encoding="utf-8"):
    (deedlog.root / name).write_text(text, encoding)
    return deedlog.root / name


def bundle(deedlog, lines, **options):
    return ["--bundle", saved(deedlog, "b", "".join(f"{json.dumps(line)}\r\n" for line in lines), **options)]


def test_it_is_built_without_a_database_a_runtime_or_a_network():
    command = "cargo tree --locked --package deedlog-verify --edges normal,build --prefix none".split()
    tree = subprocess.check_output(command, cwd=Path(__file__).parent, text=True)
    crates = {line.split()[0] for line in tree.splitlines()}
    assert {name for name in crates if "deedlog" in name} == {
        f"deedlog-{name}" for name in ("verify", "chain", "events", "platform", "seal")
    }
    assert not crates & {"librocksdb-sys", "bindgen", "tokio", "mio", "hyper", "rustls", "prost", "tantivy"}
    assert len(crates) <= 140, "each crate lengthens an auditor's install"


def test_a_whole_bundle_passes_however_it_was_saved(deedlog, key):
    checkpoint = ["--checkpoint", saved(deedlog, "checkpoint", deedlog.run("checkpoint").stdout)]
    deedlog.run("erase", "--seq", 2, "--reason", "asked", "--yes")
    for flags, encoding in [((), "utf-8"), ((), "utf-16"), (("--no-content",), "utf-8-sig")]:
        whole = bundle(deedlog, exported(deedlog, *flags), encoding=encoding)
        report = both(deedlog, *whole, *key, *checkpoint, status=0)
        assert (report["entries"], report["erased"], report["content_withheld"]) == (6, 1, bool(flags))


def test_a_bundle_that_is_altered_cut_rolled_back_or_anothers_fails(deedlog, key):
    whole = exported(deedlog)
    deedlog.append(notes(1, start=5))
    later = saved(deedlog, "checkpoint", deedlog.run("checkpoint").stdout)
    for lines, trust, seq in [
        ([*whole[:3], whole[3] | {"content": b64(b"{}")}, *whole[4:]], key, 3),
        (whole[:2] + whole[3:], key, 2),
        (whole[:-1], key, 5),
        (whole, ["--checkpoint", later], 6),
        (whole, ["--verifier-key", Signer(1).key], None),
    ]:
        assert both(deedlog, *bundle(deedlog, lines), *trust, status=1)["first_bad_seq"] == seq


def test_a_receipt_is_checked_under_the_key_that_is_given(deedlog, key):
    receipt = ["--receipt", saved(deedlog, "receipt", deedlog.run("receipt", 3).stdout)]
    assert both(deedlog, *receipt, *key, status=0)["seq"] == 3
    assert not both(deedlog, *receipt, "--verifier-key", Signer(1).key, status=1)["ok"]
    keyless = alone(*receipt)
    assert keyless.returncode == 2 and "pass --verifier-key" in keyless.stderr


def test_what_cannot_be_judged_is_an_error_and_no_verdict(deedlog):
    assert both(deedlog, "--bundle", deedlog.root / "missing", status=3) is None
    nothing = alone("-o", "json")
    assert (nothing.returncode, nothing.stdout) == (2, "") and "--bundle or --receipt" in nothing.stderr
