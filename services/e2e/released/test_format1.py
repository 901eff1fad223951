"""Files that format 1 wrote must open for ever. Never regenerate them: add another folder beside them.

They hold calls, a key, memories, an erasure and a change of signer, in table files and in the log.
The signing key among them was made for this test alone.
"""

import shutil
from pathlib import Path

import pytest
from harness import notes

FILES = Path(__file__).parent / "format1"
TRUST = ["--verifier-key", (FILES / "first-verifier-key").read_text().strip()]
TRUST += ["--checkpoint", FILES / "early-checkpoint"]


@pytest.fixture
def old(deedlog):
    shutil.copytree(FILES / "data", deedlog.data)
    return deedlog


def test_the_bundle_verifies(deedlog):
    report = deedlog.json("verify", "--bundle", FILES / "bundle.jsonl", *TRUST)
    assert (report["entries"], report["erased"]) == (85, 1)


def test_the_directory_exports_the_same_bundle(old):
    assert old.run("export", "--to", "-").stdout == (FILES / "bundle.jsonl").read_text()


def test_its_entries_fold_into_the_same_views(old):
    assert [(row["tool_name"], row["status"]) for row in old.rows()] == [
        ("forget_memory", "success"),
        ("correct_memory", "success"),
        ("commit_memory", "success"),
        ("commit_memory", "success"),
        ("write_file", "blocked"),
        ("read_text_file", "success"),
    ]
    memories = old.json("memory", "list")["memories"]
    assert [(m["canonical_text"], m["revision"]) for m in memories] == [("The user prefers jasmine tea", 2)]
    assert [(k["name"], bool(k["revoked_at"])) for k in old.json("keys", "list")["keys"]] == [
        ("assistant", True)
    ]


def test_it_knows_its_ids_and_can_be_extended(old):
    assert old.append(notes(71)) == {"appended": 1, "duplicates": 70, "last_seq": 86}
    old.run("stop")
    assert old.json("verify", *TRUST)["signed"] == 86
