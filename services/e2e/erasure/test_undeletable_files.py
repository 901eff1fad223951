"""An erasure is owed for as long as a file that may hold the content cannot be deleted."""

import pytest
from canary import CANARY, UNCOMPRESSED, holders
from fault_rig import FaultRig, Node
from harness import eventually


def cannot_delete(deedlog, file):
    """Goes before a command. A folder is emptied by its files' bare names."""
    paths = ["-P", file, "-P", file.name]
    fault = ["-e", "trace=unlink,unlinkat", "-e", "inject=unlink,unlinkat:error=EPERM"]
    return ["strace", "-D", "-f", "-qq", "-o", deedlog.root / "trace", *fault, *paths]


@pytest.mark.parametrize("kind", ["log", "sst"])
def test_an_erasure_is_owed_across_restarts_until_the_ledgers_file_is_gone(deedlog, kind):
    deedlog.configure(**UNCOMPRESSED)
    key = deedlog.key("admin", "admin")
    deedlog.append([{"kind": "custom.note", "content": {"text": CANARY}}])
    if kind == "sst":
        deedlog.run("stop")
        deedlog.run("checkpoint")
    deedlog.run("stop")
    [file] = [file for file in deedlog.data.glob(f"ledger/*.{kind}") if CANARY.encode() in file.read_bytes()]
    assert_owed_until_gone(deedlog, key, file, {"seq": 2})
    assert not holders(deedlog.data)


@pytest.mark.parametrize("rebuilt", [False, True], ids=["kept", "rebuilt"])
def test_an_erasure_is_owed_across_restarts_until_the_indexs_file_is_gone(deedlog, rebuilt):
    key = deedlog.key("admin", "admin")
    with Node(deedlog, key).ready() as node:
        memory = FaultRig.remember(node, f"I take {CANARY} tea")
        node.ask("stop", {})
        node.process.wait()
    index = deedlog.data / "projections/memory-search"
    [file] = index.glob("*.term")
    if rebuilt:
        for name in ("meta.json", ".managed.json"):
            (index / name).unlink()
    assert_owed_until_gone(deedlog, key, file, {"memory_id": memory})


def assert_owed_until_gone(deedlog, key, file, target):
    for _ in range(2):
        with Node(deedlog, key, cannot_delete(deedlog, file)).ready() as node:
            assert file.name in str(node.ask("erase", {"target": target, "reason": "asked"})["owed"])
            assert node.ask("status")["erasures_owed"] and file.exists()
    with Node(deedlog, key).ready() as node:
        eventually(lambda: node.ask("status")["erasures_owed"] == 0)
    assert not file.exists()
