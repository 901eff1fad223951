"""The wheel and the npm packages install in one line with no compiler, and an upgrade needs no other step."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import harness
import hooks
import pytest
from harness import CACHE
from packages import packed
from test_main_job import test_calls_are_decided_recorded_listed_and_verified as main_job

TOOLS = Path(sys.executable).parent
ALL_THAT_IT_HAS = ["node", "npm", "sh", "env", "uname", "readlink", "mcp-server-filesystem"]


def install_line(installer, folder):
    [wheel] = folder.glob("*.whl")
    return {
        "uv": [TOOLS / "uv", "tool", "install", "--offline", "--force", "--python", sys.executable, wheel],
        "pipx": [TOOLS / "pipx", "install", "--force", wheel],
        "npm": ["npm", "install", "--global", "--offline", "--force", *folder.glob("*.tgz")],
    }[installer]


@pytest.mark.parametrize("installer", ["uv", "pipx", "npm"])
@pytest.mark.anyio
async def test_it_does_the_main_job_and_survives_an_upgrade(
    installer, machine, tmp_path_factory, monkeypatch
):
    commands = machine.home / ".local/bin"
    commands.mkdir(parents=True)
    for name in ALL_THAT_IT_HAS:
        (commands / name).symlink_to(shutil.which(name))
    machine.env |= {"PATH": str(commands), "npm_config_prefix": str(commands.parent)}
    installing = machine.env | {"PATH": f"{commands}:{TOOLS}", "UV_OFFLINE": "1"}
    line = install_line(installer, packed(tmp_path_factory))
    subprocess.run(line, env=installing, cwd=machine.home, check=True)
    machine.command = [commands / "deedlog"]
    monkeypatch.setattr(harness, "BINARY", commands / "deedlog")

    folder, server = machine.filesystem()
    (folder / "plan.txt").write_text("Friday")
    machine.configure({"fs": server})
    await main_job(machine, folder, "stdio")
    first = machine.json("status")["pid"]
    assert str(CACHE) not in Path(f"/proc/{first}/maps").read_text()

    machine.run("init", "--client", "claude", "--write")
    [group] = json.loads((machine.home / ".claude/settings.json").read_text())["hooks"]["PreToolUse"]
    hook = Path(shlex.split(group["hooks"][0]["command"])[0])
    entry = Path(json.loads((machine.home / ".claude.json").read_text())["mcpServers"]["deedlog"]["command"])
    subprocess.run(line, env=installing, cwd=machine.home, check=True)
    note_version(machine, "0.1.9")
    for program in (hook, entry):
        assert program.is_relative_to(machine.home) and program.read_bytes().startswith(b"\x7fELF")
    monkeypatch.setattr(hooks, "HOOK", hook)
    session = machine.session()
    session.make(session.shell("ls"))
    assert machine.rows()[0]["summary"] == "ls"
    assert machine.json("status")["pid"] != first


def test_the_checksums_cover_each_file(tmp_path_factory):
    folder = packed(tmp_path_factory)
    checked = subprocess.check_output(["sha256sum", "--check", "SHA256SUMS"], cwd=folder, text=True)
    assert checked.count(": OK") == len(os.listdir(folder)) - 1 == 4


def note_version(deedlog, version):
    """As a node of that version has it. The first release notes nothing."""
    file = deedlog.data / "node.build"
    if version:
        file.write_text(json.dumps(json.loads(file.read_text()) | {"version": version}))
    else:
        file.unlink()


@pytest.mark.parametrize(("version", "makes_way"), [(None, True), ("0.1.9", True), ("10.0.0", False)])
def test_only_an_older_background_node_makes_way(deedlog, version, makes_way):
    deedlog.rows()
    first = deedlog.json("status")["pid"]
    note_version(deedlog, version)
    deedlog.rows()
    assert (deedlog.json("status")["pid"] != first) == makes_way


def test_a_node_that_somebody_started_stays(deedlog):
    node, _ = deedlog.serve()
    note_version(deedlog, None)
    deedlog.rows()
    assert deedlog.json("status")["pid"] == node.pid


def test_a_node_whose_program_was_replaced_by_another_build_makes_way(deedlog):
    deedlog.command = [shutil.copy(harness.BINARY, deedlog.root)]
    deedlog.rows()
    first = deedlog.json("status")["pid"]
    os.replace(shutil.copy(harness.BINARY, deedlog.root / "next"), deedlog.command[0])
    deedlog.rows()
    assert deedlog.json("status")["pid"] != first
