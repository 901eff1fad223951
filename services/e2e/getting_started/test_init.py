"""`deedlog init` moves a client's servers behind deedlog, and back."""

import json

import pytest
from harness import BINARY
from mcp_peers import Fixture, Stdio

NOTES = {"command": "npx", "args": ["-y", "notes-server"]}


@pytest.fixture(autouse=True)
def home(deedlog):
    deedlog.env["HOME"] = str(deedlog.root)


def client_file(deedlog, name, content):
    path = deedlog.root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))
    return path


def servers(path, key="mcpServers"):
    return json.loads(path.read_text())[key]


def test_without_write_it_shows_the_change_and_touches_nothing(deedlog):
    path = client_file(deedlog, "claude_desktop_config.json", {"mcpServers": {"notes": NOTES}})
    before = path.read_bytes()
    shown = deedlog.run("init", path).stdout
    assert "notes: moves to deedlog" in shown and f'+      "command": "{BINARY}"' in shown
    assert path.read_bytes() == before and not deedlog.config.parent.exists()


def test_the_entry_left_behind_serves_the_moved_servers_with_a_bare_environment(deedlog):
    work = deedlog.root / "project"
    client_file(deedlog, "project/docs/a.txt", "hello")
    client_file(deedlog, "project/.env", "FROM_FILE=yes\n")
    fixture = Fixture(deedlog).entry
    (work / "python").symlink_to(fixture["command"])
    entries = {
        "relative": {"command": "mcp-server-filesystem", "args": ["./docs"]},
        "variable": {"command": "mcp-server-filesystem", "args": ["${workspaceFolder}/docs"]},
        "fx": {**fixture, "command": "./python", "cwd": "docs", "envFile": ".env"},
    }
    path = client_file(deedlog, "project/.vscode/mcp.json", {"servers": entries})
    deedlog.run("init", path, "--write")
    [(name, entry)] = servers(path, "servers").items()
    assert (name, entry["type"], entry["command"]) == ("deedlog-project", "stdio", "deedlog")
    assert entry["args"][:3] == ["mcp", "--agent", "vscode"]

    args = [arg.replace("${workspaceFolder}", str(work)) for arg in entry["args"][1:]]
    deedlog.env = {name: deedlog.env[name] for name in ("PATH", "HOME", "DEEDLOG_DATA")}
    client = Stdio(deedlog, *args, cwd="/")

    def read(tool, **arguments):
        return client.declare("read", tool, arguments)["content"][0]["text"]

    for server in ("relative", "variable"):
        assert read(f"{server}:read_text_file", path=str(work / "docs/a.txt")) == "hello"
    assert read("fx:whereabouts") == f"{work}/docs"
    assert json.loads(read("fx:environment"))["FROM_FILE"] == "yes"


SHAPES = {
    "commented": '\ufeff{\r\n\t// mine\r\n\t"theme": 1.50,\r\n\t"mcpServers": {\r\n'
    '\t\t"a b": {"command": "x", /* why */ "env": {"PORT": 3000},},\r\n\t},\r\n}',
    "settings": '{"editor.tabSize": 2, "mcp": {"servers": {"a b": {"url": "http://127.0.0.1:9/mcp"}}}}',
    "mcpproxy": '{"listen": ":8080", "mcpServers": [{"name": "a b", "command": "x", "working_dir": ""}]}',
}


@pytest.mark.parametrize("shape", SHAPES)
def test_twice_changes_nothing_and_revert_gives_the_same_bytes(deedlog, shape):
    path = client_file(deedlog, "client.json", SHAPES[shape])
    before = path.read_bytes()
    assert deedlog.json("init", path, "--write")["moved"] == [{"name": "a b", "to": "a b"}]
    written = path.read_bytes(), deedlog.config.read_bytes()
    assert b'"a b"' in written[1] and b'"a b"' not in written[0]
    assert (b"// mine" in written[0] and b"/* why */" in written[1]) == (shape == "commented")
    assert deedlog.json("init", path, "--write")["changes"] == []
    assert (path.read_bytes(), deedlog.config.read_bytes()) == written
    deedlog.run("init", path, "--revert")
    assert path.read_bytes() == before and servers(deedlog.config) == {}
    assert deedlog.json("init", path, "--revert")["changes"] == []


def test_an_entry_on_one_line_stays_on_one_line(deedlog):
    path = client_file(deedlog, "client.json", '{"mcpServers": {"a": { "command": "x  y" }}}')
    deedlog.run("init", path, "--write")
    [line] = [line for line in deedlog.config.read_text().splitlines() if '"a"' in line]
    assert line.startswith('    "a": { "command": "x  y", ') and line.endswith(" }")


def test_a_second_client_is_merged_and_a_clash_is_renamed(deedlog):
    db = {"command": "db-server", "args": ["data.db"]}
    other = {"command": "db-server", "args": ["other.db"]}
    claude = client_file(deedlog, "a/claude_desktop_config.json", {"mcpServers": {"notes": NOTES, "db": db}})
    cursor = client_file(deedlog, ".cursor/mcp.json", {"mcpServers": {"notes": NOTES, "db": other}})
    deedlog.run("init", claude, "--write", "--agent", "desk")
    assert "db: moves to deedlog, as db-cursor" in deedlog.run("init", cursor, "--write").stdout
    assert servers(claude)["deedlog"]["args"][2] == "desk"
    assert list(servers(deedlog.config)) == ["notes", "db", "db-cursor"]
    deedlog.run("init", claude, "--revert")
    assert list(servers(deedlog.config)) == ["notes", "db-cursor"]
    deedlog.run("init", cursor, "--revert")
    assert servers(deedlog.config) == {}
    assert (servers(claude), servers(cursor)) == ({"notes": NOTES, "db": db}, {"notes": NOTES, "db": other})


def test_entries_that_deedlog_cannot_run_stay_with_the_client(deedlog):
    staying = {
        "socket": {"type": "ws", "url": "ws://127.0.0.1:9"},
        "asks": {"command": "x", "env": {"KEY": "${input:key}"}},
        "off": {"command": "x", "disabled": True},
        "narrowed": {"command": "x", "disabledTools": ["drop"]},
        "signs-in": {"url": "http://127.0.0.1:9/mcp", "oauth": {"clientId": "c"}},
        "anywhere": {"command": "x", "args": ["${workspaceFolder}"]},
    }
    path = client_file(deedlog, ".cursor/mcp.json", {"mcpServers": {**staying, "notes": NOTES}})
    report = deedlog.json("init", path, "--write")
    assert [server["name"] for server in report["stayed"]] == list(staying)
    assert {**staying, "deedlog": servers(path)["deedlog"]} == servers(path)
    assert list(servers(deedlog.config)) == ["notes"]


def test_revert_keeps_later_edits_to_both_files(deedlog):
    path = client_file(deedlog, "client.json", {"mcpServers": {"notes": NOTES, "tuned": NOTES}})
    deedlog.run("init", path, "--write")
    later = {"command": "later"}
    path.write_text(json.dumps({"theme": "dark", "mcpServers": {**servers(path), "notes": later}}))
    tuned = {**servers(deedlog.config)["tuned"], "prefix": False}
    deedlog.configure({**servers(deedlog.config), "tuned": tuned, "mine": later})
    deedlog.run("init", path, "--revert")
    expected = {"notes": later, "notes-restored": NOTES, "tuned": NOTES}
    assert json.loads(path.read_text()) == {"theme": "dark", "mcpServers": expected}
    assert servers(deedlog.config) == {"tuned": tuned, "mine": later}


def test_a_server_added_later_is_moved_and_put_back_too(deedlog):
    path = client_file(deedlog, "client.json", {"mcpServers": [{"name": "notes", **NOTES}]})
    deedlog.run("init", path, "--write")
    later = {"name": "later", "command": "later"}
    path.write_text(json.dumps({"mcpServers": [*servers(path), later]}))
    deedlog.run("init", path, "--write")
    assert [entry["name"] for entry in servers(path)] == ["deedlog"]
    deedlog.run("init", path, "--revert")
    assert servers(path) == [{"name": "notes", **NOTES}, later]


def test_credentials_are_moved_but_never_shown(deedlog):
    args = ["--api-key", "canary1", "--token=canary2", "postgres://u:canary3@db/x", "-e", "A=canary4"]
    entries = {
        "local": {"command": "x", "args": args, "env": {"A": "canary5", "B": "${env:FROM_OUTSIDE}"}},
        "remote": {"url": "http://127.0.0.1:9/mcp?k=canary6", "headers": {"X": "canary7"}},
        "in-path": {"url": "http://127.0.0.1:9/s/canary8canary8canary8canary8/mcp"},
    }
    content = '{"api_key": "canary9", // "A": "canary0"\n"mcpServers": ' + json.dumps(entries) + "}"
    path = client_file(deedlog, "client.json", content)
    for flags in ([], ["-o", "json"], ["--write"]):
        done = deedlog.run("init", path, *flags, env={"FROM_OUTSIDE": "expanded"})
        assert "canary" not in done.stdout + done.stderr and "[masked]" in done.stdout
    assert servers(deedlog.config)["local"].items() >= entries["local"].items()
    assert {file.stat().st_mode & 0o777 for file in deedlog.config.parent.iterdir()} == {0o600}
    assert "canary" not in deedlog.run("init", path, "--revert").stdout


def test_a_linked_file_stays_linked_and_keeps_its_permissions(deedlog):
    real = client_file(deedlog, "dotfiles/mcp.json", {"mcpServers": {"notes": NOTES}})
    real.chmod(0o640)
    (link := deedlog.root / "link.json").symlink_to(real)
    deedlog.run("init", link, "--write")
    assert link.is_symlink() and list(servers(real)) == ["deedlog"] and real.stat().st_mode & 0o777 == 0o640


def test_a_file_that_cannot_be_taken_is_left_as_it_is(deedlog):
    elsewhere = {"deedlog": {"command": "deedlog", "args": ["mcp", "--config", "/other.json"]}, "n": NOTES}
    faults = {'{\n"mcpServers": {\n': "client.json:", json.dumps({"mcpServers": elsewhere}): "another config"}
    faults['{"mcpServers": {}, "mcpServers": {"n": {"command": "x"}}}'] = "given twice"
    for content, said in faults.items():
        path = client_file(deedlog, "client.json", content)
        assert said in deedlog.run("init", path, "--write", status=2).stderr
        assert path.read_text() == content and not deedlog.config.exists()
    deedlog.configure({"notes": NOTES})
    assert "own config" in deedlog.run("init", deedlog.config, "--write", status=2).stderr
