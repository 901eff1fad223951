"""A leader and its followers as real processes, a load to put on them, and what must hold after it."""

import contextlib
import itertools
import json
import os
import socket
import threading
from contextlib import contextmanager

from canary import UNCOMPRESSED
from harness import Deedlog, eventually
from nats_broker import Broker

WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
PORTS = itertools.cycle(range(10_000 + 500 * WORKER, 10_500 + 500 * WORKER))


def free_port():
    """Below those that outgoing connections take, and not one that another worker gives out."""
    for port in PORTS:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def kill(*owners):
    for owner in owners:
        owner.process.kill()
    for owner in owners:
        owner.process.wait()


def start_brokers(root, count, version="old", network=None):
    """One, or a cluster whose servers are named n0, n1 and so on."""
    routes = {f"n{place}": f"nats://127.0.0.1:{free_port()}" for place in range(count)}
    for name, route in routes.items():
        (folder := root / f"broker-{name}").mkdir()
        others = {other: url for other, url in routes.items() if other != name}
        cluster = ["--cluster_name", "test", "--cluster", route]
        if network:
            others = {other: network.link(name, other, url) for other, url in others.items()}
            cluster += ["--cluster_advertise", network.dead_address, "--no_advertise"]
        cluster += ["--routes", ",".join(others.values())]
        broker = Broker(folder, "-n", name, *cluster * (count > 1), version=version)
        broker.name = name
        yield broker


class Member(Deedlog):
    """A node that keeps its port and its flags across restarts."""

    def __init__(self, root, nats, *flags):
        super().__init__(root)
        self.configure(nats=nats, **UNCOMPRESSED)
        self.address = f"127.0.0.1:{free_port()}"
        self.flags = flags
        self.url = f"http://{self.address}"

    def start(self):
        with (self.root / "serve.log").open("a") as log:
            self.process = self.spawn("serve", "--listen", self.address, *self.flags, stderr=log)

        def is_up():
            assert self.process.poll() is None, "serve ended"
            return self.status().get("pid") == self.process.pid

        eventually(is_up)
        return self

    def status(self):
        return json.loads(self.run("status", "-o", "json", status=None).stdout or "{}")

    def name(self):
        return json.loads((self.data / "cluster.json").read_text())["member"]

    def ack(self):
        return (self.status().get("cluster") or {}).get("ack")

    def problem(self):
        return self.status()["cluster"].get("problem") or ""

    def leads(self):
        return self.status().get("role") == "leader"

    def history(self):
        return [(entry["seq"], entry["hash"], entry.get("content")) for entry in self.entries()]

    def terms(self):
        return [entry["facts"] for entry in self.entries() if entry["kind"] == "ledger.leader"]


class Cluster:
    def __init__(self, root, brokers, ack, ledger="main", network=None, **nats):
        self.network = network
        self.root = root / ledger
        self.brokers = brokers
        self.broker = brokers[0]
        self.nats = {"url": ",".join(broker.url for broker in brokers), "ledger": ledger, **nats}
        self.nats |= {"ack": ack} if ack else {}
        self.members = []
        self.others = []
        self.first = self.add_member("first")

    def add_member(self, name, *flags):
        """On a network, the member itself is the name of its end."""
        member = Member(self.root / name, self.nats, *flags)
        if self.network:
            urls = [self.network.link(member, broker.name, broker.url) for broker in self.brokers]
            member.configure(nats=self.nats | {"url": ",".join(urls)}, **UNCOMPRESSED)
        self.members.append(member)
        return member

    def broker_names(self):
        return [broker.name for broker in self.brokers]

    def broker_leading(self, stream):
        name = eventually(lambda: (info := self.broker.info(stream)) and info.cluster.leader)
        return next(broker for broker in self.brokers if broker.name == name)

    def start(self):
        eventually(self.first.start().leads)
        self.key = self.first.env["DEEDLOG_KEY"] = self.first.key("members", "auditor")
        self.verifier_key = self.first.json("verifier-key")["verifier_key"]
        return self

    def follower(self, signs=True):
        """A member that is not started yet."""
        flags = ["--follow", self.first.url, "--verifier-key", self.verifier_key]
        flags += ["--signing-key", self.first.data / "signing.key"] * signs
        member = self.add_member(f"member{len(self.members)}", *flags)
        member.env["DEEDLOG_KEY"] = self.key
        return member

    def join(self, signs=True):
        """Starts a follower, and waits until the leader has heard that it is level."""
        member = self.follower(signs).start()
        name = member.status()["cluster"]["member"]
        self.level(member)
        eventually(lambda: name in [follower["name"] for follower in self.leader().status()["followers"]])
        if signs and len(self.brokers) > 1 and "ack" not in self.nats:
            eventually(lambda: member.ack() == "replicated")
        return member

    def running(self):
        return [m for m in self.members if hasattr(m, "process") and m.process.poll() is None]

    def leader(self, among=None):
        return eventually(lambda: next((m for m in among or self.running() if m.leads()), None))

    def level(self, *members):
        """Waits until these members hold, and have a checkpoint of, all that the leader has."""

        def is_level():
            statuses = [member.status() for member in (self.leader(), *members)]
            return len({status[mark] for status in statuses for mark in ("size", "synced", "signed")}) == 1

        eventually(is_level)

    def client(self, role="publisher"):
        """The command line, from a machine that is no member."""
        client = Deedlog(self.root / f"client{len(self.others)}")
        client.root.mkdir()
        client.env["DEEDLOG_KEY"] = self.leader().key(client.root.name, role)
        self.others.append(client)
        return client, ",".join(member.url for member in self.members)

    @contextmanager
    def under_load(self):
        """Appends and collects checkpoints meanwhile. Afterwards, every member must be running and whole."""
        load = Load(self)
        try:
            load.await_progress()
            yield load
            load.await_progress()
        finally:
            load.stop()
        self.assert_whole(load.acknowledged, load.checkpoints)

    def assert_whole(self, acknowledged=(), checkpoints=()):
        members = self.running()
        self.level(*members)
        assert [member.leads() for member in members].count(True) == 1
        assert len({member.run("checkpoint").stdout for member in members}) == 1
        history = members[0].history()
        assert all(member.history() == history for member in members[1:])

        stored = [entry for entry in members[0].entries() if entry["kind"] == "custom.load"]
        ids = [entry["id"] for entry in stored]
        assert len(ids) == len(set(ids)) and set(acknowledged) <= set(ids)
        assert all(entry["content"] == {"text": f"text of {entry['id']}"} for entry in stored)

        verify = ["verify", "--verifier-key", self.verifier_key]
        assert all(member.json(*verify)["entries"] == len(history) for member in members)
        for note in checkpoints:
            (self.root / "earlier").write_text(note)
            members[-1].run(*verify, "--checkpoint", self.root / "earlier")

    def close(self):
        for member in self.members + self.others:
            member.close()


class Load:
    """Writers that retry each batch by its ids until it is acknowledged, as a gateway does."""

    WRITERS = 2
    MAX_BATCHES = 2000
    BATCH = 10

    def __init__(self, cluster):
        self.cluster = cluster
        (self.client, self.urls) = cluster.client()
        self.acknowledged = []
        self.checkpoints = set()
        self.stopping = threading.Event()
        self.threads = [threading.Thread(target=self.write, args=(n,)) for n in range(self.WRITERS)]
        self.threads.append(threading.Thread(target=self.collect_checkpoints))
        for thread in self.threads:
            thread.start()

    def write(self, writer):
        for batch in range(self.MAX_BATCHES):
            ids = [f"w{writer}.{batch}.{n}" for n in range(self.BATCH)]
            events = [{"kind": "custom.load", "id": id, "content": {"text": f"text of {id}"}} for id in ids]
            lines = "".join(json.dumps(event) + "\n" for event in events)
            while self.client.run("append", "--url", self.urls, stdin=lines, status=None).returncode:
                if self.stopping.wait(0.1):
                    return
            self.acknowledged += ids
            if self.stopping.wait(0.1):
                return

    def collect_checkpoints(self):
        """Every one that a member has on its disk, whether it leads, follows or only thinks so."""
        while not self.stopping.wait(0.5):
            files = [member.data / "checkpoint" for member in self.cluster.members]
            self.checkpoints |= {file.read_text() for file in files if file.exists()}

    def await_progress(self):
        wanted = len(self.acknowledged) + 2 * self.WRITERS * self.BATCH
        eventually(lambda: len(self.acknowledged) >= wanted, seconds=120)

    def stop(self):
        self.stopping.set()
        for thread in self.threads:
            thread.join()
