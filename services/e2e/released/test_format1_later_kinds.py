"""Keys, pins, approvals, undo, holds and erasures that format 1 wrote go on meaning what they meant.

Never regenerate the files, nor change the server's tools or its config. Their keys were made for this test.
"""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from bundles import verdict
from harness import BINARY, fetch
from undoing import verdicts

FILES = Path(__file__).parent / "format1_later_kinds"
BUNDLE = FILES / "bundle.jsonl"
TRUST = ["--verifier-key", (FILES / "first-verifier-key").read_text().strip()]
TRUST += ["--checkpoint", FILES / "early-checkpoint"]
ENTRIES = 47
ERASED = 4
ROWS = [
    ("get", "success", None),
    ("get", "blocked", "tool_changed"),
    ("drop", "success", "owner"),
    ("drop", "blocked", "approval_denied"),
    *[("put", "success", None)] * 6,
]


@pytest.fixture
def old(deedlog):
    """The ledger, with its config and its server as they were left."""
    shutil.copytree(FILES / "data", deedlog.data)
    shelf = deedlog.root / "shelf.json"
    shelf.write_text(json.dumps({"plan": "Never"}))
    deedlog.env |= {"SHELF": str(shelf), "SHELF_CODE": str(FILES)}
    deedlog.env["DEEDLOG_CONFIG"] = shutil.copy(FILES / "deedlog.json", deedlog.root)
    return deedlog


def test_every_verifier_passes_the_bundle_and_its_decisions_replay(deedlog):
    assert verdict(deedlog, BUNDLE.read_text().splitlines(), *TRUST) == ("ok", ENTRIES, ERASED)
    said = subprocess.check_output(
        [BINARY.with_name("deedlog-verify"), "--bundle", BUNDLE, *TRUST], text=True
    )
    assert said.startswith(f"ok: {ENTRIES} entries, {ERASED} erased")
    report = deedlog.json("replay", "--bundle", BUNDLE, *TRUST)
    assert (report["ok"], report["not_replayable"]) == (True, 0)


def test_the_directory_exports_the_same_bundle(old):
    assert old.run("export", "--to", "-").stdout == BUNDLE.read_text()


def test_its_calls_fold_into_the_same_rows(old):
    rows = old.rows()[::-1]
    assert [(row["tool_name"], row["status"], row["code"] or row["approved_by"]) for row in rows] == ROWS


def test_its_key_signs_in_and_its_revoked_key_does_not(old):
    keys = json.loads((FILES / "keys.json").read_text())
    url = old.serve()[1]
    statuses = {name: fetch(f"{url}/api/v1/activity", key)[0] for name, key in keys.items()}
    assert statuses == {"viewer": 200, "lapsed": 401}


def test_its_pins_still_fit_the_same_tools(old):
    tools = old.json("tools", "list")["tools"]
    assert {tool["tool_name"]: (tool["state"], tool["approved_by"]) for tool in tools} == {
        "drop": ("pinned", None),
        "get": ("pinned", "owner"),
        "put": ("pinned", "owner"),
    }
    assert not [entry for entry in old.entries()[ENTRIES:] if entry["kind"].startswith("catalog.")]


def test_its_runs_are_undone_from_the_snapshots_that_it_took(old):
    def plan(run, *flags):
        return verdicts(old.json("undo", "--run", run, *flags))

    assert plan("partly-undone", "--record-only") == ["changed_since", "undone"]
    assert plan("erased", "--record-only") == ["erased"]
    assert plan("to-undo", "--apply") == ["undone"]
    assert json.loads((old.root / "shelf.json").read_text()) == {"plan": "Friday"}
    assert old.json("replay", *TRUST)["ok"]


def test_its_hold_stops_an_erasure_and_its_released_hold_does_not(old):
    erase = ["erase", "--reason", "asked", "--yes", "--run"]
    assert "on run to-undo" in old.run(*erase, "to-undo", status=1).stderr
    erased = old.json(*erase, "approvals")["erased"]
    assert erased and old.json("verify", *TRUST)["erased"] == ERASED + erased
