"""`init` with no file."""

import json
import subprocess
import tomllib

import pytest

OWN_HOOK = {"matcher": "Bash", "hooks": [{"type": "command", "command": "my-guard"}]}
FILES = {
    ".claude/settings.json": json.dumps({"model": "opus", "hooks": {"PreToolUse": [OWN_HOOK]}}, indent=2),
    ".claude.json": '{"tips": 3, "mcpServers": {"db": {"command": "db", "env": {"PASS": "hunter2"}}}}',
    ".codex/config.toml": '# mine\r\nmodel = "o9"\r\n\r\n[mcp_servers.db]\r\nenv = { PASS = "hunter2" }\r\n',
    ".gemini/settings.json": '\ufeff{\r\n  // my theme\r\n  "theme": "dark",\r\n}\r\n',
    ".cursor/hooks.json": "",
}


def snapshot(machine):
    paths = (path for path in machine.home.rglob("*") if ".local" not in path.parts)
    return {str(path.relative_to(machine.home)): path.is_file() and path.read_bytes() for path in paths}


@pytest.fixture
def home(machine):
    for name, text in FILES.items():
        (machine.home / name).parent.mkdir(exist_ok=True)
        (machine.home / name).write_bytes(text.encode())
    return machine.home


def clients(machine, **options):
    return {client["client"]: client for client in machine.json("doctor", **options)["clients"]}


def test_it_shows_a_plan_writes_it_once_and_gives_every_byte_back(machine, home):
    before = snapshot(machine)
    plan = machine.run("init")
    assert "Claude Code, Codex, Gemini CLI, Cursor." in plan.stderr and "trust" in plan.stderr
    assert "deedlog-hook claude PreToolUse" in plan.stdout and "hunter2" not in plan.stdout
    assert snapshot(machine) == before

    machine.run("init", "--write")
    written = snapshot(machine)
    own, added = json.loads(written[".claude/settings.json"])["hooks"]["PreToolUse"]
    assert (own, added["hooks"][0]["onFailure"]) == (OWN_HOOK, "block")
    assert list(json.loads(written[".claude.json"])["mcpServers"]) == ["db", "deedlog"]
    assert list(tomllib.loads(written[".codex/config.toml"].decode())["mcp_servers"]) == ["db", "deedlog"]
    assert (
        b"# mine\r\n" in written[".codex/config.toml"] and b"// my theme" in written[".gemini/settings.json"]
    )
    assert json.loads(written[".cursor/hooks.json"])["hooks"]["preToolUse"][0]["failClosed"]
    assert not machine.json("init", "--write")["written"]
    assert snapshot(machine) == written

    machine.run("init", "--client", "copilot", "--write")
    machine.run("init", "--revert")
    assert snapshot(machine) == before


def test_a_revert_keeps_later_edits_and_gives_moved_servers_back(machine, home):
    machine.run("init", "--write")
    machine.run("init", home / ".claude.json", "--write")
    assert list(json.loads((home / ".claude.json").read_text())["mcpServers"]) == ["deedlog"]
    settings = json.loads((home / ".claude/settings.json").read_text())
    settings["hooks"]["Stop"][0]["hooks"].append({"type": "command", "command": "say done"})
    (home / ".claude/settings.json").write_text(json.dumps(settings))
    with (home / ".codex/config.toml").open("a") as config:
        config.write("\n[tui]\nanimations = false\n")

    machine.run("init", "--revert", "--client", "codex")
    assert tomllib.loads((home / ".codex/config.toml").read_text())["tui"] == {"animations": False}
    assert [name for name, client in clients(machine, status=None).items() if client["recorded"]] == [
        "claude",
        "gemini",
        "cursor",
    ]
    machine.run("init", "--revert")
    assert json.loads((home / ".claude.json").read_text()) == json.loads(FILES[".claude.json"])
    assert json.loads((home / ".claude/settings.json").read_text())["hooks"] == {
        "PreToolUse": [OWN_HOOK],
        "Stop": [{"hooks": [{"type": "command", "command": "say done"}]}],
    }
    assert not any(
        b"deedlog" in (text or b"") for name, text in snapshot(machine).items() if ".config" not in name
    )


def test_a_revert_finds_a_moved_folder_and_leaves_no_hook_without_its_config(machine, home):
    before = snapshot(machine)
    machine.run("init", "--write", env={"CLAUDE_CONFIG_DIR": str(home / "elsewhere")})
    gemini = home / ".gemini/settings.json"
    written = gemini.read_bytes()
    gemini.write_text("{ broken")
    assert f"{gemini}: stays" in machine.run("init", "--revert").stdout
    assert machine.config.exists()
    gemini.write_bytes(written)
    machine.run("init", "--revert")
    assert snapshot(machine) == before


def test_a_revert_works_with_a_config_that_is_at_fault(machine, home):
    machine.run("init", "--write")
    machine.config.write_text("{ broken")
    machine.run("init", "--revert")
    assert (home / ".claude/settings.json").read_text() == FILES[".claude/settings.json"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".claude/settings.json", "{ broken"),
        (".claude/settings.json", '{"hooks": []}'),
        (".codex/config.toml", "= 1"),
    ],
)
def test_a_file_at_fault_is_named_and_nothing_is_written(machine, home, name, text):
    (home / name).write_text(text)
    before = snapshot(machine)
    assert f"{name}:1" in machine.run("init", "--write", status=2).stderr
    assert snapshot(machine) == before


def test_with_no_client_it_says_so(machine):
    assert "no coding agent was found" in machine.run("init", "--write", status=1).stderr


def test_doctor_says_who_is_recorded_and_when_it_was_heard(machine, home):
    assert not any(client["recorded"] for client in clients(machine).values())
    machine.run("init", "--write")
    machine.session("gemini").send("start")
    found = clients(machine, status=1)
    assert found["gemini"]["recorded"] and found["gemini"]["last_heard"]
    assert found["claude"]["recorded"] and not found["claude"]["last_heard"]
    assert not found["codex"]["recorded"] and "trust" in found["codex"]["problem"]
    assert not found["copilot"]["installed"]
    machine.config.unlink()
    assert f"{machine.config}, which is gone" in clients(machine, status=1)["claude"]["problem"]


def test_the_command_of_a_hook_survives_odd_paths_and_reaches_a_teams_ledger(machine, home):
    _, url = machine.serve()
    key = machine.key("ana", "agent")
    config = home / "it's $HOME; here/deedlog.json"
    done = machine.run(
        "init", "--client", "claude", "--write", "--url", url, "--config", config, env={"DEEDLOG_KEY": key}
    )
    settings = (home / ".claude/settings.json").read_text()
    assert key not in settings + done.stdout
    assert config.with_suffix(".hooks.key").stat().st_mode & 0o077 == 0
    session = machine.session()
    command = json.loads(settings)["hooks"]["PreToolUse"][1]["hooks"][0]["command"]
    payload = json.dumps(session.payload("PreToolUse", **session.shell("ls")))
    assert subprocess.check_output(command, shell=True, input=payload, text=True, env={}) == ""
    assert [row["agent"] for row in machine.rows()] == ["ana"]
