"""The real filesystem, everything, git and SQLite servers, behind one gateway."""

import subprocess

import pytest
from harness import CACHE, Deedlog, eventually
from mcp_peers import Stdio, code, text


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    deedlog = Deedlog(tmp_path_factory.mktemp("real"))
    folder, filesystem = deedlog.filesystem()
    subprocess.run(["git", "init", "-q", folder], check=True)
    sqlite = {"command": str(CACHE / "py1/bin/mcp-server-sqlite"), "args": ["--db-path", "test.db"]}
    git = {"command": str(CACHE / "py/bin/mcp-server-git"), "args": ["--repository", str(folder)]}
    everything = {"command": "mcp-server-everything", "args": ["stdio"]}
    deedlog.configure({"fs": filesystem, "everything": everything, "git": git, "sqlite": sqlite})
    client = Stdio(deedlog)

    def health():
        return {server["status"] for server in client.call("get_context")["structuredContent"]["servers"]}

    eventually(lambda: health() == {"ready"})
    yield deedlog, folder, client
    deedlog.close()


def test_filesystem_writes_only_under_its_own_class(stack):
    deedlog, folder, client = stack
    args = {"path": str(folder / "a.txt"), "content": "héllo"}
    refused = client.declare("read", "fs:write_file", args)
    assert text(refused) == "Tool 'fs:write_file' is marked destructive by server, use call_tool_destructive"
    assert not (folder / "a.txt").exists()
    assert not client.declare("destructive", "fs:write_file", args).get("isError")
    assert text(client.declare("read", "fs:read_text_file", {"path": args["path"]})) == "héllo"
    assert [row["status"] for row in deedlog.rows("--server", "fs")] == ["success", "success", "blocked"]


def test_everything_passes_images_and_structured_content(stack):
    *_, client = stack
    blocks = client.declare("read", "everything:get-tiny-image")["content"]
    assert [block["mimeType"] for block in blocks if block["type"] == "image"] == ["image/png"]
    weather = client.declare("read", "everything:get-structured-content", {"location": "Chicago"})
    assert "temperature" in weather["structuredContent"]


def test_git_stages_a_file(stack):
    _, folder, client = stack
    (folder / "staged.txt").write_text("x")
    client.declare("write", "git:git_add", {"repo_path": str(folder), "files": ["staged.txt"]})
    assert "new file:   staged.txt" in text(
        client.declare("read", "git:git_status", {"repo_path": str(folder)})
    )


def test_sqlite_has_no_hints_so_its_tools_are_classed_by_name(stack):
    *_, client = stack
    client.declare("write", "sqlite:create_table", {"query": "CREATE TABLE t (n)"})
    insert = {"query": "INSERT INTO t VALUES (7)"}
    refused = client.declare("read", "sqlite:write_query", insert)
    assert code(refused) == "annotation_mismatch" and '{"write_query":{"class":"read"}}' in text(refused)
    assert code(client.declare("write", "sqlite:write_query", insert)) == "annotation_mismatch"
    client.declare("destructive", "sqlite:write_query", insert)
    assert text(client.declare("read", "sqlite:read_query", {"query": "SELECT n FROM t"})) == "[{'n': 7}]"


def test_search_finds_tools_across_the_servers(stack):
    *_, client = stack
    for query, name in {"move or rename a file": "fs:move_file", "commit logs": "git:git_log"}.items():
        hits = client.call("retrieve_tools", query=query, limit=3)["structuredContent"]["tools"]
        assert name in [hit["name"] for hit in hits] and len(hits) <= 3
