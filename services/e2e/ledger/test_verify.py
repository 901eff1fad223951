"""`verify` and `export`, on directories and bundles."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import notes


@pytest.fixture
def bundle(deedlog):
    """A bundle of five entries, from a node that still runs."""
    deedlog.append(notes(5))
    deedlog.run("export", "--to", deedlog.root / "bundle.jsonl")
    return deedlog.root / "bundle.jsonl"


def files(folder):
    return {
        file: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.rglob("*") if file.is_file()
    }


def test_a_directory_verifies_while_a_node_appends_and_flushes(deedlog):
    deedlog.append(notes(1))
    # Together over the 16 MiB at which the database moves its log to table files.
    large = [{"kind": "custom.note", "content": {"text": "x" * 200_000}}] * 10
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(lambda: [deedlog.append(large) for _ in range(20)])
        counts = []
        while not writing.done():
            counts.append(deedlog.json("verify")["entries"])
        writing.result()
    assert counts == sorted(counts) and all(count % 10 == 1 for count in counts)
    assert deedlog.json("verify")["entries"] == 201


def test_verify_and_export_change_no_file(deedlog, bundle):
    deedlog.run("stop")
    before = files(deedlog.data)
    assert deedlog.json("verify")["entries"] == 5
    assert deedlog.run("export", "--to", "-").stdout == bundle.read_text()
    assert files(deedlog.data) == before


def test_a_bundle_verifies_against_the_key_that_signed_it_and_no_other(deedlog, bundle):
    key = deedlog.run("verifier-key").stdout.strip()
    assert "own key" in deedlog.run("verify", "--bundle", bundle).stdout
    assert "own key" not in deedlog.run("verify", "--bundle", bundle, "--verifier-key", key).stdout
    deedlog.run("stop")
    shutil.rmtree(deedlog.data)
    other = deedlog.run("verifier-key").stdout.strip()
    assert not deedlog.json("verify", "--bundle", bundle, "--verifier-key", other, status=1)["ok"]


def test_removed_entries_are_named(deedlog, bundle):
    header, *lines = bundle.read_text().splitlines(keepends=True)
    torn = [*lines[:4], lines[4][:40]]
    for first_bad, kept in [(1, lines[1:]), (3, lines[:2] + lines[3:]), (5, lines[:4]), (1, []), (5, torn)]:
        bundle.write_text(header + "".join(kept))
        assert deedlog.json("verify", "--bundle", bundle, status=1)["first_bad_seq"] == first_bad


def test_a_bundle_without_content_verifies_and_says_so(deedlog, bundle):
    deedlog.run("export", "--to", bundle, "--no-content")
    assert '"content"' not in bundle.read_text()
    assert "withheld" in deedlog.run("verify", "--bundle", bundle).stdout


def test_a_rolled_back_directory_is_noticed(deedlog, bundle):
    deedlog.run("stop")
    old = shutil.copytree(deedlog.data, deedlog.root / "old")
    deedlog.append(notes(3, start=5))
    saved = deedlog.root / "saved"
    saved.write_text(deedlog.run("checkpoint").stdout)
    deedlog.run("stop")
    assert deedlog.json("verify", "--checkpoint", saved)["ok"]

    shutil.rmtree(deedlog.data / "ledger")
    shutil.copytree(old / "ledger", deedlog.data / "ledger")
    assert deedlog.json("verify", status=1)["first_bad_seq"] == 6
    assert "rolled back" in deedlog.run("log", status=3).stderr
    deedlog.run("export", "--to", bundle, status=1)
    assert deedlog.json("verify", "--bundle", bundle)["entries"] == 5

    # With its own checkpoint rolled back too, only one that was kept elsewhere tells.
    shutil.copy(old / "checkpoint", deedlog.data)
    assert deedlog.json("verify", "--checkpoint", saved, status=1)["first_bad_seq"] == 6
    deedlog.append(notes(3, start=100))
    assert "fork" in deedlog.json("verify", "--checkpoint", saved, status=1)["error"]


def test_a_damaged_table_file_reads_as_damaged_and_never_as_not_found(deedlog):
    deedlog.configure(storage={"compression": False})
    for n in range(3):
        decided = {"kind": "intent.decided", "stream": f"call/c{n}", "facts": {"decision": "denied"}}
        deedlog.append([{**decided, "content": {"reason": f"canary{n}" + "x" * 40_000}}])
    # A start moves the log to table files.
    for command in ("stop", "checkpoint", "stop"):
        deedlog.run(command)
    [table] = [file for file in deedlog.data.glob("ledger/*.sst") if b"canary1" in file.read_bytes()]
    table.write_bytes(table.read_bytes().replace(b"canary1", b"canary9"))

    assert deedlog.json("verify", status=1)["first_bad_seq"] == 2
    assert "entry 2 is damaged" in deedlog.run("activity", "show", "c1", status=1).stderr
    assert "entry 2 is damaged" in deedlog.run("log", status=1).stderr
    assert deedlog.json("activity", "show", "c2")["status"] == "blocked"
