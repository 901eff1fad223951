"""What must come back unmasked lies in no file, and nothing that is stored confirms a guess at it."""

import json
import shutil

import pytest
from canary import CANARY, UNCOMPRESSED, erase, holders
from harness import Deedlog, eventually, published_call
from mcp_peers import Stdio, behind, code, text
from undoing import RUN, Run, undo

TOKEN = "ghp_" + CANARY + "0123456789abcdefghijklmnop"


def large_result(client):
    """Gives the call's id."""
    result = client.declare("read", "fx:repeat", {"text": f"{TOKEN} ", "times": 2000})
    return result["structuredContent"]["call_id"]


def test_a_large_results_token_is_in_no_file_yet_its_caller_reads_it(deedlog):
    behind(deedlog, **UNCOMPRESSED)
    call_id = large_result(Stdio(deedlog))
    assert list((deedlog.data / "results").iterdir()) and holders(deedlog.data) == set()
    deedlog.run("signing-key", "rotate")
    deedlog.run("stop")
    assert TOKEN in text(Stdio(deedlog).call("read_result", call_id=call_id))
    assert TOKEN not in text(Stdio(deedlog, "--agent", "other").call("read_result", call_id=call_id))
    assert CANARY not in deedlog.run("log").stdout + deedlog.run("activity", "show", call_id).stdout


def test_a_copy_of_a_stored_result_is_useless_once_its_call_is_erased(deedlog):
    behind(deedlog)
    client = Stdio(deedlog)
    call_id = large_result(client)
    copy = shutil.copy(deedlog.data / "results" / call_id, deedlog.root)
    erase(deedlog, "--call", call_id)
    shutil.copy(copy, deedlog.data / "results")
    assert client.call("read_result", call_id=call_id)["isError"]


@pytest.mark.parametrize("before", [f"DB_PASSWORD={CANARY}-1\n", "password = args.password\n"])
def test_a_file_with_a_secret_is_restored(deedlog, files, before):
    config = json.loads(deedlog.config.read_text())
    deedlog.config.write_text(json.dumps(config | UNCOMPRESSED))
    (files / ".env").write_text(before)
    Run(deedlog).write(".env", "gone")
    assert CANARY not in deedlog.run("undo", "--run", RUN, "-o", "json").stdout
    assert undo(deedlog, "--apply") == ["undone"]
    assert (files / ".env").read_text() == before and holders(deedlog.data) == set()


def test_an_undo_that_cannot_take_a_change_back_exits_with_1(deedlog, files):
    erase(deedlog, "--call", Run(deedlog).write("plan.txt", "Never"))
    assert undo(deedlog, "--apply", status=1) == ["erased"]


def test_nothing_stored_is_the_same_on_another_ledger_that_made_the_same_calls(deedlog, tmp_path):
    """So whoever guesses a key or a password right, and makes the calls again, learns nothing."""

    def digests(ledger):
        behind(ledger, approval={"require_for": ["destructive"]})
        client = Stdio(ledger)
        secret = {"password": "hunter22"}
        client.declare("write", "fx:save", secret, idempotency_key="ana")
        assert code(client.declare("destructive", "fx:shred", secret)) == "approval_required"
        client.call("commit_memory", canonical_text="Tea at four", idempotency_key="ana")
        found = set()
        for entry in ledger.entries():
            if entry["kind"] == "rules.declared":
                continue
            content = entry.get("content") or {}
            found |= {entry["id"], entry["stream"], entry["facts"].get("held", {}).get("digest")}
            found |= {content.get("fingerprint"), content.get("call_digest")}
        return found - {None, ""}

    (tmp_path / "guess").mkdir()
    guesser = Deedlog(tmp_path / "guess")
    try:
        ours = digests(deedlog)
        theirs = digests(guesser)
    finally:
        guesser.close()
    assert len(ours) >= 8 and ours & theirs == set()


def test_the_late_outcome_of_an_erased_call_keeps_no_content(deedlog):
    deedlog.configure(**UNCOMPRESSED)
    [decided] = published_call("late", "running", {"arguments": {"name": CANARY}}, deadline=1)
    deedlog.append([decided])
    eventually(lambda: deedlog.rows()[0]["status"] == "unknown")
    erase(deedlog, "--call", "late")
    outcome = {"kind": "tool.completed", "stream": "call/late", "id": "late.end"}
    outcome |= {"facts": {"status": "success"}, "content": {"response": CANARY}}
    for _ in range(2):
        deedlog.append([outcome])
    assert deedlog.rows()[0]["status"] == "success" and holders(deedlog.data) == set()
    assert deedlog.json("verify")["ok"]
