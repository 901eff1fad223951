"""Three members and three brokers, under seeded partitions, pauses, kills and wipes."""

import random
import threading
import time

import pytest
from cluster_faults import endure, under_work
from harness import eventually
from members import kill

FAULTS_EACH = 3
FENCE = b"Nats-Expected-Last-Sequence"


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        first = metafunc.config.getoption("--seed")
        metafunc.parametrize("seed", range(first, first + metafunc.config.getoption("--cluster-seeds")))


def test_nothing_acknowledged_is_lost_doubled_or_forked(clusters, network, seed):
    cluster = clusters(None, brokers=3, version=["old", "new"][seed % 2], network=network)
    cluster.join()
    cluster.join()
    endure(cluster, random.Random(seed), FAULTS_EACH)


def let_two_followers_claim_at_once(clusters, network, fence):
    """The network holds each claim until the other is on its way too."""
    cluster = clusters("replicated", network=network)
    sent_at = {cluster.join().name().encode(): 0 for _ in range(2)}
    both_sent = threading.Event()

    def carry(data):
        for name in sent_at:
            if b"PUB deedlog.main.commits.live" in data and name in data:
                sent_at[name] = time.monotonic()
                if sent_at[name] - min(sent_at.values()) < 0.5:
                    both_sent.set()
                both_sent.wait(60)
        return data.replace(FENCE, fence)

    with under_work(cluster):
        network.rewrite = carry
        kill(cluster.first)
        assert both_sent.wait(60)
        eventually(lambda: all(len(heir.terms()) > 1 for heir in cluster.members[1:]))
        cluster.first.start()


def test_of_two_claims_at_once_the_fence_lets_one_through(clusters, network):
    let_two_followers_claim_at_once(clusters, network, FENCE)


def test_the_checker_fails_with_the_fence_taken_out(clusters, network):
    with pytest.raises(AssertionError, match="two histories"):
        let_two_followers_claim_at_once(clusters, network, FENCE.replace(b"Nats", b"None"))
