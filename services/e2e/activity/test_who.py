"""Rows by who made, approved or was refused a call."""

from harness import published_call
from mcp_peers import Http, Stdio, behind
from observing import Scrape
from rest import Rest
from ruling import NO_SHREDDING, REFUNDS, outcome, save, shred


def test_rows_are_filtered_by_approver_project_organization_user_key_and_code(deedlog):
    behind(deedlog, rules=[REFUNDS, NO_SHREDDING])
    _, url = deedlog.serve()
    scopes = ("--user", "u1", "--project", "shop", "--organization", "acme")
    bot = Http(url, deedlog.key("bot", "agent", *scopes))
    viewer = deedlog.key("viewer", "viewer")
    assert outcome(save(bot, amount=900)) == "approval_required"
    [held] = deedlog.rows()
    assert Scrape(url, viewer)("held_calls") == 1 and Scrape(url, viewer)("oldest_held_call_seconds") < 600
    Rest(url, deedlog.key("finance", "reviewer")).post(f"/approvals/{held['id']}/approve")
    assert outcome(save(bot, amount=900)) == "ran"
    assert outcome(shred(Stdio(deedlog, "--user", "u2"))) == "rule_denied"
    Rest(url, deedlog.key("pub", "publisher")).post(
        "/entries", events=published_call("p", principal="far", tool="t")
    )

    def tools(*filters):
        return [row["tool_name"] for row in deedlog.rows(*filters)]

    for flag, value in [
        ("--approver", "finance"),
        ("--project", "shop"),
        ("--organization", "acme"),
        ("--user", "u1"),
        ("--user", "bot"),
        ("--key", "bot"),
    ]:
        assert tools(flag, value) == ["save"] and tools(flag, "other") == []
    assert tools("--code", "rule_denied") == tools("--user", "u2") == ["shred"]
    assert tools("--key", "pub") == tools("--key", "far") == ["t"]
    assert "finance" in deedlog.run("activity", "show", held["id"]).stdout
    assert "finance" in deedlog.run("activity", "list", "--wide").stdout

    now = Scrape(url, viewer)
    assert (now("held_calls"), now("oldest_held_call_seconds")) == (0, 0)
    assert {it.labels["rule"]: it.value for it in now.all("rule_denials_total")} == {"no shredding": 1}
    assert now("disk_used_bytes") > 0 and now("disk_free_bytes") > 0


def test_each_scope_narrows_what_a_reader_lists_and_counts(deedlog):
    calls = {
        "in": {}, "second": {"project_id": "b"}, "classless": {"class": None},
        "project": {"project_id": "c"}, "none": {"project_id": None},
        "organization": {"organization_id": "y"},
        "server": {"server": "git"}, "class": {"class": "destructive"},
    }  # fmt: skip
    usual = {"project_id": "a", "organization_id": "x", "server": "fs", "class": "write"}
    deedlog.append(
        [event for name, facts in calls.items() for event in published_call(name, **usual | facts)]
    )
    scopes = (
        "--project",
        "a",
        "--project",
        "b",
        "--organization",
        "x",
        "--server",
        "fs",
        "--max-class",
        "write",
    )
    reader = Rest(deedlog.serve()[1], deedlog.key("reader", "viewer", *scopes))
    assert [row["id"] for row in reader.get("/activity")["activities"]] == ["classless", "second", "in"]
    assert (
        reader.get("/activity/summary")["total"] == 3 and reader.get("/activity", project="c")["total"] == 0
    )
