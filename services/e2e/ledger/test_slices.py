"""A period's evidence for one team, and the report on it."""

import base64
import hashlib
import html
import json
import re
import time
from datetime import UTC, datetime

import msgpack
import pytest
from bundles import exported, verdict
from canary import erase
from harness import Deedlog, notes
from mcp_peers import Http, behind
from rest import Rest
from ruling import NO_SHREDDING, outcome, publish, rule, save, shred


def now():
    time.sleep(0.002)
    return datetime.now(UTC).isoformat()


def record(line):
    return msgpack.unpackb(base64.b64decode(line["record"]))


def contents(lines):
    return "".join(base64.b64decode(line["content"]).decode() for line in lines if "content" in line)


def text_of(page):
    return re.sub(r"\s+", " ", html.unescape(re.sub(r"<[^>]+>", " ", page.read_text())))


@pytest.fixture(scope="module")
def quarter(tmp_path_factory):
    """Two teams before, in and after a period. A call that was held before it runs in it."""
    deedlog = Deedlog(tmp_path_factory.mktemp("quarter"))
    behind(deedlog, rules=[rule("ask first", 'tool == "shred"', "hold")])
    _, deedlog.url = deedlog.serve()
    deedlog.first_key = deedlog.run("verifier-key").stdout.strip()
    ours, theirs = (
        Http(deedlog.url, deedlog.key(f"{team}-bot", "agent", "--project", team)) for team in "ab"
    )
    publish(deedlog, rule("no zero", 'tool == "save" && args.value == 0', "deny"))
    deedlog.run("signing-key", "rotate")
    save(ours, value="a-before")
    deedlog.append(notes(300))
    (deedlog.root / "before").write_text(deedlog.run("checkpoint").stdout)
    deedlog.append(notes(30, start=300))
    assert outcome(shred(ours)) == "approval_required"
    Rest(deedlog.url, deedlog.key("finance", "reviewer")).post(
        f"/approvals/{deedlog.rows()[0]['id']}/approve"
    )
    save(theirs, value="b-before")

    start = now()
    assert outcome(shred(ours)) == "ran" and outcome(save(ours, value=0)) == "rule_denied"
    assert outcome(shred(theirs)) == "approval_required"
    deedlog.run("approvals", "approve", deedlog.rows()[0]["id"])
    assert outcome(shred(theirs)) == "ran"
    for team, client in [("a", ours), ("b", theirs)]:
        save(client, value=f"{team}-within")
        client.call("commit_memory", canonical_text=f"The {team}-memory is kept")
    save(ours, value="a-erased")
    deedlog.append([{"kind": "custom.note", "content": {"text": "nobodys-within"}}])
    deedlog.run("keys", "revoke", "finance")
    publish(deedlog, NO_SHREDDING)
    erase(deedlog, "--seq", [entry["seq"] for entry in deedlog.entries() if entry["id"] == "n0"][0])
    deedlog.period = ("--start-time", start, "--end-time", now())

    save(ours, value="a-after")
    erase(deedlog, "--matching", "a-erased")
    deedlog.run("signing-key", "rotate")
    deedlog.append(notes(77, start=400))
    (deedlog.root / "after").write_text(deedlog.run("checkpoint").stdout)
    deedlog.append(notes(200, start=500))
    yield deedlog
    deedlog.close()


def test_a_slice_has_every_entry_of_the_period_and_one_teams_content(quarter):
    lines = exported(quarter, *quarter.period, "--project", "a")
    assert lines[0]["deedlog_bundle"] == 2 and lines[0]["slice"]["filter"] == {"project": "a"}
    start, end = (datetime.fromisoformat(time) for time in quarter.period[1::2])
    within = {
        entry["seq"] for entry in quarter.entries() if start <= datetime.fromisoformat(entry["time"]) < end
    }
    present = {record(line)[1] for line in lines if "record" in line}
    assert within < present and len(present - within) < 20
    assert set(re.findall(r"\w+-(?:before|within|after|memory|erased)", contents(lines))) == {
        "a-within",
        "a-memory",
    }
    for saved in ["before", "after"]:
        flags = ("--verifier-key", quarter.first_key, "--checkpoint", quarter.root / saved)
        assert verdict(quarter, lines, *flags)[:2] == ("ok", len(present))
    replayed = quarter.json("replay", "--bundle", quarter.root / "judged.jsonl")
    assert replayed["decisions"] >= 10 and replayed["counts"] == {"changed": 0, "orphans": 0, "unknown": 0}
    assert 'project="a"' in quarter.run("verify", "--bundle", quarter.root / "judged.jsonl").stdout

    unfiltered = contents(exported(quarter, *quarter.period))
    assert (
        all(word in unfiltered for word in ["a-within", "b-within", "nobodys"])
        and "-before" not in unfiltered
    )
    assert "-within" not in contents(exported(quarter, *quarter.period, "--project", "a", "--no-content"))
    assert exported(quarter)[0]["deedlog_bundle"] == 1


def test_a_period_that_begins_or_ends_at_any_entry_verifies_and_replays(quarter):
    times = [entry["time"] for entry in quarter.entries() if entry["kind"] != "custom.note"]
    path = quarter.root / "any.jsonl"
    for start, end in [
        *zip(times[::3], times[4::3], strict=False),
        (times[9], times[9]),
        ("2001-01-01", "2002-01-01"),
        ("2099-01-01", "2100-01-01"),
    ]:
        quarter.run("export", "--to", path, "--start-time", start, "--end-time", end, "--approver", "finance")
        assert quarter.json("replay", "--bundle", path)["ok"]


def test_nothing_of_the_period_can_be_left_out_unnoticed(quarter):
    lines = exported(quarter, *quarter.period, "--project", "a")
    header = lines[0]
    [at] = [n for n, line in enumerate(lines) if '"arguments":{"value":"a-within"' in contents([line])]
    leaf = hashlib.sha256(b"\0" + bytes.fromhex(lines[at]["hash"])).digest()
    gap = {"gap": [[0, base64.b64encode(leaf).decode()]], "hash": lines[at]["hash"]}
    seq = record(lines[at])[1]
    assert verdict(quarter, [*lines[:at], gap, *lines[at + 1 :]]) == ("bad", seq)
    assert verdict(quarter, lines[:at] + lines[at + 1 :]) == ("bad", seq)
    for wider in [{"start_time": None}, {"end_time": None}, {"filter": {}}]:
        assert verdict(quarter, [header | {"slice": header["slice"] | wider}, *lines[1:]])[0] == "bad"
    assert verdict(quarter, [header | {"deedlog_bundle": 1}, *lines[1:]])[0] == "bad"
    assert verdict(quarter, lines[:-1])[0] == "bad"

    bare = {name: lines[at][name] for name in ("record", "hash")}
    assert verdict(quarter, [*lines[:at], bare, *lines[at + 1 :]])[0] == "ok"
    [finding] = quarter.json("replay", "--bundle", quarter.root / "judged.jsonl", status=1)["changed"]
    assert finding["seq"] == seq and "withheld" in finding["replayed"]


def test_a_checkpoint_far_from_the_period_needs_to_be_named(deedlog):
    deedlog.append(notes(3))
    end = now()
    deedlog.append([{"kind": "custom.tick"}] * 100_500)
    saved = deedlog.root / "saved"
    saved.write_text(deedlog.run("checkpoint").stdout)
    deedlog.append([{"kind": "custom.tick"}] * 3000)
    path = deedlog.root / "slice"
    deedlog.run("export", "--to", path, "--end-time", end)
    assert (
        "with --checkpoint" in deedlog.run("verify", "--bundle", path, "--checkpoint", saved, status=3).stderr
    )
    assert verdict(
        deedlog, exported(deedlog, "--end-time", end, "--checkpoint", saved), "--checkpoint", saved
    ) == ("ok", 4, 0)


def test_the_report_answers_what_auditors_ask(quarter):
    page = quarter.root / "report.html"
    quarter.run("export", "--to", quarter.root / "slice", *quarter.period)
    for source in [("--bundle", quarter.root / "slice"), quarter.period]:
        quarter.run("replay", *source, "--report", page)
        text = text_of(page)
        assert re.search(
            r"Destructive calls that ran: 2 .* a-bot fx:shred finance success"
            r" .* b-bot fx:shred owner success",
            text,
        )
        assert re.search(r"Calls that were refused: 1 .* a-bot fx:save rule_denied: no zero", text)
        assert "a-bot fx:save 0 2 0 0 0 1 0" in text
        assert (
            "version 2 of the policy, with the rules no shredding (deny)" in text and "version 1" not in text
        )
        assert re.search(r"Changes of keys: 1 .* Revoked finance", text)
        assert re.search(r"Erasures and holds: 1 .* Erased the content of entries, 1 in all", text)


def test_the_report_says_when_hooks_were_paused(machine):
    machine.run("hook", "pause", "1h")
    machine.run("hook", "resume")
    session = machine.session()
    session.make(session.shell("ls"))
    machine.run("replay", "--report", page := machine.root / "report.html")
    assert re.search(r"When nothing was being recorded: 1 .* Hooks were paused from", text_of(page))


def test_a_scoped_auditor_gets_receipts_and_a_report_of_its_own_calls_and_no_bundle(quarter):
    def run(key, *args, **options):
        return quarter.run(*args, "--url", quarter.url, env={"DEEDLOG_KEY": key}, **options)

    scoped = quarter.key("a-auditor", "auditor", "--project", "a")
    path = quarter.root / "scoped"
    assert "everyone's facts" in run(scoped, "export", "--to", path, "--project", "a", status=1).stderr
    assert not path.exists()
    assert "no completeness" in run(scoped, "replay", "--report", path, *quarter.period).stdout
    assert (
        "proves no completeness" in text_of(path)
        and "a-bot" in text_of(path)
        and "b-bot" not in text_of(path)
    )
    ours, theirs = (quarter.rows("--project", team, "--tool", "save")[0] for team in "ab")
    path.write_text(run(scoped, "receipt", ours["updated_seq"]).stdout)
    assert "no completeness" in quarter.run("verify", "--receipt", path).stdout
    for seq in [theirs["seq"], 1]:
        assert "scopes" in run(scoped, "receipt", seq, status=1).stderr

    run(quarter.key("all-auditor", "auditor"), "export", "--to", path, *quarter.period, "--project", "b")
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    assert (
        verdict(quarter, lines)[0] == "ok"
        and "b-within" in contents(lines)
        and "a-within" not in contents(lines)
    )


def test_an_empty_filter_is_refused_and_a_report_says_no_more_than_its_slice_holds(quarter):
    path, page = quarter.root / "team", quarter.root / "narrow.html"
    assert "--project is empty" in quarter.run("export", "--to", path, "--project", "", status=2).stderr
    told = quarter.run("export", "--to", path, *quarter.period, "--project", "A").stdout
    assert 'project="A". That is 0 of' in told
    quarter.run("export", "--to", path, *quarter.period, "--project", "a")
    wider = ("--start-time", "2020-01-01", "--intent-type", "destructive")
    quarter.run("replay", "--bundle", path, "--report", page, *wider)
    assert "2020" not in re.search("What follows.*?Who did what: 1 calls", text_of(page))[0]
