"""An admin sees the rules in force, and suspends and resumes."""

import json

from browser import anchor, button, sign_in, visit
from playwright.sync_api import expect
from story import two_turns


def rule(name):
    return {"name": name, "when": f'tool == "{name}"', "action": "deny", "message": f"No {name}"}


def test_the_guards_the_configs_rules_and_a_policy_are_listed_live(deedlog, page):
    deedlog.configure(rules=[rule("local")], approval={"require_for": ["destructive"]})
    sign_in(page, deedlog, "Rules")
    cards = page.locator(".card")
    expect(cards).to_contain_text(["Nobody is suspended", 'deny local No localtool == "local"', "force-push"])
    expect(cards.nth(1)).to_contain_text("Approval is required for destructive")
    policy = deedlog.root / "policy.json"
    policy.write_text(json.dumps({"rules": [rule("shared")]}))
    deedlog.run("rules", "publish", policy)
    expect(cards.nth(1)).to_contain_text("Published policyversion 1, by owner")
    expect(cards.nth(1)).to_contain_text("No shared")


def test_an_agent_is_suspended_from_its_run_and_resumed(machine, page):
    agent = two_turns(machine)
    session = agent.session
    sign_in(page, machine)
    visit(page, f"runs?id={agent.id}")
    anchor(page, "Suspend agent").click()
    page.get_by_label("Reason").fill("It went astray")
    button(page, "Suspend").click()
    expect(page.get_by_text("Suspended: the agent claude")).to_be_visible()
    assert "It went astray" in session.denial(session.shell("ls"))
    visit(page, f"runs?id={agent.id}")
    anchor(page, "Resume it in Rules").click()

    machine.run("suspend", "other")
    expect(page.get_by_role("navigation", name="Views")).to_contain_text("2 suspended")
    expect(page.locator("li", has_text="may stop nobody")).to_contain_text(["the agent other"])
    button(page, "Resume…").first.click()
    button(page, "Resume").dblclick()
    expect(page.get_by_text("Suspended: the agent claude")).to_have_count(0)
    assert session.denial(session.shell("ls")) is None
    assert [each["agent"] for each in machine.json("status")["suspensions"]] == ["other"]
