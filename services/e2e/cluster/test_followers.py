"""A follower holds what the leader holds, serves it, and stops at a fork."""

import json
import shutil

import pytest
from canary import CANARY, erase, holders
from harness import eventually, fetch, notes, published_call
from members import Member
from nats_broker import COMMITS
from rpc import Rpc

BOTH = pytest.mark.parametrize("ack", ["local", "replicated"])


@BOTH
def test_a_follower_serves_reads_and_proofs_and_refuses_writes(clusters, ack):
    cluster = clusters(ack)
    leader = cluster.first
    leader.append(notes(1100) + published_call("c1", content={"reason": "to see"}))
    follower = cluster.join(signs=False)
    leader.append([{"kind": "custom.large", "content": {"text": "é" * 600_000}}])
    cluster.assert_whole()

    assert follower.rows() == leader.rows() != []
    (receipt := follower.root / "receipt").write_text(follower.run("receipt", 700).stdout)
    follower.run("verify", "--receipt", receipt, "--verifier-key", cluster.verifier_key)
    assert not (follower.data / "signing.key").exists()
    size = leader.status()["size"]
    shown = {"url": follower.url, "seq": size, "lag": 0, "can_lead": False}
    eventually(lambda: shown.items() <= leader.status()["followers"][0].items())
    assert follower.status()["cluster"]["leader"] == leader.url

    admin = leader.key("admin", "admin")
    cluster.level(follower)
    rpc = Rpc(follower.url, admin)
    assert rpc.code("Ledger/Append", events=[{"kind": "custom.note"}]) == "UNAVAILABLE"
    assert rpc.code("Gateway/Attach", gateway_id="g") == "UNAVAILABLE"
    assert leader.url in follower.run("append", stdin='{"kind": "custom.note"}', status=3).stderr
    call = json.dumps({"name": "commit_memory", "arguments": {"text": "tea"}}).encode()
    for path, body in (("call", call), ("keys", b'{"name": "k", "role": "viewer"}')):
        assert f"the leader is at {leader.url}" in str(fetch(f"{follower.url}/api/v1/{path}", admin, body))
    assert "follower" in follower.run("signing-key", "rotate", status=3).stderr
    assert "--signing-key" in follower.run("promote", status=1).stderr
    assert [fetch(f"{member.url}/readyz")[0] for member in (leader, follower)] == [200, 503]
    leader.run("keys", "revoke", "admin")
    eventually(lambda: rpc.code("Admin/Status") == "UNAUTHENTICATED")


@pytest.mark.parametrize("has_key", [True, False])
def test_what_the_stream_lacks_comes_from_the_leader(clusters, has_key):
    cluster = clusters("replicated")
    for start in (0, 30, 60):
        cluster.first.append(notes(30, start))
    cluster.broker.ask(lambda jetstream: jetstream.purge_stream(COMMITS, keep=1))
    cluster.first.append(notes(5, 90))
    follower = cluster.follower()
    if not has_key:
        del follower.env["DEEDLOG_KEY"]
    follower.start()
    cluster.assert_whole()


@pytest.mark.parametrize(
    ("ack", "brokers", "version"), [("local", 1, "old"), ("replicated", 3, "old"), ("replicated", 3, "new")]
)
def test_erasure_reaches_the_follower_and_every_file_of_the_brokers(clusters, ack, brokers, version):
    cluster = clusters(ack, brokers, version=version)
    leader = cluster.first
    follower = cluster.join()
    seq = leader.status()["size"] + 2
    large = {"kind": "custom.secret", "content": {"text": f"{CANARY} " * 150_000}}
    leader.append([*notes(1), large, *notes(1, start=1)])
    cluster.level(follower)
    assert holders(follower.data) == {"ledger"}
    assert bool(holders(cluster.broker.store)) == (ack == "replicated")

    erase(leader, "--seq", seq)
    assert not holders(cluster.root.parent)
    cluster.assert_whole()
    assert follower.json("verify")["erased"] == 1


def test_a_follower_stops_with_an_alarm_at_a_fork(clusters):
    cluster = clusters("local")
    leader = cluster.first
    follower = cluster.join()
    leader.run("stop")
    backup = shutil.copytree(leader.data, leader.root / "backup")
    eventually(leader.start().leads)
    leader.append(notes(2))
    cluster.level(follower)
    history = follower.history()

    # Whoever holds the signing key rolls the leader back, and writes another history.
    leader.run("stop")
    shutil.rmtree(leader.data)
    backup.rename(leader.data)
    (leader.data / "cluster.json").unlink()
    leader.configure()
    leader.append(notes(3, start=10))
    leader.configure(nats=cluster.nats)
    cluster.broker.ask(lambda jetstream: jetstream.delete_stream("DEEDLOG_MAIN"))
    leader.start()

    assert "fork at entry" in eventually(lambda: follower.status().get("failure"))
    assert follower.history() == history
    assert "fork" in follower.run("promote", status=1).stderr
    eventually(lambda: any("fork" in (each["problem"] or "") for each in leader.status()["followers"]))


def test_a_follower_joins_by_the_present_key_and_by_no_other(clusters, deedlog):
    cluster = clusters("local")
    cluster.first.append(notes(3))
    rotated = cluster.first.json("signing-key", "rotate")["verifier_key"]
    stranger = deedlog.json("verifier-key")["verifier_key"]
    joining = Member(cluster.root / "refused", cluster.nats)
    flags = ["serve", "--listen", joining.address, "--follow", cluster.first.url, "--verifier-key"]
    assert "DEEDLOG_KEY" in joining.run(*flags, rotated, status=1).stderr
    assert "never signed" in joining.run(*flags, stranger, status=1, env={"DEEDLOG_KEY": cluster.key}).stderr

    cluster.verifier_key = rotated
    cluster.join()
    cluster.assert_whole()


def test_no_node_starts_on_a_members_directory_unless_as_a_member(clusters):
    cluster = clusters("local")
    follower = cluster.join()
    for member in (follower, cluster.first):
        eventually((member.data / "cluster.json").exists)
        member.run("stop")
        member.configure()
        assert "cluster member" in member.run("log", status=3).stderr
        assert "--nats" in member.run("serve", "--listen", member.address, status=2).stderr
        assert member.status() == {}
