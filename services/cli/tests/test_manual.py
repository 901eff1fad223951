"""The `sh` blocks of the manual run as they are written."""

import re
import subprocess
from pathlib import Path

import pytest
from harness import BINARY

DOCS = Path(__file__).parents[3] / "docs"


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
