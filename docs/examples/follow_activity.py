"""The feed of a dashboard: the newest calls from REST, then each change from NATS, with no gap.

It prints a row as a line of JSON; a later row replaces the one with its id. It needs only nats-py.
The key needs the role `viewer`, and NATS_URL may carry the user `dashboard` of deploy/nats/users.conf.

usage: DEEDLOG_KEY=… NATS_URL=… python follow_activity.py NODE-URL
"""

import asyncio
import json
import os
import sys
import urllib.request
from typing import Any

import nats
from nats.js import JetStreamContext
from nats.js.api import DeliverPolicy


def show(rows: list[dict[str, Any]]) -> None:
    for row in rows:
        print(json.dumps(row), flush=True)


def show_snapshot(node_url: str) -> int:
    """Gives the seq of the last entry that the snapshot reflects."""
    headers = {"X-API-Key": os.environ["DEEDLOG_KEY"]}
    request = urllib.request.Request(f"{node_url}/api/v1/activity?limit=1000", headers=headers)
    with urllib.request.urlopen(request, timeout=60) as response:
        page = json.load(response)["data"]
    show(page["activities"][::-1])
    return int(page["as_of_seq"])


async def follow(jetstream: JetStreamContext, node_url: str) -> None:
    # Subscribe first: what happens while the snapshot is taken then waits here.
    changes = await jetstream.subscribe(
        "deedlog.main.views.activity",
        stream="DEEDLOG-ACTIVITY_MAIN",
        ordered_consumer=True,
        deliver_policy=DeliverPolicy.NEW,
    )
    seq = await asyncio.to_thread(show_snapshot, node_url)
    async for message in changes.messages:
        change = json.loads(message.data)
        if not 0 < change["previous_seq"] <= seq:
            # Changes were missed, or the stream begins again. A new snapshot holds this one too.
            seq = await asyncio.to_thread(show_snapshot, node_url)
        elif change["seq"] > seq:
            seq = change["seq"]
            show(change["rows"])


async def main(node_url: str) -> None:
    async with await nats.connect(os.environ["NATS_URL"], inbox_prefix="_INBOX.dashboard") as connection:
        await follow(connection.jetstream(timeout=60), node_url)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    asyncio.run(main(sys.argv[1]))
