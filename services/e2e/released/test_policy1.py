"""A ledger that was decided under the first policy opens, replays under that policy, and goes on.

Never regenerate the files, nor change the server's tools or its config. Their keys were made for this test.
"""

import json
import shutil
from pathlib import Path

import pytest
from mcp_peers import Http, Stdio, code

FILES = Path(__file__).parent / "policy1"
TRUST = ["--verifier-key", (FILES / "first-verifier-key").read_text().strip()]
KEYS = json.loads((FILES / "keys.json").read_text())


@pytest.fixture
def old(deedlog):
    shutil.copytree(FILES / "data", deedlog.data)
    deedlog.env |= {"SERVER_CODE": str(FILES), "CALLS": str(deedlog.root / "calls")}
    deedlog.env["DEEDLOG_CONFIG"] = shutil.copy(FILES / "deedlog.json", deedlog.root)
    return deedlog


def test_every_decision_replays(old):
    for source in (["--bundle", FILES / "bundle.jsonl"], []):
        report = old.json("replay", *source, *TRUST)
        assert (report["ok"], report["decisions"], report["not_replayable"]) == (True, 8, 0)
    assert old.run("export", "--to", "-").stdout == (FILES / "bundle.jsonl").read_text()


def test_a_call_that_ran_then_is_held_now_and_both_replay(old):
    [before] = old.rows("--tool", "execute_sql")
    assert (before["class"], before["status"]) == ("write", "success")
    assert code(Stdio(old).declare("destructive", "db:execute_sql")) == "approval_required"
    report = old.json("replay", *TRUST)
    assert (report["ok"], report["decisions"], report["not_replayable"]) == (True, 9, 0)


def test_its_idempotency_keys_are_still_used(old):
    client = Stdio(old)
    repeat = client.declare("destructive", "db:save", {"a": 1}, idempotency_key="once")
    assert repeat["_meta"]["deedlog"]["repeated"] and not (old.root / "calls").exists()
    memories = len(old.rows("--type", "memory"))
    client.call("commit_memory", canonical_text="The standup is at 9", idempotency_key="remember")
    assert len(old.rows("--type", "memory")) == memories


def test_its_keys_still_own_their_calls(old):
    alpha = Http(old.serve()[1], KEYS["alpha"])
    rows = alpha.call("list_activity")["structuredContent"]["activities"]
    assert rows and {row["principal"] for row in rows} == {"alpha"}
