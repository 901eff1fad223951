"""After `init`, a client's entry starts its servers as the client did, and with no more power."""

import json
import shutil
import subprocess

import pytest
from harness import BINARY, eventually
from mcp_peers import Fixture, Stdio

GEMINI = "home/.gemini/settings.json"
FILES = {"command": "mcp-server-filesystem", "args": ["."]}


@pytest.fixture(autouse=True)
def home(deedlog):
    """A home of its own, deedlog on the PATH, and nothing else in the environment."""
    deedlog.env = {name: deedlog.env[name] for name in ("PATH", "DEEDLOG_DATA", "XDG_CONFIG_HOME")}
    deedlog.env |= {"HOME": str(deedlog.root / "home"), "PATH": f"{BINARY.parent}:{deedlog.env['PATH']}"}
    (deedlog.root / "project").mkdir()


def write(deedlog, name, servers, **settings):
    path = deedlog.root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"mcpServers": servers, **settings}))
    return path


def entry_in(path):
    [entry] = json.loads(path.read_text())["mcpServers"].values()
    return entry


def launch(deedlog, path, folder="project"):
    """Starts the one entry of a client's file."""
    entry = entry_in(path)
    assert shutil.which(entry["command"], path=deedlog.env["PATH"]) == str(BINARY)
    return Stdio(deedlog, *entry["args"][1:], cwd=deedlog.root / folder)


def environment(client, server):
    return client.declare("read", f"{server}:environment")["structuredContent"]


def test_a_users_server_has_its_clients_folder_and_environment_and_is_recorded(deedlog):
    path = write(deedlog, "home/.claude.json", {"fx": Fixture(deedlog).entry})
    deedlog.run("init", path, "--write")
    deedlog.env |= {"AWS_PROFILE": "development", "SHOP_TOKEN": "made-up-canary"}
    client = launch(deedlog, path)
    assert client.declare("read", "fx:whereabouts")["content"][0]["text"] == str(deedlog.root / "project")
    given = environment(client, "fx")
    assert (given["AWS_PROFILE"], given["SHOP_TOKEN"]) == ("development", "made-up-canary")
    assert "DEEDLOG_DATA" not in given
    client.close()
    assert [row["agent"] for row in deedlog.rows()] == ["claude-code"] * 2
    recorded = deedlog.run("activity", "show", deedlog.rows()[0]["id"]).stdout
    assert "development" in recorded and "made-up-canary" not in recorded
    assert "SHOP_TOKEN" not in deedlog.run("call", "tool-read", "fx:environment").stdout


def test_a_variable_that_gemini_withholds_reaches_only_the_server_that_names_it(deedlog):
    fixture = Fixture(deedlog).entry
    path = write(deedlog, GEMINI, {"names": fixture | {"env": {"K": "$MY_KEY"}}, "other": fixture})
    deedlog.run("init", path, "--write", env={"MY_KEY": "made-up"})
    assert entry_in(path)["env"] == {"DEEDLOG_VAR_MY_KEY": "$MY_KEY"}
    deedlog.env["DEEDLOG_VAR_MY_KEY"] = "made-up"
    client = launch(deedlog, path)
    assert environment(client, "names")["K"] == "made-up"
    assert "made-up" not in environment(client, "other").values()


@pytest.mark.parametrize("how", ["init", "config"])
def test_geminis_timeout_and_excluded_tools_count(deedlog, how):
    fixture = Fixture(deedlog)
    servers = {"fx": fixture.entry | {"timeout": 900_000}, "hasty": fixture.entry | {"timeout": 300}}
    path = write(deedlog, GEMINI, servers, excludeTools=["shred", "run_shell_command"])
    if how == "init":
        deedlog.run("init", path, "--write")
        assert entry_in(path)["timeout"] > 900_000
        assert deedlog.json("doctor")["ok"]
    client = launch(deedlog, path) if how == "init" else Stdio(deedlog, "--config", path)
    assert client.declare("destructive", "fx:shred")["isError"] and not fixture.calls("shred")
    assert client.declare("write", "fx:save", {"a": 1})["structuredContent"] == {"a": 1}
    assert client.declare("read", "hasty:wait", {"until": str(deedlog.root / "never")})["isError"]
    client.close()
    assert deedlog.rows()[0]["status"] == "timeout"


def test_a_reload_keeps_a_client_to_its_own_servers(deedlog):
    fixture = Fixture(deedlog).entry
    gemini = write(deedlog, GEMINI, {"own": fixture})
    deedlog.run("init", gemini, "--write")
    deedlog.configure(json.loads(deedlog.config.read_text())["mcpServers"], surface="direct")
    client = launch(deedlog, gemini)
    assert "own__echo" in client.tools()
    deedlog.run("init", write(deedlog, "home/.cursor/mcp.json", {"cursors": fixture}), "--write")
    deedlog.configure(json.loads(deedlog.config.read_text())["mcpServers"] | {"open": fixture})
    eventually(lambda: "open__echo" in client.tools())
    assert "own__echo" in client.tools() and "cursors__echo" not in client.tools()


def test_a_teams_file_works_in_a_colleagues_copy_and_writes_only_there(deedlog):
    path = write(deedlog, "project/.mcp.json", {"fs": FILES})
    original = path.read_bytes()
    deedlog.run("init", path, "--write")
    for file in path.parent.iterdir():
        assert '"/' not in file.read_text()
    copy = shutil.copytree(path.parent, deedlog.root / "copy")
    colleague = {"HOME": str(deedlog.root / "other"), "XDG_CONFIG_HOME": str(deedlog.root / "other")}
    own = deedlog.env
    deedlog.env = deedlog.env | colleague
    client = launch(deedlog, copy / ".mcp.json", "copy")
    client.declare("destructive", "fs:write_file", {"path": "a.txt", "content": "hello"})
    assert (copy / "a.txt").read_text() == "hello" and not (path.parent / "a.txt").exists()
    deedlog.run("init", copy / ".mcp.json", "--revert")
    assert entry_in(copy / ".mcp.json") == FILES

    deedlog.env = own
    assert deedlog.json("init", path, "--write")["changes"] == []
    deedlog.run("init", path, "--revert")
    assert path.read_bytes() == original and list(path.parent.iterdir()) == [path]


def test_a_file_that_git_ignores_keeps_its_credentials_out_of_the_project(deedlog):
    path = write(deedlog, "project/.mcp.json", {"fx": Fixture(deedlog).entry | {"env": {"K": "made-up"}}})
    subprocess.run(["git", "init", "-q", path.parent], check=True, env=deedlog.env)
    (path.parent / ".gitignore").write_text(".mcp.json\n")
    deedlog.run("init", path, "--write")
    assert {file.name for file in path.parent.iterdir()} == {".git", ".gitignore", ".mcp.json"}
    assert environment(launch(deedlog, path), "fx")["K"] == "made-up"
    deedlog.run("init", path, "--revert")
    assert not list(deedlog.config.parent.glob("projects/*"))


@pytest.mark.parametrize("name", ["project/.mcp.json", GEMINI])
def test_a_moved_servers_write_can_be_undone(deedlog, name, monkeypatch):
    """A project's in that project, and one on a fixed folder from anywhere."""
    project = deedlog.root / "project"
    (project / "a.txt").write_text("before")
    path = write(deedlog, name, {"fs": FILES | {"args": [str(project)]}})
    deedlog.run("init", path, "--write")
    client = launch(deedlog, path)
    client.declare("destructive", "fs:write_file", {"path": str(project / "a.txt"), "content": "after"})
    client.close()
    assert (project / "a.txt").read_text() == "after"
    monkeypatch.chdir(deedlog.root if name == GEMINI else project)
    deedlog.run("undo", "--run", deedlog.rows()[0]["run_id"], "--apply")
    assert (project / "a.txt").read_text() == "before"
