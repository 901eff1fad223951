"""A reviewer answers the card that they saw, once."""

import json

from browser import anchor, button, go_to, middle_of, rows, sign_in, visit
from mcp_peers import Fixture, Stdio, behind
from playwright.sync_api import expect
from rest import serve


def cards(page):
    return page.get_by_role("article")


def states(deedlog):
    return [held["state"] for held in deedlog.json("approvals", "list", "--all")["approvals"]]


def hold(deedlog, *amounts):
    fixture = behind(deedlog, approval={"require_for": ["write"]})
    agent = Stdio(deedlog, "--agent", "editor")
    for amount in amounts:
        agent.declare("write", "fx:save", {"amount": amount})
    return fixture, agent


def test_an_approval_releases_a_held_call_and_a_denial_does_not(deedlog, page):
    fixture, agent = hold(deedlog)
    exact = {"amount": 123456789012345678901234567890}
    sign_in(page, deedlog, "Inbox")
    for arguments, answer in (({"amount": 1}, "Deny"), (exact, "Approve")):
        assert (
            agent.declare("write", "fx:save", arguments)["structuredContent"]["code"] == "approval_required"
        )
        expect(cards(page)).to_contain_text(f'"amount": {arguments["amount"]}')
        expect(page).to_have_title("(1) Inbox · deedlog")
        button(cards(page), answer).click()
        expect(page.get_by_text("Nothing waits for you")).to_be_visible()
        expect(page).to_have_title("Inbox · deedlog")
        assert fixture.calls("save") == []
        result = agent.declare("write", "fx:save", arguments)
        assert result.get("isError", False) == (answer == "Deny")
    assert len(fixture.calls("save")) == 1

    go_to(page, "Activity")
    for status, said in (("success", "Approved bybrowser:"), ("blocked", "Denied bybrowser:")):
        rows(page).filter(has_text=status).get_by_role("link").click()
        expect(page.get_by_role("dialog")).to_contain_text(said)
        page.keyboard.press("Escape")


def test_a_second_click_in_the_same_place_answers_no_other_card(deedlog, page):
    hold(deedlog, 1, 2, 3)
    sign_in(page, deedlog, "Inbox")
    expect(cards(page)).to_have_count(3)
    place = middle_of(button(page, "Approve").first)
    page.mouse.dblclick(*place)
    expect(cards(page)).to_have_count(2)
    page.mouse.click(*place)

    place = middle_of(button(page, "Approve").first)
    deedlog.run("approvals", "deny", deedlog.json("approvals", "list")["approvals"][0]["id"])
    expect(cards(page)).to_have_count(1)
    page.mouse.click(*place)
    expect(page.get_by_text("owner has denied")).to_be_visible()
    button(page, "Clear answered").click()
    expect(page.locator(".slot")).to_have_count(2)
    assert states(deedlog) == ["approved", "denied", "pending"]


def test_a_card_that_gets_shorter_moves_no_other(deedlog, page):
    _, agent = hold(deedlog)
    for arguments in (dict.fromkeys("abcdefghijkl", 1), {"amount": 2}, {"amount": 3}):
        agent.declare("write", "fx:save", arguments)
    page.set_viewport_size({"width": 1280, "height": 1400})
    sign_in(page, deedlog, "Inbox")
    expect(button(page, "Approve")).to_have_count(3)
    second = button(cards(page).nth(1), "Approve")
    place = middle_of(second)
    first = deedlog.json("approvals", "list")["approvals"][0]["id"]
    deedlog.run("erase", "--call", first, "--reason", "asked", "--yes")
    expect(cards(page).first).to_contain_text("was erased")
    assert middle_of(second) == place


def test_a_long_call_is_approved_only_once_all_of_it_is_shown(deedlog, page):
    hold(deedlog, "x " * 11_000 + "the end")
    sign_in(page, deedlog, "Inbox")
    unfold = button(page, "Show all of it, to approve it")
    expect(unfold).to_be_visible()
    expect(button(page, "Approve")).to_have_count(0)
    unfold.click()
    expect(cards(page)).to_contain_text("the end")
    button(page, "Approve").click()
    expect(page.get_by_text("has approved")).to_be_visible()


def test_an_unused_approval_says_what_follows_and_can_be_withdrawn(deedlog, page):
    fixture, agent = hold(deedlog, 1)
    [held] = deedlog.rows()
    sign_in(page, deedlog)
    visit(page, f"activity?row={held['id']}")
    drawer = page.get_by_role("dialog")
    expect(anchor(drawer, "Answer it in the inbox")).to_be_visible()
    deedlog.run("approvals", "approve", held["id"])
    expect(drawer).to_contain_text(
        "owner has approved it. It has not run yet: it runs once, when editor repeats it"
    )
    expect(anchor(drawer, "Answer it in the inbox")).to_have_count(0)

    drawer.get_by_role("link", name="withdrawn in the inbox").click()
    button(page, "Withdraw approval").click()
    expect(page.get_by_text("has denied")).to_be_visible()
    assert agent.declare("write", "fx:save", {"amount": 1})["structuredContent"]["code"] == "approval_denied"
    assert fixture.calls("save") == []


def test_a_held_shell_line_is_shown_whole_as_a_command_with_its_rule_and_its_folder(machine, page):
    session = machine.session("codex")
    line = 'echo "tidy"' + "\n" * 60 + "git push --force origin main"
    assert session.denial(session.shell(line))
    sign_in(page, machine, "Inbox")
    command = cards(page).locator(".command")
    assert command.inner_text() == line
    assert command.evaluate("box => box.scrollHeight == box.clientHeight")
    for text in ("Held byforce-push", "A forced push can destroy", f"Folder{machine.project}"):
        expect(cards(page)).to_contain_text(text)


def test_the_same_call_for_two_projects_names_each(deedlog, page):
    entry = {"context": "project", "context_header": "X-Project"}
    behind(deedlog, transport="http", entry=entry, approval={"require_for": ["write"]})
    agent = Stdio(deedlog)
    for project in ("alpha", "beta"):
        agent.declare("write", "fx:save", project_id=project)
    sign_in(page, deedlog, "Inbox")
    expect(cards(page)).to_contain_text(["Projectalpha", "Projectbeta"])
    anchor(cards(page).last, "fx:save").click()
    expect(page.get_by_role("dialog")).to_contain_text("Projectbeta")
    assert "beta" in deedlog.run("approvals", "list").stdout


def test_arguments_too_long_for_the_list_are_shown_before_a_call_can_be_approved(deedlog, page):
    hold(deedlog, "x" * 70_000 + "the end")
    sign_in(page, deedlog, "Inbox")
    page.get_by_role("button", name="more characters").click()
    expect(cards(page)).to_contain_text("xthe end")
    expect(button(page, "Approve")).to_be_visible()


def test_a_changed_tool_marks_the_word_that_changed_and_is_approved_in_place(deedlog, page):
    listed = deedlog.root / "tools.json"
    deedlog.configure({"fx": Fixture(deedlog, tools="listed").entry | {"env": {"TOOLS": str(listed)}}})
    for word in ("never", "always"):
        description = "It saves a note. " * 60 + f"It {word} sends it on. " + "It is quick. " * 60
        listed.write_text(
            json.dumps([{"name": "save", "description": description, "inputSchema": {"type": "object"}}])
        )
        deedlog.run("tools", "list")
    sign_in(page, deedlog, "Inbox")
    expect(cards(page).locator("mark")).to_have_text(["never", "always"])
    button(page, "Approve change").click()
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    assert {tool["state"] for tool in deedlog.json("tools", "list")["tools"]} == {"pinned"}


def test_all_that_wait_are_counted_and_can_be_reached(deedlog, page):
    _, agent = hold(deedlog, *range(60))
    for number in range(120):
        agent.call("commit_memory", canonical_text=f"Proposal {number}", confidence=0.1)
    sign_in(page, deedlog, "Inbox")
    expect(page).to_have_title("(180) Inbox · deedlog")
    for count in (100, 160):
        expect(cards(page)).to_have_count(count)
        button(page, "Show more").click()
    expect(cards(page)).to_have_count(180)
    expect(button(page, "Show more")).to_have_count(0)
    button(page, "Calls 60").click()
    expect(cards(page)).to_have_count(60)


def test_hidden_characters_are_spelled_out_in_every_recorded_text(deedlog, page):
    _, agent = hold(deedlog)
    hidden = "\U000e0041\u202e\u200b"
    family = "\U0001f468\u200d\U0001f469\u200d\U0001f467"
    agent.call(
        "commit_memory", canonical_text=f"Use tabs {family}{hidden}", title=f"T{hidden}", confidence=0.1
    )
    intent = {"operation_type": "write", "reason": f"Harmless{hidden}"}
    agent.call("call_tool_write", name="fx:save", args={"path": hidden}, intent=intent)
    sign_in(page, deedlog)
    spelled = r"\u{e0041}\u{202e}\u{200b}"
    for place in ("activity", "search?text=harmless", "memory?status=all", "inbox"):
        visit(page, place)
        expect(page.get_by_role("main")).to_contain_text(spelled)
        assert not set(hidden) & set(page.locator("body").inner_text())
    expect(cards(page).last).to_contain_text(family)
    button(page, "Edit").click()
    expect(page.get_by_label("Text")).to_have_value(f"Use tabs {family}{spelled}")


def test_an_ingested_output_and_the_memory_proposed_from_it_are_told_apart(deedlog, page):
    serve(deedlog)[1].post("/memory/ingest", content="The sprint went well.", propose_memory=True)
    sign_in(page, deedlog, "Inbox")
    expect(cards(page).locator(".badge")).to_have_text(["ingested output", "proposed memory"])
    expect(cards(page)).to_contain_text(["kept as a source", "drawn from an ingested output"])
