"""A cluster that format 1 ran upgrades by the changelog's steps, with nothing lost.

The files are a leader, a follower that was stopped six entries earlier, and their broker's store, with
`"ack": "replicated"` and ingest. Never regenerate them. Their keys were made for this test alone.
"""

import json
import shutil
from pathlib import Path

from canary import erase, holders
from harness import eventually, notes
from members import Cluster, kill
from nats_broker import Broker

FILES = Path(__file__).parent / "format1_cluster"
KNOWN = json.loads((FILES / "cluster.json").read_text())


def test_its_members_go_on_where_they_were_and_fail_over(tmp_path):
    shutil.copytree(FILES / "broker", tmp_path / "jetstream")
    broker = Broker(tmp_path)
    cluster = Cluster(tmp_path, [broker], "replicated", ingest=True)
    cluster.key = cluster.first.env["DEEDLOG_KEY"] = KNOWN["key"]
    cluster.verifier_key = KNOWN["verifier_key"]
    old = cluster.first
    behind = cluster.follower()
    shutil.copytree(FILES / "leader", old.data)
    shutil.copytree(FILES / "follower", behind.data)
    try:
        assert holders(broker.store)
        behind.start()
        eventually(lambda: f"member {old.name()} may hold more" in behind.problem())
        old.start()
        with cluster.under_load() as load:
            secret = next(entry["seq"] for entry in old.entries() if entry["id"] == "s")
            assert [list(entry) for entry in behind.history()[:secret]] == KNOWN["history"]
            erase(cluster.leader(), "--seq", secret)
            assert not holders(tmp_path)
            fallen = cluster.leader()
            kill(fallen)
            load.await_progress()
            fallen.start()
        assert cluster.leader().append(notes(10))["duplicates"] == 10
        hashes = [entry["hash"] for entry in old.entries()]
        assert [message.headers["Deedlog-Hash"] for message in broker.messages(len(hashes))] == hashes
        assert old.json("verifier-key")["verifier_key"] == cluster.verifier_key
    finally:
        cluster.close()
        kill(broker)
