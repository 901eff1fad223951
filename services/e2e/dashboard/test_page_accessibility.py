"""axe-core finds nothing in any view, in either theme."""

import json

import pytest
from browser import button, link, sign_in, visit
from harness import CACHE, published_call
from mcp_peers import Stdio, behind
from playwright.sync_api import expect
from story import two_turns

AXE = CACHE / "axe/node_modules/axe-core/axe.min.js"


def violations(page):
    expect(page.get_by_label("Loading")).to_have_count(0)
    # A script tag would breach the page's policy.
    page.evaluate(f"() => {{ if (!window.axe) {{ {AXE.read_text()} }} }}")
    found = page.evaluate("axe.run({ preload: false })")["violations"]
    return [(each["id"], node["html"], node["failureSummary"]) for each in found for node in each["nodes"]]


def fill(machine):
    """Something for each view. Gives each place, with a selector of what it shows last."""
    behind(machine)
    agent = two_turns(machine)
    codex = machine.session("codex")
    codex.denial(codex.shell("git push --force"))
    for status in ("error", "blocked", "timeout", "running"):
        machine.append(published_call(status, status, tool="t", run_id="other"))
    client = Stdio(machine)
    client.declare("write", "fx:add_tool", {"name": "newcomer"})
    memory = client.call("commit_memory", canonical_text="My name is Ana")["structuredContent"]["memory"][
        "id"
    ]
    client.call("correct_memory", memory_id=memory, canonical_text="My name is Anna")
    client.call("commit_memory", canonical_text="My name is Bea")
    policy = machine.root / "policy.json"
    policy.write_text(json.dumps({"rules": [{"name": "none", "when": "false", "action": "allow"}]}))
    machine.run("rules", "publish", policy)
    machine.run("suspend", "other", "--reason", "A test")
    machine.run("undo", "--run", agent.id, "--turn", 2, "--apply")
    run = f"runs?id={agent.id}"
    return {
        "activity?start_time=2020-01-01T00:00:00Z": ".bars a",
        "activity?status=cancelled": ".empty",
        f"activity?row={machine.rows('--status', 'held', '--tool', 'Bash')[0]['id']}": ".timeline code",
        "runs": ".runs",
        run: "ins mark",
        f"{run}&tab=files": "del mark",
        f"{run}&tab=trace": ".card .muted",
        f"{run}&plan=undo": "[data-kind=danger]:enabled",
        "inbox": ".patch",
        "memory?as_of=1000": ".memory",
        f"memory?id={memory}": ".timeline ins",
        "search?text=monday": ".hit",
        "rules?agent=claude": ".lined .code",
        "integrity": ".copies",
    }


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_each_view_passes_axe(machine, new_page, theme):
    places = fill(machine)
    page = new_page(color_scheme=theme)
    page.goto(link(machine).split("#")[0])
    expect(button(page, "Sign in")).to_be_visible()
    found = {"sign-in": violations(page)}
    sign_in(page, machine)
    button(page, "More filters").click()
    page.get_by_label("Time", exact=True).select_option("range")
    for place, last in places.items():
        visit(page, place)
        expect(page.locator(last).first).to_be_attached()
        found[place] = violations(page)
    assert {place: each for place, each in found.items() if each} == {}


def test_axe_notices_a_fault(deedlog, page):
    sign_in(page, deedlog)
    page.evaluate("document.querySelector('main').append(document.createElement('button'))")
    assert [each[0] for each in violations(page)] == ["button-name"]
