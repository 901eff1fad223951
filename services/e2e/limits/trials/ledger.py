"""Events, requests, and the audit."""

import json
from contextlib import ExitStack

from harness import notes, published_call
from rest import Rest

from . import MIB, Refused, elsewhere, keeps, refuses

NOTE = b'{"events":[{"kind":"custom.note"}]}'


def field(number, value):
    """A protobuf field of bytes, with a length that always takes four bytes."""
    length = bytes(len(value) >> shift & 0x7F | 0x80 * (shift < 21) for shift in (0, 7, 14, 21))
    return bytes([number << 3 | 2]) + length + value


def padding(size):
    """A message of this size, in a field that is no message's own."""
    return field(15, bytes(size - 5))


def content(size):
    return {"a": " " * (size - len('{"a":""}'))}


def open_calls(name, count, **facts):
    return [published_call(f"{name}-{n}", "running", **facts)[0] for n in range(count)]


@refuses("an event's id", "128 bytes", far=MIB)
def _(node, size):
    node.note(id="x" * size)


@refuses("a stream's name", "160 bytes", far=MIB)
def _(node, size):
    node.note(stream="x" * size)


@refuses("a kind", "128 bytes", far=MIB)
def _(node, size):
    node.note(kind="custom.".ljust(size, "x"))


@refuses("facts", "limit of 16384", far=MIB)
def _(node, size):
    node.note(facts={"a": "x" * (size - 6)})


@refuses("the depth of facts", "limit of 32", far=100_000)
def _(node, depth):
    facts = '{"a":' + "[" * (depth - 1) + "]" * (depth - 1) + "}"
    node.ask("POST", "/entries", content=f'{{"events":[{{"kind":"custom.note","facts":{facts}}}]}}')


@refuses("content", "limit of 20971520")
def _(node, size):
    node.note(content=content(size))


@refuses("a published call's server, tool or agent", "256 bytes")
def _(node, size):
    node.post("/entries", events=published_call(f"named-{size}", tool="x" * size))


@refuses("events in a batch", "at most 10000 events", far=2_000_000)
def _(node, count):
    node.ask("POST", "/entries", content='{"events":[' + ",".join(['{"kind":"custom.n"}'] * count) + "]}")


@refuses("bytes in a batch", "33554432 bytes", slack=4)
def _(node, size):
    node.post("/entries", events=[{"kind": "custom.note", "content": content(size // 2 - 256)}] * 2)


@refuses("a REST body", "limit of 41943040 bytes")
def _(node, size):
    node.ask("POST", "/entries", content=NOTE.ljust(size))


@refuses("a REST body without a key", "limit of 65536 bytes")
def _(node, size):
    reply = Rest(node.url).http.post("/sign-in", content=b'{"code":"x"}'.ljust(size))
    if reply.status_code != 401:
        raise Refused(reply.text)


@refuses("a message to `Ledger`, `Activity`, `Gateway` or `Tools`", "limit is: 41943040")
def _(node, size):
    node.send("Activity/Summarize", padding(size))


@refuses("a message to `Appends`", "limit is: 65536")
def _(node, size):
    node.send("Appends/Each", padding(size))


@refuses("a message to another gRPC service", "limit is: 4194304")
def _(node, size):
    node.send("Admin/ListKeys", padding(size))


@refuses("a gRPC message's own fields and items of lists", "at most 200000", far=20_000_000)
def _(node, count):
    # Empty events are the densest that a message can be. Few enough of them get as far as the store.
    with_events = field(1, b"")[:1] + b"\0"
    try:
        node.send("Ledger/Append", with_events * count)
    except Refused as refusal:
        if "200000 fields" in str(refusal):
            raise


@keeps("an error's message, over gRPC or REST")
def _(node, size):
    try:
        node.send("Activity/Get", field(1, b"x" * MIB))
    except Refused as refusal:
        assert str(refusal).startswith("no activity has the id")
        return len(str(refusal).removesuffix("…"))


@refuses("a page of entries", "at most 1000")
def _(node, count):
    first = node.post("/entries", events=[{"kind": "custom.n"}] * count)["positions"][0]["seq"]
    assert len(node.get("/entries", from_seq=first, limit=count)["entries"]) == count


@keeps("bytes in a page of entries")
def _(node, size):
    events = [{"kind": "custom.note", "content": content(MIB // 4)}] * 20
    first = node.post("/entries", events=events)["positions"][0]["seq"]
    return len(node.get("/entries", from_seq=first)["entries"]) * MIB // 4


@refuses("a page of activity or of runs", "1 to 1000")
def _(node, count):
    node.post("/entries", events=open_calls(f"page-{count}", count))
    assert len(node.get("/activity", limit=count)["activities"]) == count
    node.get("/runs", limit=count)


@refuses("an offset into activity", "at most 100000")
def _(node, offset):
    node.get("/activity", offset=offset)


@keeps("names in a summary's list")
def _(node, count):
    node.post("/entries", events=[open_calls(f"top{n}", 1, server=f"s{n}")[0] for n in range(count)])
    return len(node.get("/activity/summary")["top_servers"])


@keeps("a key's live tokens")
def _(node, count):
    http = Rest(node.url, node.key("tokens", "viewer")).http
    replies = [http.post("/tokens") for _ in range(count)]
    assert "1000 live tokens" in replies[-1].text
    return sum(reply.is_success for reply in replies)


@keeps("verifies, replays and bundles that a node runs at once")
def _(node, count):
    # More than the sockets hold, so that a download which nobody reads stays open.
    node = node.another().start()
    node.note(content=content(20 * MIB))
    with ExitStack() as downloads:
        replies = [downloads.enter_context(node.http.stream("GET", "/bundle")) for _ in range(count)]
        assert b"try again" in replies[-1].read()
        return sum(reply.is_success for reply in replies)


elsewhere(
    "entries about failed sign-ins",
    "services/e2e/access/test_key_lapses.py",
    "test_a_flood_of_bad_keys_is_counted_in_few_entries_and_hides_no_revoked_key",
)
elsewhere(
    "fetches of an issuer's keys",
    "services/e2e/access/test_oauth_inbound.py",
    "test_the_issuer_is_asked_for_new_keys_and_not_for_each_call",
)
elsewhere(
    "a witness's or a timestamp authority's reply",
    "services/witness/tests/witness/misbehaviour.rs",
    "each_wrong_reply_is_named",
)


@refuses("a text to search for, or to erase", "at most 1000 characters")
def _(node, size):
    node.get("/search", text="é" * size)


@refuses("texts in one erasure", "100 at once")
def _(node, count):
    node.post("/erase", matching=[f"nobody{n}" for n in range(count)], dry_run=True)


@refuses("a page of hits in content", "from 1 to 1000")
def _(node, count):
    node.get("/search", text="nobody", limit=count)


@refuses("a certificate of erasure", "over the limit", works=1_000_000)
def _(node, size):
    path = node.root / "certificate"
    path.unlink(missing_ok=True)
    node.do("erase", "--matching", "nobody", "--reason", "a trial", "--yes", "--certificate", path)
    with path.open("a") as file:
        file.write(" " * (size - path.stat().st_size))
    node.do("verify", "--certificate", path)


@refuses("the reason for an erasure or a hold", "at most 1000 characters")
def _(node, size):
    hold = node.post("/holds", target={"all": True}, reason="é" * size)
    node.post(f"/holds/{hold['id']}/release", reason="done")


@keeps("seqs listed in an erasure's answer")
def _(node, count):
    node.post("/entries", events=open_calls("erased", count, run_id="erased", content={"reason": "r"}))
    node.post("/entries", events=[published_call(f"erased-{n}")[1] for n in range(count)])
    erasure = node.post("/erase", target={"run_id": "erased"}, reason="a trial", dry_run=True)
    assert erasure["erased"] == count
    return len(erasure["seqs"])


@keeps("a list of a replay's findings")
def _(node, count):
    node = node.another()
    node.append(open_calls("open", count))
    node.run("stop")
    report = node.do("replay")
    assert report["counts"]["unknown"] == count
    return len(report["unknown"])


@keeps("the same, from a node")
def _(node, count):
    node = node.another().start()
    node.append(open_calls("open", count))
    return len(node.post("/verify", replay=True)["replay"]["unknown"])


@refuses("a line for `deedlog append`", "line 1: it is too long")
def _(node, size):
    node.do("append", stdin=json.dumps(notes(1)[0]).ljust(size - 1) + "\n")
