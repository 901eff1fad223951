"""A real broker."""

import asyncio
import json
import signal
import subprocess

import nats
from harness import eventually

STREAM = "DEEDLOG_MAIN"


class Broker:
    """A nats-server that keeps its loopback port across restarts."""

    def __init__(self, root, *flags):
        self.flags = flags
        self.root = root
        self.store = root / "jetstream"
        self.url = "nats://127.0.0.1:-1"
        self.start()

    def start(self):
        port = self.url.rsplit(":", 1)[1]
        options = ["-a", "127.0.0.1", "-p", port, "-js", "-sd", self.store, "--ports_file_dir", self.root]
        self.process = subprocess.Popen(["nats-server", *options, *self.flags], stderr=subprocess.DEVNULL)
        ports = self.root / f"nats-server_{self.process.pid}.ports"
        self.url = json.loads(eventually(lambda: ports.exists() and ports.read_text()))["nats"][0]

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait()

    def ask(self, question):
        async def connected():
            async with await nats.connect(self.url) as connection:
                return await question(connection.jetstream(timeout=60))

        return asyncio.run(connected())

    def add_strays(self):
        """Messages that are no entries, as a reply that names an entry's subject would leave."""
        for _ in range(3):
            self.ask(lambda jetstream: jetstream.publish("deedlog.main.events.stray", b'{"total": 0}'))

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
