"""What users and their programs depend on changes only on purpose: `make snapshots` accepts a change."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import BINARY, ROOT
from mcp_peers import Stdio

SNAPSHOTS = Path(__file__).parent / "snapshots"
DOCS = ROOT / "docs"
PUBLISHED = {
    "openapi.json": ["openapi"],
    "config.schema.json": ["config-schema"],
    "schemas/intent.decided.json": ["event-schema", "intent.decided"],
    "schemas/tool.completed.json": ["event-schema", "tool.completed"],
}


def assert_unchanged(file, text):
    if os.environ.get("UPDATE_SNAPSHOTS"):
        file.write_text(text)
    assert text.split("\n") == file.read_text().split("\n"), "if this change is meant, run `make snapshots`"


def help_pages(program, *words):
    """Of a command, and of each one under it."""
    page = subprocess.check_output([BINARY.with_name(program), *words, "--help"], env={}, text=True)
    yield f"$ {' '.join([program, *words])} --help\n{page}"
    listed = "".join(re.findall(r"^Commands:\n((?: .*\n)+)", page, re.M))
    for word in re.findall(r"^  (?!help )(\S+)", listed, re.M):
        yield from help_pages(program, *words, word)


@pytest.mark.parametrize("program", ["deedlog", "deedlog-verify"])
def test_the_help_of_every_command(program):
    assert_unchanged(SNAPSHOTS / f"{program}-help.txt", "\n".join(help_pages(program)))


@pytest.mark.parametrize("surface", ["intent", "compact"])
def test_the_mcp_tools_and_their_schemas(deedlog, surface):
    deedlog.configure(surface=surface)
    client = Stdio(deedlog)
    shown = {"instructions": client.hello["result"].get("instructions"), "tools": client.tools()}
    assert_unchanged(SNAPSHOTS / f"mcp-{surface}.json", json.dumps(shown, indent=2) + "\n")


@pytest.mark.parametrize("file", PUBLISHED)
def test_the_published_documents(deedlog, file):
    assert_unchanged(DOCS / file, deedlog.run(*PUBLISHED[file]).stdout)
