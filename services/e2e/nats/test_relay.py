"""Every entry reaches JetStream, in order and once, whatever befalls the broker."""

import shutil
import signal

import pytest
from harness import Deedlog, eventually, notes
from nats_broker import STREAM, Broker
from nats_client import stored


def assert_mirrors(broker, deedlog):
    entries = [(str(e["seq"]), e["hash"], f"deedlog.main.events.{e['kind']}") for e in deedlog.entries()]
    eventually(lambda: deedlog.json("status")["nats"]["seq"] == len(entries))
    messages = broker.messages(len(entries))
    assert [(m.headers["Deedlog-Seq"], m.headers["Deedlog-Hash"], m.subject) for m in messages] == entries
    return messages


def test_entries_are_relayed_in_order_once_and_without_content(deedlog, broker):
    deedlog.append(notes(700))
    deedlog.serve("--nats", broker.url)
    deedlog.append([{"kind": "custom.a.b", "facts": {"fact": "shown"}, "content": {"text": "canary"}}])
    messages = assert_mirrors(broker, deedlog)
    assert b"shown" in messages[-1].data and b"canary" not in messages[-1].data
    assert [m.headers["Deedlog-Seq"] for m in messages if "Deedlog-Batch-End" in m.headers] == ["700", "701"]


def test_a_node_killed_while_relaying_repeats_nothing(deedlog, broker):
    for life in range(3):
        node, _ = deedlog.serve("--nats", broker.url)
        deedlog.append(notes(1000, start=life * 1000))
        node.kill()
        node.wait()
    deedlog.serve("--nats", broker.url)
    assert_mirrors(broker, deedlog)


def test_appends_go_on_while_the_broker_is_down_or_frozen_and_it_is_caught_up(deedlog, broker):
    broker.stop()
    deedlog.serve("--nats", broker.url)
    deedlog.append(notes(10))
    assert deedlog.json("status")["nats"]["problem"]
    broker.start()
    assert_mirrors(broker, deedlog)

    broker.process.send_signal(signal.SIGSTOP)
    deedlog.append(notes(10, start=10))
    eventually(lambda: deedlog.json("status")["nats"].get("problem"))
    deedlog.append(notes(10, start=20))
    broker.process.send_signal(signal.SIGCONT)
    assert_mirrors(broker, deedlog)


def test_a_wiped_or_purged_stream_is_refilled_with_no_new_append(deedlog, broker):
    deedlog.serve("--nats", broker.url)
    deedlog.append(notes(20))
    assert_mirrors(broker, deedlog)
    broker.stop()
    shutil.rmtree(broker.store)
    broker.start()
    assert_mirrors(broker, deedlog)
    broker.ask(lambda jetstream: jetstream.purge_stream(STREAM))
    assert_mirrors(broker, deedlog)


def test_a_broker_rolled_back_is_refilled_and_its_consumer_goes_on(deedlog, broker):
    def consume(count):
        async def fetch(jetstream):
            consumer = await jetstream.pull_subscribe("deedlog.main.events.>", "reader")
            seqs = []
            while len(seqs) < count:
                for message in await consumer.fetch(count - len(seqs), timeout=60):
                    seqs.append(int(message.headers["Deedlog-Seq"]))
                    await message.ack_sync(60)
            return seqs

        return broker.ask(fetch)

    deedlog.serve("--nats", broker.url)
    deedlog.append(notes(50))
    assert_mirrors(broker, deedlog)
    assert consume(50) == list(range(1, 51))
    broker.stop()
    backup = shutil.copytree(broker.store, broker.root / "backup")
    broker.start()
    deedlog.append(notes(50, start=50))
    assert_mirrors(broker, deedlog)

    broker.stop()
    shutil.rmtree(broker.store)
    backup.rename(broker.store)
    broker.start()
    deedlog.append(notes(20, start=100))
    assert_mirrors(broker, deedlog)
    assert consume(70) == list(range(51, 121))


def test_another_ledgers_stream_is_left_alone(deedlog, broker):
    deedlog.serve("--nats", broker.url)
    deedlog.append(notes(3))
    assert_mirrors(broker, deedlog)
    other = Deedlog(deedlog.root / "other")
    try:
        other.append(notes(5))
        other.serve("--nats", broker.url)
        eventually(lambda: "not this ledger's" in other.json("status")["nats"]["problem"])
        assert_mirrors(broker, deedlog)
    finally:
        other.close()


def test_a_stray_message_stops_neither_the_relay_nor_the_views(deedlog, broker):
    deedlog.serve("--nats", broker.url)
    deedlog.append(notes(3))
    assert_mirrors(broker, deedlog)
    broker.add_strays()
    deedlog.append(notes(3, start=3))
    assert_mirrors(broker, deedlog)

    deedlog.run("stop")
    broker.add_strays()
    broker.ask(lambda jetstream: jetstream.purge_stream("DEEDLOG-CHECKPOINTS_MAIN"))
    deedlog.serve("--nats", broker.url)
    eventually(lambda: stored(broker.url, "deedlog.main.checkpoints"))
    assert_mirrors(broker, deedlog)


@pytest.mark.parametrize("version", ["old", "new"])
def test_strays_on_three_brokers_make_the_relay_skip_nothing(clusters, version):
    cluster = clusters("local", brokers=3, version=version)
    node = cluster.first
    for start in range(0, 200, 50):
        assert_mirrors(cluster.broker, node)
        cluster.broker.add_strays()
        node.append(notes(50, start))
    assert_mirrors(cluster.broker, node)

    # As a stray leaves it that takes the place of one message among several in flight.
    node.run("stop")
    gap = cluster.broker.messages(1)[-5].metadata.sequence.stream
    cluster.broker.ask(lambda jetstream: jetstream.delete_msg(STREAM, gap))
    eventually(node.start().leads)
    assert_mirrors(cluster.broker, node)


@pytest.mark.parametrize(("version", "says"), [("old", "lacks"), ("new", "may lack")])
def test_status_and_doctor_name_a_broker_that_does_not_sync(clusters, version, says):
    node = clusters(None, version=version).first
    warning = f"broker n0 {says} `sync_interval: always`"
    eventually(lambda: warning in node.run("status").stdout)
    assert warning in node.run("doctor").stdout


def test_a_broker_that_tells_its_settings_is_named_only_while_it_does_not_sync(deedlog):
    subject = '"$SYS.REQ.SERVER.PING.VARZ"'
    accounts = f"""
        system_account: SYS, no_auth_user: anyone
        accounts {{
          SYS {{ exports: [{{ service: {subject}, response_type: stream }}] }}
          A {{
            jetstream: enabled, users: [{{ user: anyone, password: unused }}]
            imports: [{{ service: {{ account: SYS, subject: {subject} }} }}]
          }}
        }}"""
    for interval, warnings in (('"2m"', ["broker n lacks"]), ("always", [])):
        (config := deedlog.root / "nats.conf").write_text(
            f"jetstream {{ sync_interval: {interval} }}{accounts}"
        )
        broker = Broker(deedlog.root, "-n", "n", "--config", config, version="new")
        deedlog.processes.append(broker.process)
        deedlog.configure(nats={"url": broker.url})
        assert [line[:14] for line in deedlog.json("doctor")["broker_warnings"]] == warnings
        broker.stop()
