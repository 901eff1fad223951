"""A cluster under appends, calls and erasures; the faults that befall it; and what must hold afterwards."""

import json
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import nats
from canary import holders
from gateway_node import GatewayNode
from harness import eventually
from mcp_peers import Fixture, Http
from members import Load, kill
from nats_broker import COMMITS

MOST_CALLS = 2000
MOST_ERASURES = 10


class Faults:
    """Each of `KINDS` is a context, within which its fault lasts."""

    KINDS = ["cut_member", "cut_route", "cut_broker", "pause", "kill", "wipe_broker", "wipe_all_brokers"]

    def __init__(self, cluster, random):
        self.cluster = cluster
        self.network = cluster.network
        self.random = random

    def member(self):
        """More often than not, the leader."""
        return self.random.choice([self.cluster.leader()] * 2 + self.cluster.members)

    def broker(self):
        return self.random.choice([self.cluster.broker_leading(COMMITS), *self.cluster.brokers])

    @contextmanager
    def partition(self, these, those):
        for sources, targets in self.random.choice(
            [[(these, those)], [(those, these)], [(these, those), (those, these)]]
        ):
            self.network.hold(sources, targets)
        yield
        self.network.mend()

    def cut_member(self):
        return self.partition([self.member()], self.cluster.broker_names())

    def cut_route(self):
        one = self.broker().name
        other = self.random.choice([name for name in self.cluster.broker_names() if name != one])
        return self.partition([one], [other])

    def cut_broker(self):
        return self.partition([self.broker().name], self.cluster.broker_names())

    @contextmanager
    def pause(self):
        victim = self.random.choice([self.member, self.broker])()
        victim.process.send_signal(signal.SIGSTOP)
        yield
        victim.process.send_signal(signal.SIGCONT)

    @contextmanager
    def kill(self):
        victims = self.random.choice([[self.member], [self.broker], [self.member, self.broker]])
        victims = [choose() for choose in victims]
        kill(*victims)
        yield
        for victim in reversed(victims):
            victim.start()

    def wipe_broker(self):
        return self.wiped([self.broker()])

    def wipe_all_brokers(self):
        return self.wiped(self.cluster.brokers)

    @contextmanager
    def wiped(self, brokers):
        kill(*brokers)
        for broker in brokers:
            broker.wipe()
        yield
        for broker in brokers:
            broker.start()


class Work:
    """Appends, calls through a gateway node, and erasures, until it is stopped."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.admin, self.urls = cluster.client("admin")
        self.fixture = Fixture(self.admin)
        self.admin.configure({"fx": self.fixture.entry})
        leader = cluster.leader()
        gateway = GatewayNode(self.admin, self.urls.split(","), leader.key("edge", "gateway"))
        self.agent = Http(gateway.url, leader.key("ana", "agent"))
        self.answered = []
        self.found_after_erasure = []
        self.stopping = threading.Event()
        self.load = Load(cluster)
        self.pool = ThreadPoolExecutor()
        self.tasks = [self.pool.submit(self.call), self.pool.submit(self.erase)]

    def call(self):
        for number in range(MOST_CALLS):
            arguments = {"name": "fx:save", "args": {"n": number}, "intent": {"operation_type": "write"}}
            answer = self.agent.request("tools/call", name="call_tool_write", arguments=arguments)
            if "result" in answer and not answer["result"].get("isError"):
                self.answered.append(answer["result"]["_meta"]["deedlog"]["call_id"])
            if self.stopping.wait(0.2):
                return

    def erase(self):
        for number in range(MOST_ERASURES):
            word = f"erasable{number}word"
            event = f'{{"kind": "custom.secret", "id": "s{number}", "content": {{"text": "{word}"}}}}'
            appended = self.admin.run("append", "--url", self.urls, "-o", "json", stdin=event, status=None)
            if appended.returncode == 0:
                seq = json.loads(appended.stdout)["last_seq"]
                erasing = ["erase", "--url", self.urls, "--seq", seq, "--reason", "asked", "--yes"]
                if self.admin.run(*erasing, status=None).returncode == 0:
                    self.found_after_erasure += holders(self.cluster.root.parent, word)
            if self.stopping.wait(5):
                return

    def stop(self):
        self.stopping.set()
        self.load.stop()
        for task in self.tasks:
            task.result()
        self.pool.shutdown()


def check(cluster, work):
    """Call it once the work has stopped, and every fault is mended."""
    histories = [[entry["hash"] for entry in member.entries()] for member in cluster.members]
    longest = max(histories, key=len)
    assert all(history == longest[: len(history)] for history in histories), "two histories"
    assert [member.status().get("failure") for member in cluster.members] == [None] * len(histories)
    cluster.assert_whole(work.load.acknowledged, work.load.checkpoints)
    assert work.found_after_erasure == [], f"after an erasure, {work.found_after_erasure} held its text"

    leader = cluster.leader()
    decisions = [
        e for e in leader.entries() if e["kind"] == "intent.decided" and e["facts"].get("tool") == "save"
    ]
    recorded = [decision["content"]["arguments"]["n"] for decision in decisions]
    ran = [call["arguments"]["n"] for call in work.fixture.calls("save")]
    assert len(ran) == len(set(ran)) and set(ran) <= set(recorded), "a call ran twice, or unrecorded"
    assert {f"call/{id}" for id in work.answered} <= {decision["stream"] for decision in decisions}

    hashes = [entry["hash"] for entry in leader.entries()]
    assert eventually(lambda: relayed(cluster, hashes))[: len(hashes)] == hashes, "events.> has a gap"


def relayed(cluster, hashes):
    """The hashes on events.>, once they reach the last of these."""
    try:
        found = [message.headers["Deedlog-Hash"] for message in cluster.broker.messages(1)]
    except nats.errors.Error:
        return None
    return hashes[-1] in found and found


@contextmanager
def under_work(cluster):
    work = Work(cluster)
    try:
        work.load.await_progress()
        yield work
    finally:
        cluster.network.mend()
        work.stop()
    check(cluster, work)


def endure(cluster, random, count):
    """Puts the cluster through `count` faults, each mended before the next."""
    faults = Faults(cluster, random)
    with under_work(cluster) as work:
        for kind in random.choices(Faults.KINDS, weights=[4, 2, 2, 3, 3, 1, 1], k=count):
            # A lease is 4 seconds.
            seconds = random.choice([1, 3.5, 4.5, 7])
            print(f"{kind} for {seconds} s")
            with getattr(faults, kind)():
                time.sleep(seconds)
            work.load.await_progress()
