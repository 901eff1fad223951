"""A member that is cut off stops saying and serving what may no longer be true."""

from canary import CANARY, erase, holders
from harness import eventually, fetch, notes
from members import kill
from nats_broker import COMMITS
from open_streams import mcp_session


def test_a_follower_serves_no_key_until_it_has_heard_what_it_missed(clusters, network):
    cluster = clusters("replicated", network=network)
    leader = cluster.first
    follower = cluster.join(signs=False)
    auditor = leader.key("ana", "auditor")
    agent = leader.key("bot", "agent")
    seq = leader.append([{"kind": "custom.secret", "content": {"text": CANARY}}])["last_seq"]
    entries = f"{follower.url}/api/v1/entries"
    eventually(lambda: CANARY in str(fetch(entries, auditor)))
    wait_for_end = mcp_session(follower.url, agent)

    network.cut([follower], cluster.broker_names())
    wait_for_end()
    assert {fetch(url, auditor)[0] for url in (entries, f"{follower.url}/api/v1/status")} == {503}
    assert follower.entries() and follower.json("verify")["ok"]
    leader.run("keys", "revoke", "ana")
    [owed] = erase(leader, "--seq", seq, status=1)["owed"]
    assert f"member {follower.name()}" in owed

    network.mend()
    assert eventually(lambda: (status := fetch(entries, auditor)[0]) != 503 and status) == 401
    eventually(lambda: leader.status()["still_owing"] == [])
    assert not holders(cluster.root.parent)


def test_a_leader_steps_down_with_its_lease(clusters, network):
    cluster = clusters("replicated", network=network)
    old = cluster.first
    heir = cluster.join()
    viewer = old.key("ana", "viewer")
    network.cut([old], cluster.broker_names())
    eventually(heir.leads)
    assert fetch(f"{old.url}/api/v1/status", viewer)[0] == 503
    assert not old.leads() and fetch(f"{old.url}/readyz")[0] == 503
    network.mend()
    cluster.assert_whole()


def test_a_cut_route_deposes_no_leader_and_stops_no_append(clusters, network):
    cluster = clusters(None, brokers=3, version="new", network=network)
    cluster.join()
    leading = cluster.broker_leading(COMMITS).name
    other = next(name for name in cluster.broker_names() if name != leading)
    with cluster.under_load() as load:
        network.cut([leading], [other])
        for _ in range(20):
            load.await_progress()
        network.mend()
    assert len(cluster.first.terms()) == 1


def test_followers_copy_from_each_other_while_none_leads(clusters):
    cluster = clusters("local")
    behind = cluster.join()
    ahead = cluster.join(signs=False)
    kill(behind)
    cluster.first.append(notes(5))
    cluster.level(ahead)
    kill(cluster.first)
    eventually(lambda: fetch(f"{ahead.url}/api/v1/status", cluster.key)[0] == 503)
    behind.start()
    eventually(lambda: behind.history() == ahead.history())
