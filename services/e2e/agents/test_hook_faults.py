"""Nothing acts unrecorded, and nobody is locked out."""

import json
import os
import re
import shlex
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import eventually
from hooks import EVENTS, HOOK, denial


def break_data(machine):
    machine.data.parent.mkdir(parents=True)
    machine.data.write_text("not a folder")


def pauses(machine):
    return [entry["facts"] for entry in machine.entries() if entry["kind"] == "hook.paused"]


@pytest.mark.parametrize("client", EVENTS)
def test_with_no_ledger_only_the_hook_before_a_tool_denies(machine, client):
    break_data(machine)
    session = machine.session(client)
    why = session.denial(session.shell("ls"))
    assert all(
        words in why for words in (str(machine.data), "deedlog hook pause 1h", "deedlog init --revert")
    )
    session.finish(session.shell("ls"))
    assert not any([session.send("start"), session.send("prompt", prompt="Hello"), session.send("stop")])


@pytest.mark.parametrize("client", EVENTS)
def test_a_payload_that_cannot_be_read_denies_a_tool_and_nothing_else(machine, client):
    _, prompt, before, *_ = EVENTS[client]
    for payload in (b"", b"{", b"[]", b"\xff\x00", b"{}", b"[" * 100_000):
        assert "cannot be read" in denial(client, machine.hook(client, payload, before))
        assert "cannot be read" in denial(client, machine.hook(client, payload))
        assert not machine.hook(client, payload, prompt)
    assert not machine.hook(client, f'{{"hook_event_name":"{prompt}","prompt":"cut sho'.encode())


def test_a_config_at_fault_denies_and_names_its_line(machine):
    machine.configure(hooks={"exlude": []})
    session = machine.session()
    assert 'did you mean "exclude"' in session.denial(session.shell("ls"))


def test_a_node_that_hangs_and_a_payload_that_never_ends_are_denied_in_time(machine):
    session = machine.session()
    session.make(session.shell("ls"))
    pid = machine.json("status")["pid"]
    os.kill(pid, signal.SIGSTOP)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    try:
        with subprocess.Popen([HOOK, "codex", "PreToolUse"], env=machine.env, **pipes) as waiting:
            with ThreadPoolExecutor() as pool:
                prompt = pool.submit(session.send, "prompt", prompt="Hello")
                assert "no answer for 15 seconds" in session.denial(session.shell("ls"))
                assert prompt.result() is None
            assert "no answer" in denial("codex", json.load(waiting.stdout))
    finally:
        os.kill(pid, signal.SIGCONT)


def test_a_pause_needs_no_node_and_its_gap_is_recorded_once(machine):
    break_data(machine)
    machine.run("hook", "pause", "1h")
    session = machine.session()
    assert session.denial(session.shell("rm a")) is None
    assert machine.hook("claude", b"{") is None
    machine.data.unlink()
    assert "PAUSED" in machine.run("doctor").stdout
    assert machine.json("hook", "resume") == {"was_paused": True}
    for _ in range(2):
        session.make(session.shell("ls"))
    [gap] = pauses(machine)
    assert 0 < gap["until"] - gap["from"] < 3600e6
    assert machine.statuses() == ["success"] * 2


def test_the_pause_that_a_denial_advises_is_the_one_that_its_hook_heeds(machine):
    places = ("--config", machine.root / "gone file.json", "--data", machine.root / "other")
    session = machine.session("claude", *places)
    advised = re.search("`deedlog (hook pause .*?)`", session.denial(session.shell("ls")))[1]
    machine.run(*shlex.split(advised))
    assert session.denial(session.shell("ls")) is None


def test_a_pause_ends_by_itself(machine):
    machine.run("hook", "pause", "1s")
    session = machine.session()
    [gap] = eventually(lambda: session.send("start") or pauses(machine))
    assert gap["until"] - gap["from"] == 1e6
    assert "from 1s to 7d" in machine.run("hook", "pause", "8d", status=2).stderr


def test_a_folder_is_left_out_by_where_the_conversation_began(machine):
    private = machine.home / "private"
    machine.configure(hooks={"exclude": ["~/private"]})
    inside = machine.session(folder=private / "diary")
    inside.make(inside.shell("cat today"))
    assert not machine.data.exists()
    for session in (
        machine.session(folder=machine.home / "private-not"),
        machine.session(folder=private, env={"CLAUDE_PROJECT_DIR": str(machine.project)}),
    ):
        session.make(session.shell("ls"))
    assert machine.statuses() == ["success"] * 2


def test_status_and_doctor_give_size_and_growth(machine):
    session = machine.session()
    session.make(session.shell("ls"))
    disk = machine.json("status")["disk"]
    assert disk["used_bytes"] == disk["growth_bytes_per_day"] > 0
    assert "growing by" in machine.run("status").stdout
    machine.run("stop")
    assert machine.json("doctor")["disk"]["free_bytes"] > 0
