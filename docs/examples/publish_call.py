"""Records one tool call in deedlog through NATS, as another gateway would. It needs only nats-py.

usage: publish_call.py NATS-URL PUBLISHER
"""

import asyncio
import json
import sys
import time
import uuid
from typing import Any

import nats
from nats.aio.client import Client

Json = dict[str, Any]


def call_events(call_id: str, began: float) -> list[Json]:
    """A decision and its outcome, as docs/schemas describes them."""
    stream = f"call/{call_id}"
    decided = {
        "id": f"{call_id}.decided",
        "kind": "intent.decided",
        "stream": stream,
        "facts": {
            "decision": "allowed",
            "occurred_at": int(began * 1_000_000),
            "agent": "invoicer",
            "run_id": "run-7",
            "server": "billing",
            "tool": "send_invoice",
            "class": "write",
            "operation": "write",
            "sensitivity": "internal",
        },
        "content": {"arguments": {"invoice": 1042}, "reason": "It is due"},
    }
    completed = {
        "id": f"{call_id}.completed",
        "kind": "tool.completed",
        "stream": stream,
        "facts": {"status": "success", "duration_ms": 180},
        "content": {"response": {"content": [{"type": "text", "text": "sent"}]}},
    }
    return [decided, completed]


async def publish(connection: Client, subject: str, event: Json) -> Json:
    """Returns once the ledger has synced the event. Its id makes a retry safe."""
    for _ in range(30):
        try:
            message = await connection.request(subject, json.dumps(event).encode(), timeout=2)
        except (nats.errors.TimeoutError, nats.errors.NoRespondersError):
            await asyncio.sleep(1)
            continue
        reply: Json = json.loads(message.data)
        if "error" in reply:
            sys.exit(f"{event['id']} was rejected: {reply['error']['description']}")
        return reply
    sys.exit(f"no ledger answered on {subject}")


async def main(url: str, publisher: str) -> None:
    async with await nats.connect(url, inbox_prefix=f"_INBOX.{publisher}") as connection:
        # This call happened a minute ago, and its row will say so.
        for event in call_events(str(uuid.uuid4()), time.time() - 60):
            reply = await publish(connection, f"deedlog.main.ingest.{publisher}", event)
            print(f"{event['kind']} is entry {reply['seq']}, with the hash {reply['hash']}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    asyncio.run(main(*sys.argv[1:]))
