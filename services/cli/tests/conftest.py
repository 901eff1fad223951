import pytest
from harness import Deedlog


@pytest.fixture
def deedlog(tmp_path):
    """The binary, on a data directory and a home of its own."""
    instance = Deedlog(tmp_path)
    yield instance
    instance.close()


@pytest.fixture
def anyio_backend():
    return "asyncio"
