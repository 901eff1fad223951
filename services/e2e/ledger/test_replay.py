"""`replay` decides a real history again, from its directory or its bundle."""

import json
import shutil

import pytest
from harness import published_call


@pytest.fixture
def history(deedlog, work):
    """An allowed read, a refused write, and an allowed write."""
    write = json.dumps({"path": str(work / "new.txt"), "content": "x"})
    deedlog.run("call", "tool-read", "fs:list_directory", "--json_args", json.dumps({"path": str(work)}))
    deedlog.run("call", "tool-read", "fs:write_file", "--json_args", write, status=1)
    deedlog.run("call", "tool-destructive", "fs:write_file", "--json_args", write)


def test_a_directory_and_its_bundle_without_content_replay_alike(deedlog, history):
    bundle = deedlog.root / "bundle"
    deedlog.run("export", "--to", bundle, "--no-content")
    deedlog.run("stop")
    for evidence, served in [((), "same"), (("--bundle", bundle), "not_served")]:
        report = deedlog.json("replay", *evidence)
        assert (report["ok"], report["decisions"], report["not_replayable"], report["changed"]) == (
            True,
            3,
            0,
            [],
        )
        assert {view["served"] for view in report["projections"]} == {served}


def test_calls_are_judged_by_the_rules_of_their_day(deedlog, history):
    deedlog.configure({"fs": deedlog.filesystem()[1]}, intent_declaration={"strict_server_validation": False})
    deedlog.run(
        "call", "tool-read", "fs:write_file", "--json_args", '{"path": "/", "content": ""}', status=None
    )
    assert deedlog.rows()[0]["warning"] == "annotation_mismatch"
    report = deedlog.json("replay")
    assert (report["ok"], report["decisions"], report["changed"]) == (True, 4, [])


def test_with_config_says_what_other_rules_would_have_stopped_or_let_pass(deedlog, history):
    server = deedlog.filesystem()[1] | {
        "tools": {"list_directory": {"class": "write"}, "write_file": {"class": "read"}}
    }
    other = deedlog.root / "other.json"
    other.write_text(json.dumps({"mcpServers": {"fs": server}}))
    report = deedlog.json("replay", "--with-config", other)
    assert report["ok"]
    assert [(call["tool"], call["recorded"], call["replayed"]) for call in report["changed"]] == [
        ("list_directory", "allowed", "denied (annotation_mismatch)"),
        ("write_file", "denied (annotation_mismatch)", "allowed"),
    ]
    deedlog.run("replay", "--with-config", deedlog.root / "missing.json", status=2)


def test_others_decisions_and_unknown_outcomes_are_reported_and_fail_nothing(deedlog):
    deedlog.append(
        published_call("done") + published_call("open", "running") + published_call("lost", "unknown")
    )
    report = deedlog.json("replay")
    assert (report["ok"], report["decisions"], report["not_replayable"]) == (True, 0, 3)
    assert sorted(call["id"] for call in report["unknown"]) == ["lost", "open"]


def test_a_view_from_another_history_fails_it(deedlog):
    deedlog.append(published_call("c1", "error"))
    deedlog.run("stop")
    foreign = shutil.move(deedlog.data, deedlog.root / "foreign")
    deedlog.append(published_call("c1", "success"))
    deedlog.run("stop")
    shutil.rmtree(deedlog.data / "projections/activity")
    shutil.copytree(foreign / "projections/activity", deedlog.data / "projections/activity")
    report = deedlog.json("replay", status=1)
    assert [view["name"] for view in report["projections"] if view["served"] == "differs"] == ["activity"]


def test_the_report_is_one_inert_page_that_shows_a_failure_too(deedlog):
    page = deedlog.root / "report.html"
    bundle = deedlog.root / "bundle"
    deedlog.append(published_call("open", "running", tool="<script>alert(1)</script>"))
    checkpoint = deedlog.run("checkpoint").stdout
    deedlog.run("replay", "--report", page)
    text = page.read_text()
    assert ">passed<" in text and "&lt;script&gt;" in text and checkpoint in text
    assert not [word for word in ("<script", "src=", "href=", "url(") if word in text]

    bundle.write_text(deedlog.run("export", "--to", "-").stdout.splitlines()[0])
    deedlog.run("replay", "--bundle", bundle, "--report", page, status=1)
    assert ">failed<" in page.read_text() and "entry 1: it is missing" in page.read_text()
