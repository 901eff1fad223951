"""With no setting, appends are replicated as soon as that lets a follower take over."""

import pytest
from canary import CANARY, erase, holders
from harness import Deedlog, eventually, notes
from members import kill
from nats_broker import COMMITS


@pytest.mark.parametrize("version", ["old", "new"])
def test_the_switch_is_recorded_and_never_reverts(clusters, version):
    cluster = clusters(None, brokers=3, version=version)
    old = cluster.first
    reader = cluster.join(signs=False)
    old.append(notes(10))
    cluster.level(reader)
    assert old.ack() == "local" and old.terms() == [] and not cluster.broker.info(COMMITS)

    heir = cluster.follower()
    with cluster.under_load() as load:
        heir.start()
        eventually(heir.terms)
        assert [term["replicated"] for term in heir.terms()] == [True]
        kill(old)
        eventually(heir.leads)
        load.await_progress()
    kill(heir, reader)
    eventually(heir.start().leads)
    heir.run("retire", old.name())
    assert heir.ack() == "replicated" and all(term["replicated"] for term in heir.terms())


@pytest.mark.parametrize(("ack", "brokers"), [("local", 3), (None, 1)])
def test_an_explicit_local_and_a_lone_broker_stay_local(clusters, ack, brokers):
    cluster = clusters(ack, brokers)
    cluster.join()
    with cluster.under_load():
        pass
    assert cluster.first.ack() == "local" and cluster.first.terms() == []


def test_going_back_to_local_takes_the_content_off_the_brokers(clusters):
    cluster = clusters("replicated")
    leader = cluster.first
    seq = leader.append([{"kind": "custom.secret", "content": {"text": CANARY}}])["last_seq"]
    leader.run("stop")
    leader.configure(nats=cluster.nats | {"ack": "local"})
    eventually(leader.start().leads)
    assert [term["replicated"] for term in leader.terms()] == [True, False]
    erase(leader, "--seq", seq)
    assert not holders(cluster.broker.store)


def test_a_replicated_ledgers_backup_restores_to_a_node_that_runs_alone(clusters, tmp_path):
    leader = clusters("replicated").first
    leader.append(notes(3))
    leader.run("backup", "--to", tmp_path / "backup")
    alone = Deedlog(tmp_path / "alone")
    alone.env["XDG_STATE_HOME"] = leader.env["XDG_STATE_HOME"]
    try:
        alone.run("restore", "--from", tmp_path / "backup")
        assert alone.append(notes(4))["appended"] == 1
    finally:
        alone.close()
