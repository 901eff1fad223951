import pytest
from harness import Deedlog
from nats_broker import Broker


@pytest.fixture
def deedlog(tmp_path):
    """The binary, on a data directory and a home of its own."""
    instance = Deedlog(tmp_path)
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
    """The folder of the real filesystem server, with its recipes on. It holds plan.txt and notes.txt."""
    folder, server = deedlog.filesystem()
    (folder / "plan.txt").write_text("Friday")
    (folder / "notes.txt").write_text("notes")
    deedlog.configure({"fs": server | {"recipes": "filesystem"}})
    return folder
