"""`erase --matching`, and its certificate."""

import base64
import json
import subprocess

import pytest
from canary import CANARY, UNCOMPRESSED, erase, holders
from harness import BINARY, notes, published_call
from mcp_peers import Stdio, behind
from memory_tools import agent
from receiver import Receiver
from rest import events, serve
from undoing import Run
from workspace import Agent, query

ADDRESS = f"{CANARY}@example.org"
MATCHING = ("--matching", ADDRESS)


def answered(call_id, response, **facts):
    decided, completed = published_call(call_id, content={"arguments": {"id": call_id}}, **facts)
    return [decided, completed | {"content": {"response": response}}]


def check(path, *flags):
    command = [BINARY.with_name("deedlog-verify"), "--certificate", path, "-o", "json", *flags]
    done = subprocess.run(command, env={}, capture_output=True, text=True)
    verdict = json.loads(done.stdout)
    assert done.returncode == (0 if verdict["ok"] else 1)
    return verdict


@pytest.mark.anyio
async def test_one_command_takes_a_person_out_of_every_file_and_leaves_the_others(deedlog):
    deedlog.configure(**UNCOMPRESSED)
    for n in range(0, 400, 100):
        calls = [
            answered(f"c{m}", json.dumps({"mail": f"\n{ADDRESS}" if m % 2 else "jo.xylo@example.org"}))
            for m in range(n, n + 100)
        ]
        deedlog.append([event for call in calls for event in call])
    deedlog.append([{"kind": "custom.note", "content": {"phone": 5550100}}, *notes(500)])
    async with agent(deedlog) as memory:
        await memory.stored(f"The contact is {ADDRESS}")
        await memory.stored("The office opens at nine")
    texts = (*MATCHING, "--matching", "5550100", "--matching", "xylo@example.org")
    before = deedlog.entries()
    preview = deedlog.json("erase", *texts)
    kinds = {kind["name"]: kind["count"] for kind in preview["by_kind"]}
    assert (kinds["tool.completed"], kinds["custom.note"]) == (200, 1) and deedlog.entries() == before
    assert "add --yes" in deedlog.run("erase", *texts, "--reason", "asked", status=2).stderr

    erased = erase(deedlog, *texts)
    assert erased["erased"] == preview["erased"] and erased["owed"] == erased["examples"] == []
    assert [(kept["entries"], "--substring" in kept["why"]) for kept in erased["kept"]] == [(200, True)]
    assert holders(deedlog.root) == set() == holders(deedlog.root, "5550100")
    assert deedlog.json("search", CANARY)["hits"] == []
    assert len(deedlog.json("search", "jo.xylo@")["hits"]) == 200
    assert deedlog.json("activity", "show", "c1")["arguments"] == {"id": "c1"}
    async with agent(deedlog) as memory:
        assert await memory.recall("contact office") == ["The office opens at nine"]
    assert deedlog.json("replay")["ok"] and erase(deedlog, *texts)["erased"] == 0
    assert erase(deedlog, "--matching", "xylo@example.org", "--substring")["erased"] == 200


def test_text_that_only_the_node_can_open_is_found_with_no_snippet(deedlog, files):
    secret = f"ghp_{CANARY}0123456789abcdefghijklmnop"
    (files / ".env").write_text(f"TOKEN={secret}\n")
    Run(deedlog).write(".env", "gone")
    deedlog.append(notes(400))
    behind(deedlog)
    client = Stdio(deedlog)
    stored = client.declare("read", "fx:repeat", {"text": f"{secret} ", "times": 2000})["structuredContent"][
        "call_id"
    ]
    assert deedlog.json("search", CANARY)["hits"] == []
    examples = deedlog.json("erase", "--matching", secret)["examples"]
    assert {("tool.snapshot", "sealed", None), ("tool.completed", "stored result", None)} <= {
        (hit["kind"], hit["place"], hit["snippet"]) for hit in examples
    }
    erase(deedlog, "--matching", secret)
    assert client.call("read_result", call_id=stored)["isError"]
    assert deedlog.json("erase", "--matching", secret)["erased"] == 0


def test_stored_files_go_whether_a_call_changed_them_or_only_a_snapshot_has_them(machine):
    (machine.project / "untouched.csv").write_text(f"{'x,' * 100_000}{ADDRESS}", encoding="utf-16")
    (machine.project / "changed.txt").write_text(ADDRESS)
    coder = Agent(machine)
    coder.shell("echo new > changed.txt")
    coder.shell("echo other > other.txt")
    preview = machine.json("erase", *MATCHING)
    assert (preview["files"], [hit["place"] for hit in preview["examples"]]) == (2, ["stored file"])
    erase(machine, *MATCHING)
    assert machine.json("erase", *MATCHING)["files"] == 0
    assert query(machine, "SELECT count(*) FROM objects") == [(1,)]
    machine.run("undo", "--apply", status=None)
    assert (
        not (machine.project / "other.txt").exists()
        and (machine.project / "changed.txt").read_text() == "new\n"
    )


def test_what_a_hold_keeps_and_facts_that_have_the_text_are_named(deedlog):
    deedlog.append(answered("held", CANARY) + answered("free", CANARY, run_id=f"for-{CANARY}"))
    deedlog.append([{"kind": f"custom.{CANARY}"}, {"kind": "custom.sale", "facts": {"to": CANARY.upper()}}])
    hold = deedlog.json("holds", "add", "--call", "held", "--reason", "dispute")["id"]
    path = deedlog.root / "certificate"
    erased = erase(deedlog, "--matching", CANARY, "--certificate", path)
    assert erased["seqs"] == [4]
    kept = {(kept["hold"], kept["fact"], *kept["seqs"]) for kept in erased["kept"]}
    assert kept == {(hold, None, 2), (None, "run_id", 3), (None, "facts", 5), (None, "facts", 6)}
    assert f"hold {hold} on call held" in path.read_text() and "run_id" in path.read_text()
    assert CANARY not in path.read_text() + json.dumps(deedlog.entries()[6:]) and check(path)["ok"]


def test_the_outcome_of_a_call_that_was_running_is_not_kept(deedlog):
    decided, completed = published_call("c", content={"arguments": {"to": ADDRESS}})
    deedlog.append([decided])
    erase(deedlog, *MATCHING)
    deedlog.append([completed | {"content": {"response": f"sent to {ADDRESS}"}}])
    assert CANARY not in deedlog.run("log").stdout and deedlog.rows()[0]["status"] == "success"


def test_a_reason_with_the_text_a_blank_text_and_a_bad_path_erase_nothing(deedlog):
    deedlog.append(answered("c", ADDRESS))
    for flags, status, says in [
        (("--reason", f"asked by {ADDRESS.upper()}"), 2, "the reason is recorded"),
        (("--reason", "asked", "--matching", " "), 2, "must not be blank"),
        (("--reason", "asked", "--call", "c"), 2, "cannot be used with"),
        ((), 2, "--reason"),
        (("--reason", "asked", "--certificate", deedlog.root / "no/such"), 3, "no/such"),
    ]:
        assert says in deedlog.run("erase", *MATCHING, "--yes", *flags, status=status).stderr
    assert len(deedlog.entries()) == 2


def test_a_certificate_says_what_happened_and_no_change_to_it_passes(deedlog):
    receiver = Receiver(deedlog.root)
    deedlog.configure(webhooks=[receiver.entry(name="siem")])
    deedlog.append(answered("c1", ADDRESS, server="crm") + answered("c2", ADDRESS, server="crm"))
    first_key = deedlog.run("verifier-key").stdout.strip()
    deedlog.run("signing-key", "rotate")
    path = deedlog.root / "certificate"
    deedlog.run(
        "erase", *MATCHING, "--reason", "request 31\nErased by: nobody", "--yes", "--certificate", path
    )
    receiver.close()
    text = path.read_text()
    for words in [
        "Erased by: owner",
        "request 31\\n",
        "content of 2 entries",
        "Backups",
        "receivers: siem",
        "transcripts",
        "crm",
    ]:
        assert words in text
    assert check(path)["trusted_own_key"] and check(path, "--verifier-key", first_key)["erased"] == 2
    assert deedlog.run("verify", "--certificate", path).stdout.startswith(
        "ok: 2 entries were erased by owner"
    )
    stranger = "example.org/ledger+c186e258+AYqI4910CfGV/VLbLTy6XXLKZwm/HZQSG/N0iAG0D29c"
    assert "not by the given key" in check(path, "--verifier-key", stranger)["error"]

    path.write_text(text.replace("\n", " \r\n"), encoding="utf-16")
    assert check(path)["ok"]
    for changed in [
        text.replace("2 entries", "3 entries"),
        f"All is gone.\n{text}",
        f"{text}All is gone.\n",
        text[:-200],
    ]:
        path.write_text(changed)
        assert not check(path)["ok"]
    statement, proof = text.removesuffix("-----END DEEDLOG PROOF-----\n").split(
        "-----BEGIN DEEDLOG PROOF-----"
    )
    proof = json.loads(base64.b64decode(proof))
    for shown, forged in [
        (statement.replace("crm", "erp"), proof | {"content": proof["content"].replace("crm", "erp")}),
        (statement, proof | {"cited": proof["cited"][:1]}),
        (statement, proof | {"cited": proof["cited"][1:]}),
    ]:
        encoded = base64.b64encode(json.dumps(forged).encode()).decode()
        path.write_text(f"{shown}-----BEGIN DEEDLOG PROOF-----\n{encoded}\n-----END DEEDLOG PROOF-----\n")
        assert not check(path)["ok"]


def test_a_program_gets_progress_and_then_the_result_with_its_certificate(deedlog):
    deedlog.append(answered("c", ADDRESS) + notes(1))
    _, rest = serve(deedlog)
    body = {"matching": [ADDRESS], "reason": "asked", "certificate": True}
    with rest.http.stream("POST", "/erase/progress", json=body) as response:
        *steps, last = [event["data"] for event in events(response)]
    assert all(step["result"] is None for step in steps) and last["result"]["seqs"] == [2]
    by_seq = rest.post("/erase", target={"seq": 3}, reason="asked", certificate=True)
    for certificate in [last["result"]["certificate"], by_seq["certificate"]]:
        (deedlog.root / "certificate").write_text(certificate)
        assert check(deedlog.root / "certificate")["erased"] == 1


def test_what_is_left_within_longer_words_or_as_a_holds_reason_is_counted(deedlog):
    deedlog.append(answered("c1", f"exports/{ADDRESS}.json") + answered("c2", f"\x1b[32m{ADDRESS}"))
    deedlog.run("holds", "add", "--seq", 1, "--reason", f"dispute with {ADDRESS}")
    done = erase(deedlog, "--matching", ADDRESS)
    assert done["seqs"] == [4] and [kept["seqs"] for kept in done["kept"]] == [[5], [2]]
    assert erase(deedlog, "--matching", ADDRESS, "--substring")["seqs"] == [2]
