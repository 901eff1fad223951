"""The benchmark runs, and keeps away from the user's ledger. Its figures are not judged here."""

import subprocess

from harness import BINARY, notes


def bench(deedlog, *args, **env):
    command = [BINARY.with_name("deedlog-bench"), "--scale", "0.001", *args]
    return subprocess.run(command, env={**deedlog.env, **env}, capture_output=True, text=True)


def test_the_users_ledger_is_left_alone_whatever_is_set(deedlog):
    deedlog.append(notes(3))
    before = deedlog.entries()
    missing = str(deedlog.root / "missing")

    done = bench(deedlog, "appends", "calls", "--alone", DEEDLOG_CONFIG=missing, DEEDLOG_CA=missing)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("events a sync") == 3

    kept = bench(deedlog, "meaning", "--keep", deedlog.data)
    assert kept.returncode == 1
    assert "the benchmark did not fill it" in kept.stderr
    assert deedlog.entries() == before


def test_a_missing_peer_fails_the_run(deedlog):
    done = bench(deedlog, "appends", DEEDLOG_CACHE=str(deedlog.root))
    assert done.returncode == 1
    assert "umadb is missing" in done.stderr
