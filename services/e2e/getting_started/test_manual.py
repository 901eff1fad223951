"""The `sh` blocks of the manual run as they are written."""

import functools
import itertools
import json
import re
import subprocess
import tomllib

import pytest
from harness import BINARY, ROOT

DOCS = ROOT / "docs"


@pytest.fixture
def run_page(deedlog):
    def run(page, url=""):
        script = "".join(re.findall(r"^```sh\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S))
        env = {name: value for name, value in deedlog.env.items() if not name.startswith("XDG_")}
        env |= {"HOME": str(deedlog.root), "PATH": f"{BINARY.parent}:{env['PATH']}", "no_proxy": "*"}
        command = ["bash", "-euc", script.replace("http://127.0.0.1:8080", url)]
        return subprocess.check_output(command, cwd=deedlog.root, env=env, text=True)

    return run


def test_getting_started(run_page):
    shown = run_page("getting-started.md")
    assert "\nShip on Friday.\nexit 1\n" in shown
    assert len(re.findall(r"^ok: ", shown, re.M)) == 2
    assert re.search(r"^FAILED: entry \d+: it is missing.*\nexit 1$", shown, re.M)


def test_api(deedlog, run_page):
    shown = run_page("api.md", deedlog.serve()[1])
    assert shown.startswith("appended 3\n") and '"tool_name":"drop"' in shown


def test_undo(run_page):
    assert run_page("undo.md").endswith("Ship on Friday.\nNotes\n")


def test_rules(run_page):
    shown = run_page("rules.md")
    assert "The rule 'no teardown' denies it" in shown and re.search(r"^resumed +the agent", shown, re.M)


def test_operations(run_page):
    shown = run_page("operations.md")
    assert "\nok: " in shown and shown.endswith("rebuilt the projections from 2 entries\n")


def test_memory(run_page):
    shown = run_page("memory.md")
    assert shown.count("My name is Ana") >= 2 and "undone" in shown


def test_compliance_and_security(deedlog, work, run_page):
    deedlog.run("call", "tool-read", "fs:read_text_file", "--json_args", '{"path":"plan.txt"}')
    assert run_page("security.md").count("ok: ") == 1
    (deedlog.root / "bundle.jsonl").unlink()
    shown = run_page("compliance.md")
    assert shown.count("\nok: ") == 5 and "test.customer@example.org" in shown
    assert "Test Customer" not in deedlog.run("log").stdout + (deedlog.root / "request-031.txt").read_text()
    assert "crm:lookup" in (deedlog.root / "quarter.html").read_text()
    run_page("exchange.md")
    assert "read_text_file" in (deedlog.root / "activity.csv").read_text()


def test_configuration(deedlog, run_page):
    client = deedlog.root / ".cursor/mcp.json"
    client.parent.mkdir()
    client.write_text(before := json.dumps({"mcpServers": {"fs": deedlog.filesystem()[1]}}))
    assert re.search(r"^fs +ready", run_page("configuration.md"), re.M)
    assert client.read_text() == before


def test_every_command_and_flag_that_is_named_exists(deedlog):
    @functools.cache
    def help_of(*command):
        return deedlog.run(*command, "--help").stdout

    for page in [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        for line in re.findall(r"(?:`|^\$ )deedlog ([a-z][^`#|\n]*)", page.read_text(), re.M):
            command = []
            for word in itertools.takewhile(re.compile(r"[a-z-]+$").match, line.split()):
                if "Commands:" in help_of(*command) and not word.startswith("-"):
                    command.append(word)
            for flag in re.findall(r"(?<![\w-])--[a-z][\w-]*", line):
                assert re.search(rf"{flag}\b", help_of(*command)), (page.name, line)
            assert help_of(*command)


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    readme = DOCS.parent / "README.md"
    pages = list(DOCS.glob("*.md"))
    for page in [readme, ROOT / "CONTRIBUTING.md", ROOT / "services/bench/README.md", *pages]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
            anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in anchors, (page.name, path, anchor)
    assert [page.name for page in pages if f"](docs/{page.name}) |" not in readme.read_text()] == []


def test_each_crate_depends_only_on_those_below_it_in_the_layout():
    layout = (DOCS / "architecture.md").read_text().split("## Layout")[1].split("\n## ")[0]
    folders = re.findall(r"^\| `([\w/]+)` \|", layout, re.M)
    manifests = [*DOCS.parent.glob("*/Cargo.toml"), *DOCS.parent.glob("*/*/Cargo.toml")]
    assert sorted(DOCS.parent / folder / "Cargo.toml" for folder in folders) == sorted(manifests)
    below = set()
    for folder in reversed(folders):
        crate = tomllib.loads((DOCS.parent / folder / "Cargo.toml").read_text())
        assert {name for name in crate["dependencies"] if name.startswith("deedlog")} <= below, folder
        below.add(crate["package"]["name"])
