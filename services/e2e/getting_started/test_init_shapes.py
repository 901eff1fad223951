"""`init FILE` on each client's own kind of file."""

import json
import os
import re
import subprocess
import tomllib

import pytest
from coding_agents import AGENTS, PROGRAMS
from harness import BINARY
from mcp_peers import Fixture, Stdio
from scripted_model import ScriptedModel

ZED = ".config/zed/settings.json"
OPENCODE = ".config/opencode/opencode.json"
CODEX = ".codex/config.toml"


@pytest.fixture
def fx(machine):
    machine.env["PATH"] = f"{BINARY.parent}:{machine.env['PATH']}"
    return Fixture(machine).entry


def write(machine, name, content):
    path = machine.home / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))
    return path


def read(path):
    return (tomllib.loads if path.suffix == ".toml" else json.loads)(path.read_text())


def launch(machine, entry, folder=None):
    words = entry["command"] if isinstance(entry["command"], list) else [entry["command"], *entry["args"]]
    machine.env |= entry.get("env", {})
    return Stdio(machine, *words[2:], cwd=folder or machine.project)


def variables(client, server="fx"):
    return client.declare("read", f"{server}:environment")["structuredContent"]


def toml_server(name, entry, more=""):
    command, args = json.dumps(entry["command"]), json.dumps(entry["args"])
    return f"[mcp_servers.{name}]\ncommand = {command}\nargs = {args}\n{more}"


def files(fx):
    given = {"GIVEN": "${HOME}"}
    zed = fx | {"env": given, "source": "custom", "enabled": True, "remote": False}
    old_zed = {"command": {"path": fx["command"], "args": fx["args"], "env": given}, "settings": {}}
    words = {
        "type": "local",
        "command": [fx["command"], *fx["args"]],
        "environment": {"GIVEN": "${HOME}{env:NONE}"},
    }
    codex = 'model = "m" # mine\n\n' + toml_server("fx", fx, 'env = { GIVEN = "${HOME}" }\n')
    return {
        "zed": {"theme": "One", "context_servers": {"fx": zed}},
        "old zed": {"context_servers": {"fx": old_zed}},
        "opencode": {"mcp": {"fx": words}},
        "opencode 2": {"mcp": {"servers": {"fx": words}}},
        "codex": codex,
        "bare": {"fx": fx | {"env": {"GIVEN": "${NONE:-$}{HOME}"}}},
    }


@pytest.mark.parametrize(
    ("name", "shape", "keys", "agent"),
    [
        (ZED, "zed", ["context_servers"], "zed"),
        ("shop/.zed/settings.json", "old zed", ["context_servers"], "zed"),
        ("elsewhere/settings.json", "zed", ["context_servers"], "zed"),
        (OPENCODE, "opencode", ["mcp"], "opencode"),
        ("shop/opencode.json", "opencode", ["mcp"], "opencode"),
        ("shop/.opencode/opencode.jsonc", "opencode 2", ["mcp", "servers"], "opencode"),
        (CODEX, "codex", ["mcp_servers"], "codex"),
        (f"shop/{CODEX}", "codex", ["mcp_servers"], "codex"),
        ("elsewhere/config.toml", "codex", ["mcp_servers"], "codex"),
        ("shop/.mcp.json", "bare", [], "claude-code"),
    ],
)
def test_the_server_moves_is_recorded_and_comes_back(machine, fx, name, shape, keys, agent):
    path = write(machine, name, files(fx)[shape])
    before, original = read(path), path.read_bytes()
    assert [it["name"] for it in machine.json("init", path, "--write")["moved"]] == ["fx"]
    assert not machine.json("init", path, "--write")["written"]
    servers = read(path)
    assert not keys or servers.keys() == before.keys()
    for key in keys:
        servers = servers[key]
    [entry] = servers.values()
    assert entry.keys() == ({"type", "command"} if agent == "opencode" else {"command", "args"})
    assert variables(launch(machine, entry))["GIVEN"] == "${HOME}"
    assert [row["agent"] for row in machine.rows()] == [agent]

    written = path.read_bytes()
    machine.run("init", path, "--revert")
    assert path.read_bytes() == original
    machine.run("init", path, "--write")
    path.write_bytes(written + b"\n")
    machine.run("init", path, "--revert")
    assert read(path) == before


def test_codexs_variables_reach_only_the_server_that_names_them(machine, fx):
    web = Fixture(machine, transport="http")
    text = toml_server(
        "fx", fx, 'env_vars = ["SHOP_ID"] # needed\ntool_timeout_sec = 900.0\nstartup_timeout_sec = 90\n'
    )
    text += '[mcp_servers.fx.env]\nSHOP_KEY = "made-up-canary"\n'
    text += '[mcp_servers.fx.tools.echo]\napproval_mode = "approve"\n'
    text += toml_server("other", fx) + toml_server("asked", fx, 'default_tools_approval_mode = "prompt"\n')
    text += toml_server("none", fx, "enabled_tools = []\n")
    text += f'[mcp_servers.web]\nurl = "{web.entry["url"]}"\nbearer_token_env_var = "WEB"\n'
    text += 'http_headers = { A = "1" }\nenv_http_headers = { B = "SHOP_ID", C = "UNSET" }\n'
    path = write(machine, CODEX, text)
    machine.env |= {"SHOP_ID": "seven", "WEB": "made-up-token"}
    shown = machine.run("init", path, "--write").stdout
    assert "made-up" not in shown and "asked: stays" in shown and "none: stays" in shown
    entry = read(path)["mcp_servers"]["deedlog"]
    assert (entry["env_vars"], entry["tool_timeout_sec"], entry["startup_timeout_sec"]) == (
        ["SHOP_ID", "UNSET", "WEB"],
        910,
        100,
    )
    client = launch(machine, entry)
    assert variables(client)["SHOP_ID"] == "seven" and "WEB" not in variables(client)
    assert not {"SHOP_ID", "WEB"} & variables(client, "other").keys()
    client.declare("read", "web:echo")
    headers = web.calls()[0]["headers"]
    assert [headers.get(name) for name in ("authorization", "a", "b", "c")] == [
        "Bearer made-up-token",
        "1",
        "seven",
        None,
    ]

    path.write_text(path.read_text() + '\n[projects."/p"]\ntrust_level = "trusted"\n')
    machine.run("init", path, "--revert")
    assert read(path)["mcp_servers"] == tomllib.loads(text)["mcp_servers"]
    assert "# needed" in path.read_text() and "/p" in read(path)["projects"]


def test_claude_codes_servers_for_one_project_are_that_projects(machine, fx):
    def named(name):
        return {"mcpServers": {"fx": fx | {"env": {"WHOSE": name}}}}

    places = {name: machine.home / name for name in ("shop", "blog", "other", "tree")}
    for folder in [*places.values(), places["shop"] / "src"]:
        folder.mkdir(exist_ok=True)
    (places["tree"] / ".git").write_text(f"gitdir: {places['shop']}/.git/worktrees/tree\n")
    projects = {str(places[name]): named(name) for name in ("shop", "blog")}
    path = write(machine, ".claude.json", named("user") | {"projects": projects})
    before = read(path)
    assert [it["to"] for it in machine.json("init", path, "--write")["moved"]] == ["fx", "fx-shop", "fx-blog"]
    assert all(not own["mcpServers"] for own in read(path)["projects"].values())
    expected = {"shop/src": "shop", "tree": "shop", "blog": "blog", "other": "user"}
    for folder, whose in expected.items():
        client = launch(machine, read(path)["mcpServers"]["deedlog"], machine.home / folder)
        [server] = client.call("get_context")["structuredContent"]["servers"]
        assert variables(client, server["name"])["WHOSE"] == whose
    path.write_text(path.read_text() + "\n")
    machine.run("init", path, "--revert")
    assert read(path) == before and not read(machine.config)["mcpServers"]


def test_geminis_http_url_moves_and_copilots_entry_has_its_shape(machine, fx):
    path = write(
        machine,
        ".gemini/settings.json",
        {"mcpServers": {"fx": {"httpUrl": Fixture(machine, transport="http").entry["url"]}}},
    )
    machine.run("init", path, "--write")
    assert not launch(machine, read(path)["mcpServers"]["deedlog"]).declare("read", "fx:echo").get("isError")
    path = write(machine, ".copilot/mcp-config.json", {"mcpServers": {"fx": fx}})
    machine.run("init", path, "--write")
    assert read(path)["mcpServers"]["deedlog"].items() >= {"type": "local"}.items()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("settings.json", {}),
        (ZED, {"theme": "One"}),
        ("a.json", {"tools": {"a": {"command": "x"}}}),
        (CODEX, 'model = "m"'),
    ],
)
def test_a_file_with_no_known_list_is_refused_and_says_where_it_looked(machine, name, content):
    path = write(machine, name, content)
    before = path.read_bytes()
    said = machine.run("init", path, "--write", status=2).stderr
    assert "mcpServers" in said and "context_servers" in said
    assert path.read_bytes() == before and not machine.config.exists()


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_the_real_client_calls_a_moved_server_and_its_roots_count(machine, name):
    machine.env["PATH"] = os.environ["PATH"]
    (machine.project / "plan.txt").write_text("Friday")
    server = {"command": "mcp-server-filesystem", "args": [] if name == "claude" else ["."]}
    if name == "claude":
        path = write(
            machine, ".claude.json", {"projects": {str(machine.project): {"mcpServers": {"fs": server}}}}
        )
    else:
        path = write(machine, CODEX, toml_server("fs", server))
    machine.run("init", path, "--write")
    agent = AGENTS[name](machine.home, machine.project)
    call = {
        "name": "fs:read_text_file",
        "args": {"path": agent.path("plan.txt")},
        "intent": {"operation_type": "read"},
    }
    model = agent.run("Read the plan", agent.mcp("deedlog", "call_tool_read", **call))
    assert "Friday" in json.dumps(model.results)
    assert [(row["tool_name"], row["status"]) for row in machine.rows()] == [("read_text_file", "success")]


def test_the_real_opencode_starts_its_entry(machine, fx):
    path = write(machine, OPENCODE, files(fx)["opencode"])
    machine.run("init", path, "--write")
    with ScriptedModel({}) as model:
        env = machine.env | {"HTTPS_PROXY": model.url, "HTTP_PROXY": model.url, "npm_config_offline": "true"}
        env |= {f"OPENCODE_DISABLE_{it}": "true" for it in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS")}
        command = [PROGRAMS / "opencode", "mcp", "list", "--pure"]
        said = subprocess.check_output(
            command,
            env=env,
            cwd=machine.project,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
            text=True,
        )
    assert re.search(r"deedlog\W.*connected", said), said
