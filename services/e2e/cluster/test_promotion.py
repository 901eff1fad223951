"""Where appends are not replicated, an operator makes a follower the leader."""

from harness import eventually, notes
from members import kill


def test_promotion_waits_for_the_leader_to_go_and_changes_the_origin(clusters):
    cluster = clusters("local")
    old = cluster.first
    heir = cluster.join()
    old.append(notes(5))
    assert "alive" in heir.run("promote", status=1).stderr
    (earlier := old.root / "earlier").write_text(old.run("checkpoint").stdout)
    old.run("stop")
    eventually(lambda: "deedlog promote" in heir.problem())
    assert not heir.leads()

    promoted = heir.json("promote")
    assert promoted["epoch"] == 1 and promoted["verifier_key"] != cluster.verifier_key
    heir.append(notes(5, start=5))
    old.start()
    cluster.assert_whole(checkpoints=[earlier.read_text()])

    # The same flags make it the leader again, with no new origin.
    kill(heir)
    eventually(heir.start().leads)
    assert heir.json("verifier-key")["verifier_key"] == promoted["verifier_key"]


def test_entries_that_a_promotion_lost_leave_the_stream_and_fork_the_old_leader(clusters):
    cluster = clusters("local")
    old = cluster.first
    heir = cluster.join()
    heir.run("stop")
    old.append(notes(5))
    cluster.broker.messages(old.status()["size"])
    kill(old)
    heir.start().run("promote")
    heir.append(notes(1, start=100))

    hashes = [entry["hash"] for entry in heir.entries()]
    eventually(lambda: heir.status()["nats"]["seq"] == len(hashes))
    assert [message.headers["Deedlog-Hash"] for message in cluster.broker.messages(0)] == hashes
    old.start()
    assert "fork at entry" in eventually(lambda: old.status().get("failure"))
    assert not old.leads() and heir.leads()
