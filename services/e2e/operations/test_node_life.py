"""Finding, starting, replacing and stopping the node of a data directory."""

import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness import Deedlog, eventually, fetch, intent_call, notes


def is_running(deedlog):
    return deedlog.run("status", status=None).returncode == 0


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_status_stop_verify_and_export_start_nothing(deedlog):
    deedlog.run("status", status=3)
    assert deedlog.json("stop") == {"stopped": False}
    assert "no ledger" in deedlog.run("verify", status=3).stderr
    deedlog.run("export", "--to", deedlog.root / "bundle", status=3)
    assert not list(deedlog.root.iterdir())


def test_a_command_starts_a_background_node_that_opens_no_port(deedlog):
    deedlog.append(notes(2))
    status = deedlog.json("status")
    assert (status["background"], status.get("listen"), status["size"]) == (True, None, 2)
    assert deedlog.data.stat().st_mode & 0o777 == 0o700


@pytest.mark.anyio
async def test_serve_takes_over_from_a_background_node_under_a_connected_editor(deedlog, work):
    async with deedlog.mcp() as editor:

        async def read():
            assert not (await intent_call(editor, "read", "fs:read_text_file", path="plan.txt")).is_error

        await read()
        background = deedlog.json("status")["pid"]
        node, _ = deedlog.serve()
        eventually(lambda: has_ended(background))
        await read()
        assert f"process {node.pid}" in deedlog.run("serve", "--listen", "127.0.0.1:0", status=3).stderr
        deedlog.run("stop")
        await read()
    assert [row["status"] for row in deedlog.rows()] == ["success"] * 3


def test_a_background_node_leaves_when_idle_but_not_while_it_is_watched(deedlog):
    deedlog.env["DEEDLOG_IDLE_SECONDS"] = "1"
    watcher = deedlog.spawn("activity", "watch", stdout=subprocess.PIPE)
    watcher.stdout.readline()
    pid = deedlog.json("status")["pid"]
    with pytest.raises(subprocess.TimeoutExpired):
        watcher.wait(3)
    assert not has_ended(pid)
    watcher.kill()
    eventually(lambda: has_ended(pid))
    assert not (deedlog.data / "node.sock").exists()


def test_a_background_node_leaves_when_its_directory_is_deleted(deedlog):
    deedlog.run("checkpoint")
    pid = deedlog.json("status")["pid"]
    shutil.rmtree(deedlog.data)
    eventually(lambda: has_ended(pid))


def test_a_background_node_takes_the_settings_of_the_last_serve(deedlog):
    key = deedlog.key("viewer", "viewer")
    deedlog.serve()
    deedlog.run("stop")
    deedlog.append(notes(1))
    assert fetch(f"http://{deedlog.json('status')['listen']}/api/v1/activity", key)[0] == 200


def test_a_directory_too_deep_for_a_socket_path_works(tmp_path):
    deep = Deedlog(tmp_path / ("deep folder é " * 8) / ("deeper" * 20))
    try:
        deep.append(notes(1))
        deep.serve()
        assert len(deep.entries()) == deep.json("verify")["entries"] == 1
        assert deep.json("stop")["stopped"]
    finally:
        deep.close()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, "stop"])
def test_a_shutdown_signs_everything_and_exits_0(deedlog, how):
    node, url = deedlog.serve()
    with socket.create_connection(("127.0.0.1", int(url.rsplit(":", 1)[1]))) as stalled:
        stalled.sendall(b"GET /healthz HTTP/1.1\r\n")
        deedlog.append(notes(5))
        deedlog.run("stop") if how == "stop" else node.send_signal(how)
        assert node.wait() == 0
    assert deedlog.json("verify")["signed"] == 5
    assert not (deedlog.data / "node.sock").exists()


def test_a_serve_that_cannot_start_says_why(deedlog):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert f"cannot listen on {address}" in deedlog.run("serve", "--listen", address, status=3).stderr
    assert "NATS URL" in deedlog.run("serve", "--listen", ":0", "--nats", "ftp://127.0.0.1", status=2).stderr
    assert not is_running(deedlog)
