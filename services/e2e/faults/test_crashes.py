"""kill -9 and failed writes. Reading a FIFO holds the real filesystem server in the middle of a call."""

import asyncio
import os
import re
import resource
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from harness import BINARY, eventually, fetch, intent_call, notes, published_call
from rpc import Rpc


def test_kill_9_under_concurrent_appends_loses_no_acknowledged_event(deedlog):
    key = deedlog.key("writer", "publisher")
    acknowledged = {}

    def write(append, name):
        for batch in range(2000):
            events = [
                {"id": f"{name}-{batch}-{n}", "kind": "custom.note", "content": b"{}"} for n in range(3)
            ]
            try:
                acknowledged.update(
                    {at.id: (at.seq, at.hash.hex()) for at in append(events=events).positions}
                )
            except grpc.RpcError:
                return

    for life in range(1, 4):
        node, url = deedlog.serve()
        append = Rpc(url, key).method("Ledger/Append")
        enough = len(acknowledged) + 600
        with ThreadPoolExecutor(32) as pool:
            writers = [pool.submit(write, append, f"{life}-{writer}") for writer in range(32)]
            eventually(lambda enough=enough: len(acknowledged) >= enough)
            node.kill()
        node.wait()
        assert not any(writer.exception() for writer in writers)
        assert deedlog.json("verify")["ok"]

    kept = {e["id"]: (e["seq"], e["hash"]) for e in deedlog.entries() if e["kind"] == "custom.note"}
    assert acknowledged.items() <= kept.items()
    assert all(f"{name[:-1]}{n}" in kept for name in kept for n in range(3)), "a batch was torn"


def test_each_acknowledged_append_has_reached_the_disk(deedlog):
    """kill -9 spares the page cache, so only the system calls can show a real sync."""
    trace = deedlog.root / "trace"
    tracing = ["strace", "-f", "-y", "-e", "trace=fsync,fdatasync", "-o", trace]
    deedlog.processes.append(subprocess.Popen([*tracing, BINARY, "serve", "--listen", ":0"], env=deedlog.env))
    eventually(lambda: deedlog.run("status", status=None).returncode == 0)

    def syncs():
        return len(re.findall(r"sync\(\d+<.*/ledger/\d+\.log>", trace.read_text()))

    for event in notes(5):
        before = syncs()
        deedlog.append([event])
        assert syncs() == before + 1
    deedlog.run("stop")


def begin_call(deedlog, work):
    """A `call` whose upstream is in the middle of reading, and the FIFO's other end."""
    os.mkfifo(work / "pipe")
    caller = deedlog.spawn(
        "call", "tool-read", "fs:read_text_file", "-j", '{"path":"pipe"}', stdout=subprocess.PIPE
    )
    return caller, open(work / "pipe", "w")


def statuses(deedlog):
    return [row["status"] for row in deedlog.rows()]


@pytest.mark.anyio
async def test_the_upstream_hears_nothing_until_the_decision_is_recorded(deedlog, work):
    node, _ = deedlog.serve()
    async with deedlog.mcp() as client:
        await intent_call(client, "read", "fs:read_text_file", path="plan.txt")
        node.send_signal(signal.SIGSTOP)
        # Its threads run on for a moment after the signal is sent.
        os.waitpid(node.pid, os.WUNTRACED)
        call = asyncio.create_task(
            intent_call(client, "destructive", "fs:write_file", path="new", content="x")
        )
        await asyncio.sleep(1)
        acted = (work / "new").exists()
        node.send_signal(signal.SIGCONT)
        assert not (await call).is_error
    assert not acted and (work / "new").exists()


def test_a_call_whose_gateway_is_killed_shows_as_unknown(deedlog, work):
    caller, pipe = begin_call(deedlog, work)
    with pipe:
        assert statuses(deedlog) == ["running"]
        caller.kill()
        eventually(lambda: statuses(deedlog) == ["unknown"])
    assert deedlog.entries()[-1]["facts"] == {"cause": "gateway_lost"}


def test_a_call_whose_node_and_gateway_are_killed_shows_as_unknown(deedlog, work):
    node, url = deedlog.serve()
    call = Rpc(url, deedlog.key("ed", "agent")).method("Gateway/CallTool")
    request = '{"name":"fs:read_text_file","args":{"path":"pipe"},"intent":{"operation_type":"read"}}'
    os.mkfifo(work / "pipe")
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(call, name="call_tool_read", arguments_json=request)
        with open(work / "pipe", "w"):
            node.kill()
            node.wait()
        assert isinstance(answer.exception(), grpc.RpcError)
    eventually(lambda: statuses(deedlog) == ["unknown"])
    assert deedlog.json("verify")["ok"]


def test_a_gateway_that_outlives_its_node_still_records_the_outcome(deedlog, work):
    node, _ = deedlog.serve()
    caller, pipe = begin_call(deedlog, work)
    with pipe:
        node.kill()
        node.wait()
        pipe.write("late")
    assert caller.communicate()[0] == "late\n"
    assert statuses(deedlog) == ["success"]


def test_a_published_call_is_unknown_from_its_deadline_on(deedlog):
    deedlog.append(published_call("open", "running") + published_call("overdue", "running", deadline=1))
    eventually(lambda: statuses(deedlog) == ["unknown", "running"])


def test_summary_list_and_a_rebuild_agree_after_kill_9(deedlog):
    node, _ = deedlog.serve()
    calls = [published_call(n, ["success", "error", "blocked"][n % 3], server="s") for n in range(120)]
    deedlog.append(sum(calls, []))
    before = deedlog.rows(), deedlog.json("activity", "summary")
    assert len(before[0]) == before[1]["total"] == 120
    node.kill()
    node.wait()
    assert (deedlog.rows(), deedlog.json("activity", "summary")) == before

    projections = deedlog.data / "projections"
    for harm in (
        lambda: max(projections.glob("activity/*.sst")).write_text("garbage"),
        lambda: [file.write_text("garbage") for file in projections.rglob("*") if file.is_file()],
        lambda: shutil.rmtree(projections),
    ):
        deedlog.run("stop")
        harm()
        assert deedlog.json("verify")["entries"] == 200
        assert deedlog.json("export", "--to", deedlog.root / "bundle")["entries"] == 200
        assert (deedlog.rows(), deedlog.json("activity", "summary")) == before


def test_after_a_failed_write_nothing_is_appended_or_called_until_a_restart(deedlog, work):
    node, url = deedlog.serve()
    eventually(lambda: [entry for entry in deedlog.entries() if entry["kind"] == "catalog.pinned"])
    rpc = Rpc(url, deedlog.key("admin", "admin"))
    size = deedlog.append(notes(3))["last_seq"]
    usual = resource.prlimit(node.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(node.pid, resource.RLIMIT_FSIZE, (100_000, usual[1]))
    large = {"kind": "custom.note", "id": "large", "content": b"x" * 200_000}
    assert rpc.code("Ledger/Append", events=[large]) == "INTERNAL"
    resource.prlimit(node.pid, resource.RLIMIT_FSIZE, usual)

    assert "restart the node" in deedlog.run("append", stdin='{"kind":"custom.note"}', status=1).stderr
    deedlog.run("call", "tool-destructive", "fs:write_file", "-j", '{"path":"new","content":""}', status=3)
    assert not (work / "new").exists()
    assert deedlog.json("status")["failure"]
    assert (fetch(f"{url}/healthz")[0], fetch(f"{url}/readyz")[0]) == (200, 503)
    eventually(lambda: rpc("grpc.health.v1.Health/Check").status == 2)
    assert len(deedlog.entries()) == size

    deedlog.run("stop")
    assert deedlog.append(notes(4)) == {"appended": 1, "duplicates": 3, "last_seq": size + 1}
    assert deedlog.json("verify")["entries"] == size + 1
