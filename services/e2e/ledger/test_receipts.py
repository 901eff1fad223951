"""A receipt proves one entry to someone who has nothing else but the key."""

import base64
import shutil

import pytest
from bundles import Signer, b64
from harness import fetch, intent_call, notes


def receipt(deedlog, seq):
    path = deedlog.root / f"{seq}.tlog-proof"
    path.write_text(deedlog.run("receipt", seq).stdout)
    return path


def test_a_receipt_verifies_with_the_ledger_gone(deedlog):
    deedlog.append(notes(70))
    key = deedlog.run("verifier-key").stdout.strip()
    entries = deedlog.entries()
    receipts = {seq: receipt(deedlog, seq) for seq in (1, 65, 70)}
    assert deedlog.json("verify", "--receipt", receipts[1])["trusted_own_key"]
    deedlog.run("stop")
    shutil.rmtree(deedlog.data)
    for seq, path in receipts.items():
        report = deedlog.json("verify", "--receipt", path, "--verifier-key", key)
        assert (report["seq"], report["hash"]) == (seq, entries[seq - 1]["hash"])
    assert "--verifier-key" in deedlog.run("verify", "--receipt", receipts[1], status=2).stderr
    assert not deedlog.data.exists()


def test_an_altered_receipt_and_another_key_are_refused(deedlog):
    deedlog.append(notes(5))
    path = receipt(deedlog, 3)
    key = deedlog.run("verifier-key").stdout.strip()
    assert not deedlog.json("verify", "--receipt", path, "--verifier-key", Signer(1).key, status=1)["ok"]
    text = path.read_text()
    _, extra, _, sibling, *_ = text.splitlines()
    other_actor = base64.b64decode(extra.split()[1]).replace(b"owner", b"other")
    for old, new in [
        (extra, f"extra {b64(other_actor)}"),
        (sibling, b64(bytes(32))),
        ("\n5\n", "\n6\n"),
        (text, ""),
    ]:
        path.write_text(text.replace(old, new))
        assert not deedlog.json("verify", "--receipt", path, "--verifier-key", key, status=1)["ok"]


def test_an_entry_that_does_not_exist_has_no_receipt(deedlog):
    deedlog.append(notes(2))
    for seq in (0, 3):
        refused = deedlog.run("receipt", seq, status=1)
        assert not refused.stdout and f"entry {seq}" in refused.stderr


def test_a_receipt_holds_no_content_and_outlives_its_erasure(deedlog):
    deedlog.append([{"kind": "custom.note", "content": {"text": "canary"}}])
    before = receipt(deedlog, 1)
    assert b"canary" not in base64.b64decode(before.read_text().splitlines()[1].split()[1])
    deedlog.run("erase", "--seq", 1, "--reason", "asked", "--yes")
    hashes = [deedlog.json("verify", "--receipt", before)["hash"]]
    hashes.append(deedlog.json("verify", "--receipt", receipt(deedlog, 1))["hash"])
    assert hashes == [deedlog.entries()[0]["hash"]] * 2


@pytest.mark.anyio
async def test_a_tool_result_names_the_decision_that_a_receipt_proves(deedlog, work):
    async with deedlog.mcp() as client:
        result = await intent_call(client, "read", "fs:read_text_file", path=str(work / "plan.txt"))
    told = result.meta["deedlog"]
    proven = deedlog.json("verify", "--receipt", receipt(deedlog, told["seq"]))
    assert (proven["hash"], proven["kind"]) == (told["hash"], "intent.decided")
    assert (proven["facts"]["decision"], proven["facts"]["tool"]) == ("allowed", "read_text_file")


def test_a_receipt_shows_facts_only_to_those_who_may_read_them(deedlog):
    deedlog.append(notes(1))
    _, url = deedlog.serve()
    viewer = deedlog.key("viewer", "viewer")
    agent = deedlog.key("agent", "agent")
    assert [fetch(f"{url}/api/v1/receipts/1", key)[0] for key in (None, agent)] == [401, 403]
    assert fetch(f"{url}/api/v1/receipts/1", viewer) == (200, receipt(deedlog, 1).read_text())
