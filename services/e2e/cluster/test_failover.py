"""Whatever dies under load, no acknowledged event is lost or doubled, and no two checkpoints conflict."""

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

from canary import CANARY, erase, holders
from gateway_node import GatewayNode
from harness import eventually, notes
from mcp_peers import Fixture, Http
from members import kill
from nats_broker import COMMITS, STREAM


def test_the_loss_of_the_leader_and_then_of_a_broker_loses_nothing(clusters):
    cluster = clusters("replicated", brokers=3)
    old = cluster.first
    heir = cluster.join()
    with cluster.under_load() as load:
        kill(old)
        eventually(heir.leads)
        load.await_progress()
        old.start()

        assert eventually(lambda: cluster.broker.info(COMMITS)).config.num_replicas == 3
        kill(cluster.broker_leading(COMMITS))
    epochs = [term["epoch"] for term in old.terms()]
    assert len(epochs) > 1 and epochs == sorted(set(epochs))
    assert old.json("verifier-key")["verifier_key"] == cluster.verifier_key


def test_a_leader_paused_past_its_lease_acknowledges_nothing_more(clusters):
    cluster = clusters("replicated")
    old = cluster.first
    heir = cluster.join()
    with cluster.under_load() as load:
        old.process.send_signal(signal.SIGSTOP)
        late = old.spawn("append", stdin=subprocess.PIPE)
        late.stdin.write(json.dumps({"kind": "custom.late"}) + "\n")
        late.stdin.close()
        eventually(heir.leads)
        load.await_progress()
        old.process.send_signal(signal.SIGCONT)
        eventually(lambda: not old.leads())
    is_stored = any(entry["kind"] == "custom.late" for entry in heir.entries())
    assert late.poll() != 0 or is_stored


def test_calls_go_on_when_a_gateway_and_the_leader_are_killed(clusters):
    cluster = clusters("replicated")
    old = cluster.first
    heir = cluster.join()
    host, urls = cluster.client()
    fixture = Fixture(host)
    agent = old.key("ana", "agent")
    host.configure({"fx": fixture.entry})
    doomed, kept = (GatewayNode(host, urls.split(","), old.key(name, "gateway")) for name in "ab")
    answered = []

    def call_until(count):
        while len(answered) < count:
            result = Http(kept.url, agent).declare("write", "fx:save", {"n": len(fixture.calls())})
            if not result.get("isError"):
                answered.append(result["_meta"]["deedlog"]["call_id"])

    with ThreadPoolExecutor() as pool, cluster.under_load():
        pool.submit(Http(doomed.url, agent).declare, "read", "fx:wait", {"until": str(host.root / "never")})
        eventually(lambda: fixture.calls("wait"))
        calling = pool.submit(call_until, 30)
        eventually(lambda: len(answered) >= 5)
        kill(doomed)
        eventually(lambda: old.rows("--tool", "wait")[0]["status"] == "unknown" or heir.leads())
        kill(old)
        calling.result(timeout=120)
        call_until(len(answered) + 2)
    rows = heir.rows("--tool", "save")
    assert set(answered) <= {row["id"] for row in rows if row["status"] == "success"}
    assert len(fixture.calls("save")) <= len(rows)


def test_an_unacknowledged_tail_is_not_shown_and_is_set_aside_where_erasure_reaches(clusters):
    cluster = clusters("replicated")
    old = cluster.first
    heir = cluster.join()
    history = old.history()
    secret = {"kind": "custom.secret", "id": "s", "content": {"text": CANARY}}
    kill(cluster.broker)
    waiting = old.spawn("append", stdin=subprocess.PIPE)
    waiting.stdin.write(json.dumps(secret) + "\n")
    waiting.stdin.close()
    eventually(lambda: old.status()["synced"] > len(history))
    assert old.history() == history and old.json("checkpoint")["size"] == len(history)
    assert waiting.poll() != 0
    waiting.kill()
    kill(old)

    cluster.broker.start()
    eventually(heir.leads)
    heir.append([secret])
    old.start()
    cluster.assert_whole()
    (file,) = (old.data / "set-aside").iterdir()
    assert json.loads(json.loads(file.read_text())["content"]) == secret["content"]

    erase(heir, "--seq", next(entry["seq"] for entry in heir.entries() if entry["id"] == "s"))
    eventually(lambda: not holders(cluster.root) and not holders(cluster.broker.store))
    assert json.loads(file.read_text())["id"] == "s"


def test_the_streams_alone_make_a_leader_with_erasures_and_without_an_unfinished_batch(clusters):
    cluster = clusters("replicated")
    old = cluster.first
    old.append(notes(3))
    erase(old, "--seq", old.status()["size"])
    history = old.history()
    eventually(lambda: old.status()["nats"]["seq"] == len(history))
    # The first of a group's two messages, as if the leader had died before the second.
    kill(old)

    async def tear(jetstream):
        last = await jetstream.get_last_msg(COMMITS, "deedlog.main.commits.live")
        label = {name: value for name, value in last.headers.items() if name.startswith("Deedlog-")}
        label |= {"Deedlog-Part": "0", "Deedlog-Parts": "2"}
        await jetstream.publish(last.subject, CANARY.encode(), headers=label)

    cluster.broker.ask(tear)
    assert holders(cluster.broker.store)

    heir = cluster.follower().start()
    eventually(heir.leads)
    assert heir.history()[:-1] == history
    assert heir.json("verify", "--verifier-key", cluster.verifier_key)["erased"] == 1
    hashes = [entry["hash"] for entry in heir.entries()]
    eventually(lambda: [message.headers["Deedlog-Hash"] for message in cluster.broker.messages(0)] == hashes)
    # No seq names the unfinished batch's content, so any erasure takes it.
    erase(heir, "--seq", len(history))
    assert not holders(cluster.broker.store)


def test_ledgers_share_a_broker_and_hand_over_apart(clusters):
    one = clusters("replicated")
    other = clusters("replicated", ledger="other")
    heir = one.join()
    bystander = other.join()
    other.first.append(notes(3))
    one.first.run("stop")
    eventually(heir.leads)
    heir.append(notes(7))
    other.assert_whole()
    assert bystander.status()["origin"] != heir.status()["origin"]
    assert [len(cluster.leader().entries()) - len(cluster.leader().terms()) for cluster in (one, other)] == [
        8,
        4,
    ]


def test_a_broker_that_restarts_under_load_holds_every_entry_again(clusters):
    cluster = clusters("replicated", brokers=3)
    leading = cluster.broker_leading(COMMITS)
    replica = next(broker for broker in cluster.brokers[1:] if broker is not leading)
    with cluster.under_load() as load:
        assert not any("Nats-Expected-Last-Msg-Id" in each.headers for each in cluster.broker.messages(1))
        kill(replica)
        # For longer than the stream remembers ids.
        for _ in range(6):
            load.await_progress()
        replica.start()
    # A replica that has stopped storing still says that it is current, so its files are asked.
    last = cluster.first.entries()[-1]["hash"]
    eventually(lambda: {COMMITS, STREAM} <= holders(replica.store / "jetstream/$G/streams", last))


def test_stray_messages_depose_no_leader_and_alarm_no_follower(clusters):
    cluster = clusters("replicated")
    follower = cluster.join()
    with cluster.under_load():
        cluster.broker.add_strays()
        cluster.broker.add_strays("commits.live")
    assert cluster.first.leads() and len(follower.terms()) == 1
