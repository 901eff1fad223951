"""What `make cluster` prints must work, under the least permissions of deploy/nats."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import pytest
from canary import CANARY, erase, holders
from harness import BINARY, ROOT, Deedlog, eventually
from mcp_peers import Http, text
from nats.js.api import ConsumerConfig
from nats_client import INGEST, request, talk


class Cluster:
    def __init__(self, root):
        self.home = Deedlog(root)
        self.scratch = root / "Ana's temp"
        self.scratch.mkdir()
        self.process = subprocess.Popen(
            # A shell that starts the tests in the background has them ignore Ctrl-C.
            ["env", "--default-signal=INT", ROOT / "deploy/dev/cluster.sh", BINARY],
            env={**self.home.env, "TMPDIR": str(self.scratch)},
            stdout=subprocess.PIPE,
            text=True,
        )
        self.shown = "".join(takewhile(lambda line: not line.startswith("Running."), self.process.stdout))
        rows = re.findall(r"^(\S+) +(\d+) +(\S+)$", self.shown, re.M)
        self.pids = {name: int(pid) for name, pid, _ in rows}
        self.urls = {name: url for name, _, url in rows}

    def member(self, name):
        member = Deedlog(self.home.root)
        member.env["DEEDLOG_DATA"] = str(next(self.scratch.glob(f"*/{name}")))
        return member

    def call(self, gateway, **arguments):
        client = Http(self.urls[gateway].removesuffix("/mcp"), re.search(r"Bearer (\S+)", self.shown)[1])
        return client.declare("read", "fs:read_text_file", {"path": "plan.txt", **arguments})

    def nats_url(self, user):
        return re.search(rf"nats://{user}:\S+", self.shown)[0]

    def talk(self, user, conversation, **options):
        return talk(self.nats_url(user), conversation, inbox_prefix=f"_INBOX.{user}", **options)

    def refusals(self, user, publish, subscribe):
        """The subjects, of these, that the broker refuses this user."""
        said = []

        async def note(error):
            said.append(str(error))

        async def attempt(connection):
            for subject in publish:
                await connection.publish(subject, b"{}")
            for subject in subscribe:
                await connection.subscribe(subject)
            # The first flush can overtake what is queued.
            for _ in range(2):
                await connection.flush(60)
            await asyncio.sleep(0)

        self.talk(user, attempt, error_cb=note)
        return {
            subject for subject in publish + subscribe if any(f'"{subject.lower()}"' in each for each in said)
        }


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        assert len(cluster.pids) == 7, cluster.shown
        yield cluster
    finally:
        cluster.process.send_signal(signal.SIGINT)
        status = cluster.process.wait()
    assert status == 0 and not list(cluster.scratch.iterdir())
    assert not [name for name, pid in cluster.pids.items() if Path(f"/proc/{pid}").exists()]


def test_a_dashboard_cannot_read_content_or_publish(cluster):
    publish = [
        f"deedlog.main.{rest}" for rest in ("ingest.example", "views.activity", "events.custom.x", "members")
    ]
    for stream in ("DEEDLOG-COMMITS_MAIN", "DEEDLOG-INGEST_MAIN"):
        publish += [f"$JS.API.{api}.{stream}" for api in ("CONSUMER.CREATE", "STREAM.MSG.GET", "DIRECT.GET")]
    publish += [f"$JS.API.STREAM.{api}" for api in ("CREATE.COPY", "PURGE.DEEDLOG-ACTIVITY_MAIN")]
    subscribe = ["deedlog.main.commits.*", "deedlog.main.ingest.*", "_INBOX.deedlog.>", "_INBOX.>", ">"]
    refused = cluster.refusals("dashboard", publish, [*subscribe, "deedlog.main.views.activity"])
    assert refused == {*publish, *subscribe}


def test_every_broker_says_that_it_syncs(cluster):
    assert (
        cluster.member("leader").json("doctor", "--config", next(cluster.scratch.glob("*/member.json")))[
            "broker_warnings"
        ]
        == []
    )


def test_a_publisher_has_only_its_own_name(cluster):
    publish = [f"{INGEST}.other"]
    subscribe = ["deedlog.main.rejected.other", "deedlog.main.views.activity"]
    refused = cluster.refusals("example", publish, [*subscribe, "deedlog.main.rejected.example"])
    assert refused == {*publish, *subscribe}


def test_an_erasure_reaches_every_brokers_copy_of_an_ingested_event(cluster):
    def brokers_hold_it():
        return any(holders(store) for store in cluster.scratch.glob("*/nats-?"))

    event = {"id": "secret", "kind": "custom.note", "content": {"text": CANARY}}
    reply = cluster.talk("example", lambda connection: request(connection, event, "example"))
    eventually(brokers_hold_it)
    erase(cluster.member("leader"), "--seq", reply["seq"])
    assert not brokers_hold_it()


def test_every_role_does_its_work_though_the_leader_and_a_broker_are_killed(cluster):
    def work(gateway):
        eventually(lambda: text(cluster.call(gateway)) == "Ship on Friday.\n", 120)
        publisher = [
            sys.executable,
            ROOT / "docs/examples/publish_call.py",
            cluster.nats_url("example"),
            "example",
        ]
        subprocess.run(publisher, check=True)

    async def reject(connection):
        await request(connection, {"id": "bad", "kind": "nope"}, "example")
        rejections = await connection.jetstream(timeout=60).subscribe(
            "deedlog.main.rejected.example",
            stream="DEEDLOG-REJECTED_MAIN",
            ordered_consumer=True,
            config=ConsumerConfig(name="mine"),
        )
        return json.loads((await rejections.next_msg(60)).data)["id"]

    async def replay(connection):
        jetstream = connection.jetstream(timeout=60)
        rows = {}
        changes = await jetstream.subscribe("deedlog.main.views.activity", ordered_consumer=True)
        while rows != expected:
            rows |= {
                row["id"]: row["status"] for row in json.loads((await changes.next_msg(60)).data)["rows"]
            }
        checkpoints = await jetstream.subscribe("deedlog.main.checkpoints", ordered_consumer=True)
        return (await checkpoints.next_msg(60)).data.decode()

    leader = cluster.member("leader")
    follower = cluster.member("follower")
    work("gateway-1")

    assert cluster.talk("example", reject) == "bad"
    eventually(lambda: follower.entries() == leader.entries())
    assert follower.json("status")["role"] == "follower"

    os.kill(cluster.pids["leader"], signal.SIGKILL)
    work("gateway-2")
    assert follower.json("status")["role"] == "leader"
    expected = {row["id"]: row["status"] for row in follower.rows()}
    assert list(expected.values()).count("success") == 4
    assert cluster.talk("dashboard", replay).split("\n")[0] in follower.run("verifier-key").stdout
    os.kill(cluster.pids["nats-3"], signal.SIGKILL)
    work("gateway-1")
    assert follower.json("verify")["ok"]
    member_violations = [
        line
        for log in cluster.scratch.glob("*/nats-*.log")
        for line in log.read_text().splitlines()
        if "Violation" in line and '"member"' in line
    ]
    assert member_violations == []
