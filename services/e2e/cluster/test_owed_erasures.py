"""An erasure succeeds only once every member and broker has confirmed it, or has been retired."""

import pytest
from canary import CANARY, erase, holders
from harness import eventually, notes
from members import kill
from nats_broker import COMMITS
from nats_client import ask

SECRET = {"kind": "custom.secret", "id": "s", "content": {"text": CANARY}}


@pytest.mark.parametrize("version", ["old", "new"])
def test_a_stopped_broker_owes_until_it_is_back(clusters, version):
    cluster = clusters(None, brokers=3, version=version, ingest=True)
    leader = cluster.first
    cluster.join()
    stopped = cluster.brokers[2]
    seq = ask(cluster.broker.url, SECRET)[0]["seq"]
    eventually(lambda: COMMITS in holders(stopped.store / "jetstream/$G/streams"))
    stopped.stop()
    eventually(lambda: leader.run("append", stdin='{"kind": "custom.note"}', status=None).returncode == 0)

    assert erase(leader, "--seq", seq, status=1)["owed"]
    eventually(lambda: [place[:9] for place in leader.status()["still_owing"]] == ["broker n2"])
    assert holders(cluster.root.parent) == {"broker-n2"} and leader.status()["erasures_owed"] == 1
    stopped.start()
    eventually(lambda: (status := leader.status())["role"] == "leader" and not status["still_owing"], 120)
    assert not holders(cluster.root.parent)
    assert erase(leader, "--seq", seq)["owed"] == []


def test_what_is_gone_for_good_owes_under_every_leader_until_it_is_retired(clusters):
    cluster = clusters(None, brokers=3)
    old = cluster.first
    heir = cluster.join()
    gone = cluster.join(signs=False)
    seq = old.append([SECRET])["last_seq"]
    assert "stop it first" in old.run("retire", gone.name(), status=1).stderr
    assert "is no member" in old.run("retire", "n2", status=1).stderr
    kill(gone, cluster.brokers[2])
    old.run("stop")
    eventually(heir.leads)
    old.start()

    owed = erase(heir, "--seq", seq, status=1)["owed"]
    assert {place.split(":")[0] for place in owed} == {f"member {gone.name()}", "broker n2"}
    assert "still owing" in heir.run("status").stdout
    for name in (gone.name(), "n2"):
        heir.run("retire", name)
    assert erase(heir, "--seq", heir.append(notes(1))["last_seq"])["owed"] == []
    retired = [entry["facts"] for entry in heir.entries() if entry["kind"] == "ledger.retired"]
    assert retired == [{"place": "member", "name": gone.name()}, {"place": "broker", "name": "n2"}]


def test_an_erasure_keeps_in_the_stream_what_a_stopped_follower_lacks(clusters):
    cluster = clusters("replicated")
    old = cluster.first
    heir = cluster.join()
    kill(heir)
    seq = old.append([*notes(3), SECRET])["last_seq"]
    old.append(notes(3, start=3))
    assert len(erase(old, "--seq", seq, status=1)["owed"]) == 1
    assert not holders(cluster.broker.store)
    history = old.history()
    kill(old)
    eventually(heir.start().leads)
    assert heir.history()[:-1] == history and heir.json("verify")["erased"] == 1


def test_a_node_that_only_relays_owes_its_broker_nothing(deedlog, broker):
    deedlog.serve("--nats", broker.url)
    seq = deedlog.append([SECRET])["last_seq"]
    broker.stop()
    assert erase(deedlog, "--seq", seq)["owed"] == []
