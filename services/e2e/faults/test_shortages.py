"""A lack of files or of permission is never reported as damage."""

import re
import subprocess

import pytest
from harness import BINARY, notes

ALARM = re.compile(r"damaged|corrupt|restore a|FAILED|rolled back|does not verify|differs|panicked", re.I)


@pytest.fixture
def commands(deedlog):
    """Those that read a ledger, which has several table files."""
    for start in range(3):
        deedlog.append(notes(1, start))
        deedlog.run("stop")
    backup = deedlog.root / "backup"
    out = deedlog.root / "out"
    deedlog.run("backup", "--to", backup)
    return [
        ["verify"],
        ["replay"],
        ["export", "--to", out],
        ["backup", "--to", out],
        ["restore", "--from", backup, "--data", out],
    ]


def status_under(deedlog, wrapper, command):
    subprocess.run(["rm", "-rf", deedlog.root / "out"], check=True)
    done = subprocess.run([*wrapper, BINARY, *command], env=deedlog.env, capture_output=True, text=True)
    said = done.stdout + done.stderr
    assert done.returncode in (0, 3) and not ALARM.search(said), (wrapper, command, said)
    return done.returncode


def test_too_few_files(deedlog, commands):
    for command in commands:
        limits = [["prlimit", f"--nofile={limit}"] for limit in (5, 8, 12, 16, 20, 24, 28, 32, 40, 256)]
        statuses = [status_under(deedlog, limit, command) for limit in limits]
        assert (statuses[0], statuses[-1]) == (3, 0), command
        assert status_under(deedlog, ["prlimit", "--nofile=16:256"], command) == 0


def test_a_node_that_starts_with_too_few_files(deedlog, commands):
    for limit in (16, 20, 24, 32, 40):
        assert status_under(deedlog, ["prlimit", f"--nofile={limit}"], ["serve", "--listen", "127.0.0.1:0"])
    assert len(deedlog.entries()) == 3 and deedlog.json("replay")["ok"]


@pytest.mark.parametrize(
    "pattern", ["ledger", "ledger/CURRENT", "ledger/MANIFEST-*", "ledger/*.sst", "checkpoint"]
)
def test_a_file_that_may_not_be_read(deedlog, commands, pattern):
    for folder in (deedlog.data, deedlog.root / "backup"):
        min(folder.glob(pattern)).chmod(0)
    # In a namespace of its own even root is held to a file's mode.
    for command in [*commands, ["serve", "--listen", "127.0.0.1:0"]]:
        assert status_under(deedlog, ["unshare", "--user"], command) == 3, command
    for folder in (deedlog.data, deedlog.root / "backup"):
        min(folder.glob(pattern)).chmod(0o700)


def test_a_bundle_that_cannot_be_read_is_not_judged(deedlog):
    deedlog.run("verify", "--bundle", deedlog.root, status=3)
