"""A real broker."""

import asyncio
import json
import shutil
import signal
import subprocess

import nats
from harness import CACHE, eventually

STREAM = "DEEDLOG_MAIN"
COMMITS = "DEEDLOG-COMMITS_MAIN"
# The oldest that is supported, 2.9, and the newest that set-up finds.
SERVERS = {"old": "nats-server", "new": CACHE / "nats/usr/sbin/nats-server"}


class Broker:
    """A nats-server that keeps its loopback port across restarts."""

    def __init__(self, root, *flags, version="old"):
        self.server = SERVERS[version]
        self.flags = flags
        self.root = root
        self.store = root / "jetstream"
        self.url = "nats://127.0.0.1:-1"
        self.start()

    def start(self):
        port = self.url.rsplit(":", 1)[1]
        options = ["-a", "127.0.0.1", "-p", port, "-js", "-sd", self.store, "--ports_file_dir", self.root]
        self.process = subprocess.Popen([self.server, *options, "-l", self.root / "nats.log", *self.flags])
        ports = self.root / f"nats-server_{self.process.pid}.ports"
        self.url = json.loads(eventually(lambda: ports.exists() and ports.read_text()))["nats"][0]

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait()

    def wipe(self):
        """Kills it, and removes its store."""
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.store, ignore_errors=True)

    def ask(self, question):
        async def connected():
            async with await nats.connect(self.url) as connection:
                return await question(connection.jetstream(timeout=60))

        return asyncio.run(connected())

    def add_strays(self, subject="events.stray", count=3):
        """Messages that are no entries, as a reply that names an entry's subject would leave."""
        for _ in range(count):
            self.ask(lambda jetstream: jetstream.publish(f"deedlog.main.{subject}", b'{"total": 0}'))

    def info(self, stream):
        """None where there is no such stream, or JetStream cannot say now."""

        async def ask(jetstream):
            try:
                return await asyncio.wait_for(jetstream.stream_info(stream), 2)
            except (nats.js.errors.APIError, TimeoutError):
                return None

        return self.ask(ask)

    def messages(self, count):
        """All that the stream holds, once that is at least `count` messages."""

        async def read(jetstream):
            try:
                held = (await jetstream.stream_info(STREAM)).state.messages
            except nats.js.errors.NotFoundError:
                return None
            if held >= count:
                feed = await jetstream.subscribe("deedlog.main.events.>", ordered_consumer=True)
                return [await feed.next_msg(60) for _ in range(held)]

        return eventually(lambda: self.ask(read))
