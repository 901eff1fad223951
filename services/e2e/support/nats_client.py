"""What other people's programs do with the Python NATS client."""

import asyncio
import json
import time

import nats

INGEST = "deedlog.main.ingest"


def talk(url, conversation, **options):
    """Runs `conversation(connection)`."""

    async def connected():
        async with await nats.connect(url, **options) as connection:
            return await conversation(connection)

    return asyncio.run(connected())


def encoded(event):
    return event if isinstance(event, bytes) else json.dumps(event).encode()


async def request(connection, event, publisher="billing"):
    """The ledger's reply, once there is a ledger to give one."""
    deadline = time.monotonic() + 120
    while True:
        try:
            return json.loads((await connection.request(f"{INGEST}.{publisher}", encoded(event), 10)).data)
        except (nats.errors.NoRespondersError, nats.errors.TimeoutError):
            assert time.monotonic() < deadline, "no ledger answered"
            await asyncio.sleep(0.1)


def ask(url, *events, publisher="billing"):
    async def each(connection):
        return [await request(connection, event, publisher) for event in events]

    return talk(url, each)


def tell(url, events, publisher="billing"):
    """Publishes, and asks for no reply."""

    async def each(connection):
        for event in events:
            await connection.publish(f"{INGEST}.{publisher}", encoded(event))
        await connection.flush(60)

    talk(url, each)


def stored(url, subject):
    """The payloads that JetStream holds now. Empty where it has no such stream."""

    async def replay(connection):
        jetstream = connection.jetstream(timeout=60)
        try:
            name = await jetstream.find_stream_name_by_subject(subject)
            state = (await jetstream.stream_info(name)).state
            sequences = range(state.first_seq, state.last_seq + 1) if state.messages else []
            return [(await jetstream.get_msg(name, sequence)).data for sequence in sequences]
        except nats.js.errors.NotFoundError:
            return []

    return talk(url, replay)
