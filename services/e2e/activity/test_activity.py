"""The activity commands and REST give the same rows, and users' text stays text."""

import json
import re
import subprocess
from urllib.parse import urlencode

import pytest
from harness import eventually, fetch, published_call

DAY_US = 86_400_000_000
# 2024-01-01T00:00:00Z.
START_US = 19_723 * DAY_US


@pytest.fixture
def get(deedlog):
    """GET under /api/v1/activity, on a ledger of four calls that arrived out of order."""
    calls = [
        ("b", 1, "error", "fs", "write_file", "write", "write", "Fix the Café menu"),
        ("d", 3, "success", "git", "reset", "destructive", "destructive", "start again"),
        ("a", 0, "success", "fs", "read_file", "read", "read", "look"),
        ("c", 2, "blocked", "git", "reset", "destructive", "read", "peek"),
    ]
    for name, day, status, server, tool, tool_class, operation, reason in calls:
        facts = {"server": server, "tool": tool, "class": tool_class, "operation": operation}
        facts |= {
            "occurred_at": START_US + day * DAY_US,
            "agent": f"{server}-bot",
            "run_id": f"run{day // 3}",
        }
        deedlog.append(
            published_call(name, status, {"reason": reason, "arguments": {"path": f"/{name}.txt"}}, **facts)
        )
    (_, url) = deedlog.serve()
    key = deedlog.key("auditor", "auditor")
    return lambda path="", **query: fetch(f"{url}/api/v1/activity{path}?{urlencode(query)}", key)


def ids(page):
    return "".join(row["id"] for row in page["activities"])


def test_each_filter_gives_the_same_rows_on_the_command_line_and_over_rest(deedlog, get):
    for query, expected in [
        ({}, "dcba"),
        ({"status": "success"}, "da"),
        ({"intent_type": "destructive"}, "dc"),
        ({"intent_type": "read"}, "ca"),
        ({"type": "memory"}, ""),
        ({"server": "fs"}, "ba"),
        ({"tool": "reset", "status": "blocked"}, "c"),
        ({"agent": "git-bot"}, "dc"),
        ({"run": "run1"}, "d"),
        ({"grep": "CAFÉ"}, "b"),
        ({"grep": "/c.txt"}, "c"),
        ({"start_time": "2024-01-02T01:00:00+01:00", "end_time": "2024-01-04T00:00:00Z"}, "cb"),
        ({"start_time": "2h"}, ""),
    ]:
        page = deedlog.json("activity", "list", *(f"--{k.replace('_', '-')}={v}" for k, v in query.items()))
        assert (ids(page), page["total"]) == (expected, len(expected)), query
        assert get(**query) == (200, {"success": True, "data": page})


def test_a_cursor_goes_on_where_it_was_although_rows_arrive(deedlog, get):
    first = get(limit=3)[1]["data"]
    assert (ids(first), first["total"], ids(get(limit=2, offset=1)[1]["data"])) == ("dcb", 4, "cb")
    deedlog.append(published_call("e"))
    rest = deedlog.json("activity", "list", "--cursor", first["next_cursor"])
    assert (ids(rest), rest.get("next_cursor")) == ("a", None)


def test_a_bad_filter_is_an_error_that_names_it(deedlog, get):
    bad = {
        "status": "ok",
        "intent_type": "delete",
        "type": "x",
        "start_time": "soon",
        "cursor": "x",
        "limit": 1001,
    }
    for name, value in bad.items():
        assert name in deedlog.run("activity", "list", f"--{name.replace('_', '-')}={value}", status=2).stderr
    for name, value in {**bad, "offset": -1, "staus": "error"}.items():
        status, answer = get(**{name: value})
        assert (status, answer["success"]) == (400, False) and name in answer["error"]


def test_show_summary_and_the_table(deedlog, get):
    shown = deedlog.json("activity", "show", "b")
    assert shown == get("/b")[1]["data"] and shown["arguments"] == {"path": "/b.txt"}
    assert get("/none")[0] == 404
    deedlog.run("activity", "show", "none", status=1)

    summary = deedlog.json("activity", "summary", "--server", "git")
    assert summary == get("/summary", server="git")[1]["data"]
    assert (summary["total"], summary["top_tools"]) == (2, [{"name": "reset", "count": 2}])

    table = [line.split() for line in deedlog.run("activity", "list", "--limit", 1).stdout.splitlines()]
    assert table == [
        ["ID", "TIME", "TYPE", "SERVER", "TOOL", "INTENT", "STATUS", "WHAT"],
        ["d", "2024-01-04T00:00:00Z", "tool_call", "git", "reset", "destructive", "success", "/d.txt"],
    ]


def test_watch_prints_each_change_once_across_a_restart(deedlog):
    deedlog.append(published_call("before", server="fs"))
    watcher = deedlog.spawn("activity", "watch", "--server", "fs", stdout=subprocess.PIPE)
    assert watcher.stdout.readline().startswith("ID")
    for name in ("a", "b"):
        deedlog.append(published_call(f"other-{name}", server="git") + published_call(name, server="fs"))
        lines = [watcher.stdout.readline().split() for _ in range(2)]
        assert [(line[0], line[-1]) for line in lines] == [(name, "running"), (name, "success")]
        deedlog.run("stop", status=None)
        eventually(lambda: deedlog.run("status", status=None).returncode == 0)


def test_terminal_escapes_stay_text(deedlog):
    text = "\x1b[2J\x1b]0;title\x07\x9b31m\r\u202eend"
    watcher = deedlog.spawn("activity", "watch", stdout=subprocess.PIPE)
    watcher.stdout.readline()
    content = {"reason": text + "\nforged row", "arguments": {text: text}}
    deedlog.append(published_call("a", content=content, server=text, tool=text, agent=text))
    commands = [["activity", "list", "--wide"], ["activity", "show", "a"], ["activity", "summary"], ["log"]]
    shown = [deedlog.run(*command, "-o", form).stdout for command in commands for form in ("table", "json")]
    shown += [watcher.stdout.readline(), deedlog.run("append", stdin=json.dumps({text: 1}), status=1).stderr]
    for output in shown:
        assert "[2J" in output and not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]|^forged", output, re.M)
    assert deedlog.rows()[0]["intent"]["reason"] == content["reason"]
