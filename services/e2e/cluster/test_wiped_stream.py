"""A stream that lost entries elects nobody: the members compare their heads, or an operator decides."""

from harness import eventually, notes
from members import kill


def wipe(broker):
    broker.wipe()
    broker.start()


def test_a_stream_wiped_under_load_is_refilled(clusters):
    cluster = clusters("replicated")
    follower = cluster.join()
    with cluster.under_load():
        wipe(cluster.broker)
    hashes = [entry["hash"] for entry in follower.entries()]
    assert [message.headers["Deedlog-Hash"] for message in cluster.broker.messages(len(hashes))] == hashes


def test_a_follower_that_is_behind_waits_for_the_member_that_holds_more(clusters):
    cluster = clusters("replicated")
    old = cluster.first
    behind = cluster.join()
    kill(behind)
    old.append(notes(10))
    history = old.history()
    kill(old)
    wipe(cluster.broker)

    behind.start()
    eventually(lambda: "may hold more, and is silent" in behind.problem())
    assert not behind.leads()
    old.start()
    cluster.assert_whole()
    assert behind.history()[: len(history)] == history
    assert behind.json("verifier-key")["verifier_key"] == cluster.verifier_key


def test_an_operator_promotes_past_a_silent_member_under_a_new_origin(clusters):
    cluster = clusters("replicated")
    old = cluster.first
    heir = cluster.join()
    other = cluster.join()
    old.append(notes(10))
    cluster.level(heir, other)
    kill(old, cluster.broker)
    wipe(cluster.broker)

    assert f"member {old.name()} may hold more" in heir.run("promote", status=1).stderr
    promoted = heir.json("promote", "--accept-loss")
    assert promoted["verifier_key"] != cluster.verifier_key and heir.terms()[-1]["promoted"]
    heir.append(notes(1, start=10))
    cluster.assert_whole()
    # The other member's key file still serves.
    heir.run("stop")
    eventually(other.leads)
    assert other.json("verifier-key")["verifier_key"] == promoted["verifier_key"]
