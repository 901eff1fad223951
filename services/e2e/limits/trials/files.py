"""The files that users bring, and what a broker holds."""

import asyncio
import json
import subprocess

import nats
from harness import eventually, fetch
from issuer import ROUTES, Issuer
from nats_broker import Broker

from . import MIB, Refused, elsewhere, keeps, refuses
from .capped import sized_server


def doctor(node, entry=None, name="fx", **settings):
    node.another({name: sized_server() | (entry or {})}, **settings).do("doctor")


def with_broker(node, *flags, **settings):
    """Another node, not yet started, and a broker of its own."""
    node = node.another()
    broker = Broker(node.root, *flags)
    node.processes.append(broker.process)
    node.configure(nats={"url": broker.url, **settings})
    return node, broker


def left_waiting(node, messages, size, **settings):
    """How many of a publisher's messages the broker keeps while the node is away."""
    node, broker = with_broker(node, ingest=True, **settings)
    node.start().run("stop")

    async def publish():
        async with await nats.connect(broker.url) as connection:
            for _ in range(messages):
                await connection.publish("deedlog.main.ingest.flood", bytes(size))
            await connection.flush(60)
            jetstream = connection.jetstream(timeout=60)
            last = None
            # The broker stores them apart from answering.
            while last != (last := (await jetstream.stream_info("DEEDLOG-INGEST_MAIN")).state.messages):
                await asyncio.sleep(1)
            return last

    return asyncio.run(publish())


@refuses("a config or a manifest", "over the limit of 16777216", works=MIB)
def _(node, size):
    node.do("doctor", "--config", node.file("padded.json", "{}".ljust(size)))


@refuses("the depth of a config", "depth", far=1_000_000, slack=2)
def _(node, depth):
    node.do("doctor", "--config", node.file("deep.json", '{"a":' + "[" * depth + "]" * depth + "}"))


@keeps("keys given twice that are warned of")
def _(node, count):
    config = node.file("twice.json", "{" + '"pins":"warn",' * 50_000 + "}")
    return node.run("doctor", "--config", config).stderr.count("given twice")


@refuses("an `envFile`", "over the limit of 16777216", works=MIB)
def _(node, size):
    doctor(node, {"envFile": str(node.file("padded.env", "A=b\n#".ljust(size)))})


@refuses("a server's name", "at most 128 bytes")
def _(node, size):
    doctor(node, name="s" * size)


@refuses("`timeoutMS`", "1 to 86400000")
def _(node, ms):
    doctor(node, {"tools": {"read": {"agents": {"invokable": True, "timeoutMS": ms}}}})


@refuses("`approval.expires_after`", "1s to 30d")
def _(node, days):
    doctor(node, approval={"expires_after": f"{days}d"})


@refuses("a PEM file", "over the limit of 4194304")
def _(node, size):
    node = node.another()
    key = ["-newkey", "ed25519", "-nodes", "-keyout", node.root / "key.pem", "-subj", "/CN=localhost"]
    pem = subprocess.run(["openssl", "req", "-x509", *key], capture_output=True, text=True, check=True).stdout
    node.start("--tls-cert", node.file("cert.pem", pem.ljust(size)), "--tls-key", node.root / "key.pem")


@refuses("a file with a NATS secret", "over the limit of 1048576")
def _(node, size):
    node, _ = with_broker(node, password_file=str(node.file("password", "a-token".ljust(size, "\n"))))
    node.start()


@refuses("an issuer's metadata or JWKS", "over the limit of 1048576", slack=1000)
def _(node, size):
    issuer = Issuer()
    resource = "https://mcp.example/mcp"
    ROUTES["/padded"] = lambda *asked: (200, Issuer.jwks(*asked)[1] | {"padding": " " * size})
    try:
        oauth = {"issuer": issuer.url, "resource": resource, "jwks_uri": f"{issuer.url}/padded"}
        node = node.another(oauth=oauth).start()
        bearer = f"Bearer {issuer.mint(resource, 'deedlog:read')}"
        status, _ = fetch(f"{node.url}/mcp", body=b"", Authorization=bearer)
    finally:
        del ROUTES["/padded"]
        issuer.close()
    if status == 503:
        raise Refused((node.root / "serve.log").read_text())
    assert status not in (401, 403)


@refuses("a row for `deedlog import`", "over the limit of 16777216", slack=2)
def _(node, size):
    row = {"id": "padded", "type": "tool_call", "status": "success", "timestamp": "2026-01-01T00:00:00Z"}
    assert (
        node.do("import", node.file("export.jsonl", json.dumps(row)[:-1].ljust(size - 1) + "}"))["imported"]
        == 1
    )


elsewhere(
    "a line of a bundle", "ledger/chain/tests/chain/tampering.rs", "an_endless_line_is_refused_at_the_limit"
)


@refuses("a checkpoint or a receipt", "over the limit of 1048576", works=10_000)
def _(node, size):
    node = node.another()
    node.append([{"kind": "custom.note"}])
    node.do("verify", "--checkpoint", node.file("saved", node.run("checkpoint").stdout.ljust(size, "\n")))


@keeps("a publisher's messages that wait for the ledger")
def _(node, count):
    return left_waiting(node, count, 1)


@keeps("the same, with an `ingest_max_kib` of 16")
def _(node, count):
    return left_waiting(node, count, 1, ingest_max_kib=16)


@keeps("the members that a member knows of")
def _(node, count):
    node, broker = with_broker(node, ack="replicated")
    node.start()

    async def beat_as_others():
        async with await nats.connect(broker.url) as connection:
            own = json.loads((await (await connection.subscribe("deedlog.main.members")).next_msg(60)).data)
            for n in range(count):
                other = own | {"member": f"m{n}", "process": n, "role": "follower", "can_lead": False}
                await connection.publish("deedlog.main.members", json.dumps(other).encode())

    asyncio.run(beat_as_others())
    eventually(lambda: len(node.do("status")["followers"]) >= count - 1)
    return len(node.do("status")["followers"])
