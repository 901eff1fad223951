"""Where appends are not replicated, an operator makes a follower the leader."""

from harness import eventually, notes
from members import kill
from rpc import Rpc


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
    size = heir.start().status()["size"]
    assert f"entries {size + 1} to {size + 5} were acknowledged" in heir.run("promote", status=1).stderr
    heir.run("promote", "--accept-loss")
    heir.append(notes(1, start=100))

    hashes = [entry["hash"] for entry in heir.entries()]
    eventually(lambda: heir.status()["nats"]["seq"] == len(hashes))
    assert [message.headers["Deedlog-Hash"] for message in cluster.broker.messages(0)] == hashes
    old.start()
    assert "fork at entry" in eventually(lambda: old.status().get("failure"))
    assert not old.leads() and heir.leads()


def test_a_leader_that_fell_silent_may_hold_more_and_only_the_owner_gives_that_up(clusters):
    cluster = clusters("local")
    heir = cluster.join()
    admin = Rpc(heir.url, cluster.first.key("admin", "admin"))
    cluster.level(heir)
    admin.method("Cluster/Promote")
    kill(cluster.first)
    refusal = heir.run("promote", status=1).stderr
    assert f"from {heir.status()['size'] + 1} on might be lost" in refusal and "--accept-loss" in refusal
    assert admin.code("Cluster/Promote") == "FAILED_PRECONDITION"
    assert admin.code("Cluster/Promote", accept_loss=True) == "PERMISSION_DENIED"
    assert not heir.leads()
    heir.run("promote", "--accept-loss")

    # With its successor down too, the old leader still does not write a second history.
    eventually(lambda: heir.status()["nats"]["seq"] == heir.status()["size"])
    kill(heir)
    cluster.first.start()
    eventually(lambda: "another has relayed" in cluster.first.problem())
    assert not cluster.first.leads()
