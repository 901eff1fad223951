"""Each row of docs/limits.md holds as it is stated, under a cap on memory and time."""

import pytest
from trials import TRIALS, agents, calls, files, ledger, memory, overload, page, rules, search, snapshots  # noqa: F401
from trials.capped import Capped, sized_server

UNDO = {"undo": {"tool": "save", "arguments": {"value": {"$from": "/arguments/value"}}}}


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    node = Capped(tmp_path_factory.mktemp("limits"))
    node.configure({"fx": sized_server() | {"tools": {"save": UNDO}}}, **calls.HELD)
    yield node.start()
    node.close()


def test_every_row_has_a_trial_and_every_trial_a_row():
    assert sorted(page()) == sorted(TRIALS)


@pytest.mark.parametrize("what", page())
def test_the_limit_holds_and_the_node_serves_on(node, what):
    try:
        TRIALS[what](node, page()[what])
    finally:
        node.close_others()
    node.call("read", "fx:read")
