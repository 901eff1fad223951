"""What the fault tests share: a node that may die at any moment, and a tally of what it promised."""

import copy
import http.client
import json
import random
import re
import shutil
import subprocess
import time
import uuid

from canary import CANARY, UNCOMPRESSED
from harness import BINARY
from mcp_peers import behind

ADVICE = re.compile(r"try again|restart the node|restore a|put (it )?back", re.I)
BATCH_EVENTS = 3


class Refused(Exception):
    """The node's own words."""


class Gone(Exception):
    """The node died before it answered."""


def assert_advises(message):
    assert ADVICE.search(message), f"this does not say how to recover: {message}"


class Node:
    """`deedlog serve`, asked over REST, so that nothing retries or starts another node."""

    def __init__(self, deedlog, key, wrapper=()):
        self.key = key
        self.log = deedlog.root / "serve.log"
        with self.log.open("w") as log:
            command = [*wrapper, BINARY, "serve", "--listen", "127.0.0.1:0"]
            self.process = subprocess.Popen(command, env=deedlog.env, stderr=log)
        deedlog.processes.append(self.process)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def ready(self):
        deadline = time.monotonic() + 120
        while not (found := re.search(r"listening on http://127\.0\.0\.1:(\d+)\D", self.log.read_text())):
            if (status := self.process.poll()) is not None:
                raise Gone() if status == -9 else Refused(self.log.read_text().rpartition("error: ")[2])
            assert time.monotonic() < deadline, "the node neither starts nor ends"
            time.sleep(0.005)
        self.port = int(found[1])
        return self

    def ask(self, path, body=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        headers = {"X-API-Key": self.key, "Content-Type": "application/json"}
        method, body = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        try:
            connection.request(method, f"/api/v1/{path}", body, headers)
            answer = json.load(connection.getresponse())
        except (ConnectionError, http.client.HTTPException) as error:
            raise Gone() from error
        finally:
            connection.close()
        if not answer["success"]:
            raise Refused(answer["error"])
        return answer["data"]

    def entries(self, start=1):
        while page := self.ask(f"entries?from_seq={start}&limit=1000")["entries"]:
            yield from page
            start = page[-1]["seq"] + 1


class Tally:
    """What a node has acknowledged, and what its upstream has heard."""

    def __init__(self, upstream_log):
        self.upstream_log = upstream_log
        self.heard_bytes = upstream_log.stat().st_size
        self.events = {}
        self.calls = set()

    def append(self, node, text="a note"):
        batch = uuid.uuid4().hex
        ids = [f"{batch}/{n}" for n in range(BATCH_EVENTS)]
        events = [{"kind": "custom.note", "id": id, "content": {"text": text}} for id in ids]
        positions = node.ask("entries", {"events": events})["positions"]
        self.events.update({at["id"]: (at["seq"], at["hash"], {"text": text}) for at in positions})

    def call(self, node):
        mark = f"mark-{uuid.uuid4().hex}"
        request = {"name": "fx:save", "args": {"mark": mark}, "intent": {"operation_type": "write"}}
        result = node.ask("call", {"name": "call_tool_write", "arguments": request})
        if result.get("isError"):
            raise Refused(result["content"][0]["text"])
        self.calls.add(mark)

    def heard(self):
        with self.upstream_log.open() as log:
            log.seek(self.heard_bytes)
            return marks(log.read())

    def check(self, entries):
        """Holds `entries` against every promise, and gives how many calls they record."""
        notes = {}
        decisions = {}
        for entry in entries:
            if entry["kind"] == "custom.note":
                notes[entry["id"]] = (entry["seq"], entry["hash"], entry.get("content"))
            elif entry["kind"] == "intent.decided":
                decisions[entry["stream"]] = marks(json.dumps(entry["content"]))
        lost = [id for id, event in self.events.items() if notes.get(id) != event]
        assert not lost, f"{len(lost)} acknowledged events are lost or changed"
        batches = {id.partition("/")[0] for id in notes}
        assert len(notes) == len(batches) * BATCH_EVENTS, "a batch was torn"
        recorded = set().union(*decisions.values())
        assert self.calls <= recorded, "an answered call is not recorded"
        assert self.heard() <= recorded, "the upstream heard of an unrecorded call"
        return len(decisions)


def marks(text):
    return set(re.findall(r"mark-[0-9a-f]{32}", text))


class FaultRig:
    """A data directory as `kill -9` left it, with table files and a log, to be harmed again and again."""

    def __init__(self, deedlog, config):
        self.deedlog = deedlog
        self.data = deedlog.data
        self.saved = deedlog.root / "saved"
        self.random = random.Random(config.option.seed)
        self.sample_size = config.option.faults
        self.upstream = behind(deedlog, transport="http", **UNCOMPRESSED)
        self.key = deedlog.key("admin", "admin")
        self.tally = Tally(self.upstream.log)
        with self.node().ready() as node:
            self.tally.append(node)
            self.tally.call(node)
            self.remember(node, "The kettle is blue")
            self.secret = self.remember(node, f"I take {CANARY} tea")
            node.ask("stop", {})
            node.process.wait()
        early_checkpoint = (self.data / "checkpoint").read_bytes()
        with self.node().ready() as node:
            for _ in range(3):
                self.tally.append(node)
            self.tally.call(node)
        # As when the kill comes before the next checkpoint, which then vouches for nothing in the log.
        (self.data / "checkpoint").write_bytes(early_checkpoint)
        self.save()

    @staticmethod
    def remember(node, text):
        answer = node.ask("memory", {"canonical_text": text})
        if answer["status"] == "confirmation_required":
            answer = node.ask("memory/confirm", {"confirmation_id": answer["confirmation_id"]})
        return answer["memory"]["id"]

    def save(self):
        shutil.rmtree(self.saved, ignore_errors=True)
        shutil.copytree(self.data, self.saved, ignore=shutil.ignore_patterns("node.sock"))
        self.saved_tally = copy.deepcopy(self.tally)

    def reset(self):
        shutil.rmtree(self.data, ignore_errors=True)
        shutil.copytree(self.saved, self.data)
        self.tally = copy.deepcopy(self.saved_tally)
        self.tally.heard_bytes = self.upstream.log.stat().st_size

    def node(self, wrapper=()):
        return Node(self.deedlog, self.key, wrapper)

    def assert_whole(self, node):
        """Every promise is kept, the views agree, and the node takes more."""
        calls = self.tally.check(node.entries())
        assert node.ask("activity?type=tool_call&limit=1")["total"] == calls
        assert "The kettle is blue" in json.dumps(node.ask("memory/search", {"query": "kettle"}))
        self.tally.append(node)

    def assert_recovers(self):
        with self.node().ready() as node:
            self.assert_whole(node)
        assert self.deedlog.json("verify")["ok"]

    def sweep(self, name, faults, attempt):
        """Tries a sample of `faults`, each on a fresh copy. Gives the outcomes, or names all failures."""
        faults = list(faults)
        outcomes = []
        failures = []
        for fault in self.random.sample(faults, min(len(faults), self.sample_size or len(faults))):
            self.reset()
            try:
                outcomes.append(attempt(fault))
            except (AssertionError, Refused, Gone) as failure:
                failures.append(f"{fault}: {type(failure).__name__}: {failure}")
        counts = {outcome: outcomes.count(outcome) for outcome in sorted(set(outcomes))}
        print(f"\n{name}: {len(outcomes) + len(failures)} of {len(faults)} faults, {counts}")
        assert not failures, "\n".join(failures)
        return outcomes
