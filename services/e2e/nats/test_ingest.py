"""Other people's gateways publish to NATS, and each event lands once."""

import json
import shutil
import subprocess
import sys
import time
from datetime import datetime

import jsonschema
import nats
import pytest
from canary import CANARY, holders
from harness import ROOT, Deedlog, eventually, notes
from nats_client import INGEST, ask, encoded, request, stored, talk, tell

DOCS = ROOT / "docs"
sys.path.append(str(DOCS / "examples"))
from publish_call import call_events  # noqa: E402

READY = {"kind": "custom.ready", "id": "ready"}


@pytest.fixture
def node(deedlog, broker):
    deedlog.configure(nats={"url": broker.url, "ingest": True})
    process, _ = deedlog.serve()
    ask(broker.url, READY, publisher="probe")
    return process


def published(deedlog, publisher="billing"):
    return [entry for entry in deedlog.entries() if entry["actor"] == f"nats:{publisher}"]


def waiting(broker):
    return broker.ask(lambda jetstream: jetstream.stream_info("DEEDLOG-INGEST_MAIN")).state.messages


def test_the_example_publisher_makes_a_whole_row_at_its_own_time(deedlog, broker, node):
    began = time.time()
    command = [sys.executable, DOCS / "examples/publish_call.py", broker.url, "billing"]
    said = subprocess.check_output(command, text=True)
    assert all(f"entry {e['seq']}, with the hash {e['hash']}" in said for e in published(deedlog))
    [listed] = deedlog.rows()
    row = deedlog.json("activity", "show", listed["id"])
    expected = {"server_name": "billing", "tool_name": "send_invoice", "status": "success", "class": "write"}
    expected |= {"agent": "invoicer", "principal": "nats:billing", "run_id": "run-7", "duration_ms": 180}
    assert expected.items() <= row.items()
    assert row["intent"] == {"operation_type": "write", "data_sensitivity": "internal", "reason": "It is due"}
    assert row["arguments"] == {"invoice": 1042} and row["response"]["content"][0]["text"] == "sent"
    assert began - 60 <= datetime.fromisoformat(row["timestamp"]).timestamp() <= time.time() - 60


def test_the_published_schemas_are_current_and_agree_with_the_ledger(deedlog, broker, node):
    for event, required in zip(call_events("c1", 1e9), ["decision", "status"], strict=True):
        schema = json.loads((DOCS / f"schemas/{event['kind']}.json").read_text())
        assert schema == deedlog.json("event-schema", event["kind"]), "generate docs/schemas again"
        wrong = [
            {**event, "facts": {}},
            {**event, "facts": {required: "perhaps"}},
            {**event, "facts": {**event["facts"], "has_secret": "no"}},
            {**event, "content": {"reason": 1, "error": 1}},
            {**event, "stream": "c1"},
            {**event, "id": "a b"},
            {**event, "fact": {}},
        ]
        validator = jsonschema.Draft202012Validator(schema)
        verdicts = [False] * len(wrong) + [True]
        assert [validator.is_valid(each) for each in [*wrong, event]] == verdicts
        assert ["hash" in reply for reply in ask(broker.url, *wrong, event)] == verdicts


def test_a_repeat_gets_its_first_position_and_ids_are_each_publishers_own(deedlog, broker, node):
    [note] = notes(1)
    first, again = ask(broker.url, note, note)
    assert again == {**first, "duplicate": True} and not first["duplicate"]
    assert ask(broker.url, note, publisher="other")[0]["seq"] > first["seq"]
    ack = broker.ask(lambda jetstream: jetstream.publish(f"{INGEST}.billing", encoded(note)))
    assert (ack.seq, ack.duplicate) == (first["seq"], True)
    assert [(e["seq"], e["hash"]) for e in published(deedlog)] == [(first["seq"], first["hash"])]


def test_a_bad_event_is_rejected_with_its_reason_and_blocks_nothing(deedlog, broker, node):
    decided, completed = call_events("theirs", 1e9)
    ask(broker.url, decided, publisher="other")
    bad = [
        (b"", "empty"),
        (b'{"id": "cut", "kind"', "not JSON"),
        (b"\xff\xfe", "empty"),
        (b"\xff\x00", "not JSON"),
        ([1], "JSON object"),
        ({"kind": "custom.note"}, "needs an id"),
        ({"id": "x", "kind": "key.created"}, "only the node"),
        ({"id": "x", "kind": "rules.declared"}, "rules.declared"),
        ({"id": "n0", "kind": "custom.note", "content": {"text": CANARY}}, "different event"),
        ({**decided, "facts": {"decision": "maybe"}}, "decision"),
        (call_events("orphan", 1e9)[1], "publish that first"),
        (completed, "another publisher's"),
    ]
    good = notes(len(bad) + 1)
    tell(
        broker.url,
        [good[0], *(each for (event, _), note in zip(bad, good[1:], strict=True) for each in (event, note))],
    )
    eventually(lambda: len(published(deedlog)) == len(good) and waiting(broker) == 0)
    assert [entry["id"] for entry in published(deedlog)] == [note["id"] for note in good]
    rejections = [json.loads(each) for each in stored(broker.url, "deedlog.main.rejected.billing")]
    for (_, reason), rejection in zip(bad, rejections, strict=True):
        assert reason in rejection["reason"]
    assert rejections[-1]["id"] == completed["id"] and CANARY not in str(rejections)
    with pytest.raises(nats.js.errors.BadRequestError, match="needs an id"):
        broker.ask(lambda jetstream: jetstream.publish(f"{INGEST}.billing", encoded({"kind": "custom.note"})))
    assert "publisher's name" in ask(broker.url, READY, publisher="é")[0]["error"]["description"]


def test_a_message_of_several_events_lands_whole_or_not_at_all(deedlog, broker, node):
    events = call_events("c1", 1e9)
    lines = b"\xef\xbb\xbf" + "\r\n".join(json.dumps(event, indent=2) for event in events).encode()
    refused, landed = ask(broker.url, lines + b'{"id": "x", "kind": "nope"}', lines)
    assert refused["error"]["description"].startswith("event 3: kind must be")
    assert (landed["id"], landed["duplicate"]) == (events[1]["id"], False)
    assert [row["status"] for row in deedlog.rows()] == ["success"]


def test_events_wait_for_a_node_and_land_once_in_order_though_it_is_killed(deedlog, broker, node):
    node.kill()
    node.wait()
    events = [event for number in range(300) for event in call_events(f"c{number}", time.time())]
    tell(broker.url, events)
    eventually(lambda: waiting(broker) >= len(events))
    for _ in range(2):
        before = waiting(broker)
        node, _ = deedlog.serve()
        eventually(lambda before=before: waiting(broker) < max(before, 1))
        node.kill()
        node.wait()
    broker.stop()
    broker.start()
    deedlog.serve()
    eventually(lambda: waiting(broker) == 0)
    assert [entry["id"] for entry in published(deedlog)] == [event["id"] for event in events]
    assert stored(broker.url, "deedlog.main.rejected.billing") == []


def test_ingest_goes_on_after_a_wiped_broker_and_leaves_no_content_there(deedlog, broker, node):
    broker.stop()
    shutil.rmtree(broker.store)
    broker.start()
    ask(broker.url, READY, publisher="probe")
    node.kill()
    node.wait()
    tell(broker.url, [{"id": "secret", "kind": "custom.note", "content": {"text": CANARY}}])
    eventually(lambda: holders(broker.store))
    deedlog.serve()
    eventually(lambda: published(deedlog) and not holders(broker.store))


def test_no_reply_goes_to_the_ledgers_own_subjects(deedlog, broker, node):
    async def misdirect(connection):
        heard = await connection.subscribe("deedlog.main.members")
        await connection.publish(f"{INGEST}.billing", encoded(notes(1)[0]), reply=heard.subject)
        await request(connection, READY)
        await request(connection, READY)
        return heard.pending_msgs

    assert talk(broker.url, misdirect) == 0
    assert [entry["id"] for entry in published(deedlog)] == ["n0", "ready"]


def test_it_is_off_unless_asked_for(deedlog, broker):
    deedlog.serve("--nats", broker.url)
    eventually(lambda: stored(broker.url, "deedlog.main.checkpoints"))
    with pytest.raises(nats.errors.NoRespondersError):
        talk(broker.url, lambda connection: connection.request(f"{INGEST}.billing", encoded(READY), 60))


def test_another_ledger_of_the_same_name_takes_nothing(deedlog, broker, node):
    eventually(lambda: stored(broker.url, "deedlog.main.events.>"))
    node.kill()
    node.wait()
    tell(broker.url, notes(1))
    other = Deedlog(deedlog.root / "other")
    log = deedlog.root / "other.log"
    try:
        other.configure(nats={"url": broker.url, "ingest": True})
        with log.open("w") as errors:
            other.spawn("serve", "--listen", "127.0.0.1:0", stderr=errors)
        eventually(lambda: "not taking events" in log.read_text())
        assert published(other) == []
    finally:
        other.close()
    deedlog.serve()
    eventually(lambda: published(deedlog))


def test_with_a_limit_of_size_a_flood_leaves_room_for_other_publishers(deedlog, broker):
    deedlog.configure(nats={"url": broker.url, "ingest": True, "ingest_max_kib": 512})
    deedlog.serve()
    [refused] = ask(broker.url, encoded(READY).ljust(512 * 1024 + 1))
    assert refused["error"]["description"] == "the message is over the limit of 524288 bytes"

    deedlog.run("stop")
    tell(broker.url, [b"x" * 512 * 1024] * 520, publisher="flood")
    tell(broker.url, [encoded(READY).ljust(512 * 1024)])
    deedlog.serve()
    eventually(lambda: published(deedlog))


def test_with_no_setting_a_flood_leaves_room_for_other_publishers(deedlog, broker, node):
    deedlog.run("stop")
    tell(broker.url, [b"x" * 512 * 1024] * 520 + [b"x"] * 1000, publisher="flood")
    tell(broker.url, [encoded(READY).ljust(1024 * 1024)])
    eventually(lambda: waiting(broker) == 1001)
    deedlog.serve()
    eventually(lambda: published(deedlog))


def test_a_stream_that_one_publisher_could_fill_is_drained_and_then_limited(deedlog, broker):
    name = "DEEDLOG-INGEST_MAIN"
    subjects = [f"{INGEST}.*", "deedlog.main.filler"]
    limits = {"max_bytes": 256 << 20, "max_msgs_per_subject": 100_000, "discard": "new", "no_ack": True}
    broker.ask(lambda jetstream: jetstream.add_stream(name=name, subjects=subjects, **limits))
    tell(broker.url, notes(1100))
    eventually(lambda: waiting(broker) == 1100)
    deedlog.configure(nats={"url": broker.url, "ingest": True})
    deedlog.serve()
    eventually(lambda: broker.info(name).config.max_msgs_per_subject == 1000)
    assert len(published(deedlog)) == 1100
