"""Each command's counterpart over REST."""

import json
import subprocess

from harness import CACHE, ROOT, eventually, notes, published_call
from rest import Rest, events, serve

DOCUMENT = ROOT / "docs/openapi.json"


def test_entries_are_appended_once_and_read_as_the_log_prints_them(deedlog):
    _, api = serve(deedlog)
    exact = b'{"events":[{"kind":"custom.note","id":"big","content":{"n":123456789012345678901234567890}}]}'
    first = api.ask("POST", "/entries", content=exact)
    again = api.ask("POST", "/entries", content=b"\xef\xbb\xbf" + exact)
    assert (first["appended"], again["duplicates"], again["positions"]) == (1, 1, first["positions"])
    entries = api.get("/entries")["entries"]
    assert entries == deedlog.entries()
    assert entries[-1]["content"] == {"n": 123456789012345678901234567890}
    assert "event 2" in api.post("/entries", 400, events=[*notes(1), {"kind": "custom.x", "content": 1}])
    assert deedlog.entries() == entries


def test_every_error_comes_in_the_envelope_and_names_its_cause(deedlog):
    url, api = serve(deedlog)
    assert "stauts" in api.get("/activity", 400, stauts="error")
    assert "limit" in api.get("/activity", 400, limit="many")
    assert "seq" in api.get("/proofs/inclusion", 400)
    assert "abc" in api.get("/receipts/abc", 400)
    assert "JSON object" in api.ask("POST", "/keys", 400, content=b"[]")
    assert "EOF" in api.ask("POST", "/keys", 400, content=b'{"name":')
    assert "`server`" in api.post("/keys", 400, name="bot", role="agent", server=["fs"])
    assert "limit" in api.ask("POST", "/entries", 413, content=b" " * (40 * 2**20 + 1))
    assert "PUT" in api.ask("PUT", "/status", 405)
    assert "route" in api.get("/nothing", 404)
    assert "key" in Rest(url).get("/status", 401)
    assert [key["name"] for key in api.get("/keys")["keys"]] == ["the-admin"]


def test_a_call_is_made_held_from_erasure_and_then_erased(deedlog, work):
    _, api = serve(deedlog)
    read = {"name": "fs:read_text_file", "args": {"path": "plan.txt"}, "intent": {"operation_type": "read"}}
    assert api.post("/call", name="call_tool_read", arguments=read)["content"][0]["text"] == "Friday"
    target = {"call_id": api.get("/activity")["activities"][0]["id"]}
    hold = api.post("/holds", target=target, reason="a lawsuit")
    assert api.get("/holds")["holds"] == [hold]
    api.post("/erase", 409, target=target, reason="asked")
    api.post(f"/holds/{hold['id']}/release", reason="settled")
    assert api.post("/erase", target=target, reason="asked")["erased"] == 2
    assert api.get(f"/activity/{target['call_id']}")["erased"]


def test_keys_are_made_and_revoked_and_the_node_is_stopped(deedlog):
    url, api = serve(deedlog)
    viewer = Rest(url, api.post("/keys", name="team/ana", role="viewer")["key"])
    assert viewer.get("/me")["role"] == "viewer"
    assert api.ask("DELETE", "/keys/team%2Fana")["revoked_at"]
    viewer.get("/me", 401)
    assert api.post("/signing-key/rotate")["verifier_key"] == api.get("/checkpoint")["verifier_key"]
    api.post("/stop")
    eventually(lambda: deedlog.processes[0].poll() == 0)


def test_an_import_adds_all_of_a_file_or_nothing(deedlog):
    _, api = serve(deedlog)
    row = {"id": "a", "type": "tool_call", "status": "success", "timestamp": "2026-01-31T09:00:00Z"}
    line = json.dumps(row) + "\n"
    assert "line 2" in api.ask("POST", "/import", 400, content=line + "{")
    assert api.ask("POST", "/import", content=line) == {"imported": 1, "duplicates": 0}
    assert api.ask("POST", "/import", content=line) == {"imported": 0, "duplicates": 1}


def test_a_bundle_verifies_elsewhere_and_a_viewer_gets_it_only_without_content(deedlog, tmp_path):
    deedlog.append(notes(3000))
    _, api = serve(deedlog, "viewer")
    api.get("/bundle", 403)
    bundle = tmp_path / "bundle.jsonl"
    bundle.write_bytes(api.http.get("/bundle", params={"omit_content": True}).content)
    verdict = deedlog.json("verify", "--bundle", bundle)
    assert verdict["content_withheld"] and verdict["entries"] == api.get("/status")["size"]


def test_verify_reports_progress_and_refuses_another_key(deedlog, tmp_path):
    deedlog.append(notes(5000))
    _, api = serve(deedlog, "auditor")
    with api.http.stream("POST", "/verify/progress") as response:
        steps = [event["data"] for event in events(response)]
    size = api.get("/status")["size"]
    first, middle, last = (step["checked"] for step in steps)
    assert 0 < first < 200 and first + 4096 < middle < last == size
    assert steps[-1]["verdict"]["ok"] and steps[-1]["verdict"]["entries"] == size
    assert api.post("/verify", replay=True)["replay"]["changed"] == []

    other = deedlog.run("verifier-key", "--data", tmp_path / "other").stdout
    deedlog.run("stop", "--data", tmp_path / "other")
    wrong = api.post("/verify", verifier_key=other)
    assert not wrong["ok"] and wrong["error"]


def test_the_histogram_counts_each_matching_row_once_where_it_occurred(deedlog):
    hour_us = 3600 * 10**6
    calls = []
    for n in range(2500):
        # The first zones lie within one bucket each, and the last is scattered over them all.
        hour = n // 1024 if n < 2048 else n * 7 % 40
        facts = {"operation": "read", "class": ["read", "write", "destructive"][n % 3], "tool": f"t{n % 2}"}
        calls.append((hour, ["success", "error"][n % 5 == 0], facts))
    start_us = 490_000 * hour_us
    deedlog.append(
        event
        for n, (hour, status, facts) in enumerate(calls)
        for event in published_call(f"c{n}", status, occurred_at=start_us + hour * hour_us + n, **facts)
    )
    _, api = serve(deedlog)
    histogram = api.get("/activity/histogram", tool="t0")
    assert (histogram["bucket_seconds"], len(histogram["buckets"])) == (3600, 39)
    for hour, bucket in enumerate(histogram["buckets"]):
        here = [
            (status, facts["class"]) for at, status, facts in calls if (at, facts["tool"]) == (hour, "t0")
        ]
        counts = {count["name"]: count["count"] for count in bucket["by_status"] + bucket["by_intent"]}
        names = [name for pair in here for name in pair]
        assert (bucket["total"], counts) == (len(here), {name: names.count(name) for name in names})
    assert api.get("/activity/histogram", tool="none")["buckets"] == []


def test_the_published_document_is_the_one_served(deedlog):
    served = serve(deedlog)[1].http.get("/openapi.json").json()
    assert served == json.loads(DOCUMENT.read_text()), "run `make page`"


def test_schemathesis_finds_no_answer_that_breaks_the_document(deedlog, tmp_path):
    deedlog.append([*published_call("c1", server="db", tool="drop", run_id="r1"), *notes(2)])
    url = deedlog.serve()[1]
    key = deedlog.key("fuzz", "admin")
    command = [CACHE / "py/bin/schemathesis", "run", DOCUMENT, "--url", url, "--header", f"X-API-Key: {key}"]
    command += ["--seed", "1", "--max-examples", "5", "--phases", "examples,fuzzing", "--no-color"]
    command += ["--suppress-health-check", "all", "--request-timeout", "60", "--generation-database", "none"]
    # These would end the node, end this key, and never end.
    command += [f"--exclude-operation-id={name}" for name in ("stop_node", "revoke_key", "stream_changes")]
    # A schema cannot say which texts are times, cursors or ids, so well-formed input may be refused.
    command += ["--checks", "all", "--exclude-checks", "positive_data_acceptance"]
    env = {**deedlog.env, "no_proxy": "*"}
    run = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
