import pytest
from harness import Deedlog
from hooks import Machine
from members import Cluster, kill, start_brokers
from nats_broker import Broker
from network import Network
from undoing import BY_CALLS


def pytest_addoption(parser):
    """`make soak` raises these."""
    parser.addoption("--kills", type=int, default=12, help="how often the soak kills its node")
    parser.addoption("--faults", type=int, default=4, help="how many faults each sweep draws; 0 for all")
    parser.addoption("--cluster-seeds", type=int, default=3, help="how many clusters are put through faults")
    parser.addoption("--seed", type=int, default=1, help="draws the faults, and the moments of the kills")


@pytest.fixture
def deedlog(tmp_path):
    """The binary, on a data directory and a home of its own."""
    instance = Deedlog(tmp_path)
    yield instance
    instance.close()


@pytest.fixture
def machine(tmp_path):
    """The binary with an empty environment, a home of its own, and a project in that."""
    instance = Machine(tmp_path)
    yield instance
    instance.close()


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def work(deedlog):
    """The folder of the real filesystem server, configured as `fs`. It holds plan.txt."""
    folder, server = deedlog.filesystem()
    (folder / "plan.txt").write_text("Friday")
    deedlog.configure({"fs": server})
    return folder


@pytest.fixture
def broker(tmp_path):
    broker = Broker(tmp_path)
    yield broker
    broker.process.kill()
    broker.process.wait()


@pytest.fixture
def files(deedlog):
    """The folder of the real filesystem server, undone by its own calls. It has plan.txt and notes.txt."""
    folder, server = deedlog.filesystem()
    (folder / "plan.txt").write_text("Friday")
    (folder / "notes.txt").write_text("notes")
    deedlog.configure({"fs": server | {"tools": BY_CALLS}})
    return folder


@pytest.fixture
def clusters(tmp_path):
    """Starts the first member of a ledger. The ledgers of one test share their brokers."""
    running = []
    started = []

    def start(ack, brokers=1, ledger="main", version="old", network=None, **nats):
        """With no `ack`, the default is left to choose."""
        if not running:
            running.extend(start_brokers(tmp_path, brokers, version, network))
        started.append(Cluster(tmp_path, running, ack, ledger, network, **nats))
        return started[-1].start()

    yield start
    for cluster in started:
        cluster.close()
    kill(*running)


@pytest.fixture
def network():
    network = Network()
    yield network
    network.close()
